/*
 * Gets JSON from a registry or a Node, one request at a time, within the limits on size and rate.
 * It blocks. It sends no token, and follows no redirection.
 */
#pragma once

#include "replicate/oper_status.h"
#include "service/libraries.h"
#include "service/nmos/limits.h"

struct nmos_answer {
    long status;                   /* of HTTP, or 0 if there was no whole answer */
    json_t *body;                  /* the caller's; NULL unless the request succeeded */
    uint64_t page_size;            /* X-Paging-Limit, or 0 */
    char until[NMOS_VERSION_SIZE]; /* X-Paging-Until, or "" */
    struct oper_status why;        /* there is no body */
};

struct nmos_request {
    const char *api, *path, *query; /* the query is "" or starts with '?' */
    json_type type;                 /* of the body: an object or an array */
    long timeout_ms;
};

struct nmos_client {
    CURL *easy;
    CURLM *transfers;
    int stop;         /* an eventfd */
    uint64_t next_at; /* when the rate allows another request */
};

/* `ca_file` may be NULL. Call nmos_client_close() even if this fails. */
bool nmos_client_open(struct nmos_client *client, const char *ca_file);
void nmos_client_close(struct nmos_client *client);

/* Returns whether the answer has a body. */
bool nmos_get(struct nmos_client *client, const struct nmos_request *request,
              struct nmos_answer *answer);

/* Any thread may call this. Every request and pause then ends at once. */
void nmos_client_stop(struct nmos_client *client);

/* Waits until that time, and returns whether to go on. */
bool nmos_client_pause(const struct nmos_client *client, uint64_t until);

/* The two parts of nmos_get() that read what a server sent. */
void nmos_answer_take_header(struct nmos_answer *answer, const char *line, size_t size);
bool nmos_answer_take_body(struct nmos_answer *answer, const struct nmos_request *request,
                           const char *text, size_t size);
