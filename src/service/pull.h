/* Runs one entry of "pull": it polls the server over HTTP on behalf of a puller. */
#pragma once

#include "replicate/puller.h"
#include "service/http_client.h"

struct pull {
    struct puller puller;
    json_t *entry;                 /* as it was first opened; the puller borrows its strings */
    struct pull_settings settings; /* as last reloaded */
    struct http_client *client;
    CURLM *transfers;

    char path[64];          /* of the subscription */
    bool is_waiting;        /* for a reply */
    unsigned requests_left; /* in this tick */
    uint64_t sent_at;       /* when the latest request went, or 0 */
};

/*
 * Makes the local domain if it is missing, but sends nothing yet. All pulls share libcurl's multi
 * handle `*transfers`, which the first of them creates.
 */
struct pull *pull_open(json_t *entry, CURLM **transfers);

/* Ends the subscription if the server answers quickly. The mirrors keep their files. */
void pull_close(struct pull *pull);

/* Whether `other` has the same server, domain and fabric, so that pull_adopt() can take it. */
bool pull_is_like(const struct pull *pull, const struct pull *other);

/* Takes the selection and the credentials of a new pull, which can then only be closed. */
void pull_adopt(struct pull *pull, struct pull *other);

/* Updates the puller, and sends its next request if that is due. */
void pull_update(struct pull *pull, struct control_loop *loop);

/* Advances the requests of all pulls, and gives each reply to its puller. */
void pulls_receive(CURLM *transfers, struct control_loop *loop);
