/* An HTTP client for one server's API. */
#pragma once

#include "replicate/oper_status.h"
#include "service/libraries.h"
#include "service/proof.h"
#include "service/pull_settings.h"

/* Whether the server may have the token. A discovered one must earn it on each connection. */
enum trust {
    TRUST_GIVEN,  /* the user named it, its certificate is checked, or there is no token */
    TRUST_NONE,   /* the next request must be for its proof */
    TRUST_PROVED, /* on the connection that is open, and so no other may be opened */
    TRUST_LAPSED, /* that connection had closed, so the current request is not sent */
};

/* It makes one request at a time, and must not move while it is open. */
struct http_client {
    CURL *easy;
    CURLSH *connections; /* its own, so that it never gets one which another client opened */
    struct curl_slist *headers, *connect_to;
    char server[SERVER_NAME_SIZE];
    char origin[SERVER_NAME_SIZE]; /* the same, but with the name that a certificate must have */
    enum trust trust;
    char token[TOKEN_MAX + 1], challenge[PROOF_SIZE];
    struct proof_terms terms;
    char *answer;
    size_t size, limit;
    char error[CURL_ERROR_SIZE];
};

/* An answer of over `limit` bytes will fail. Call http_client_close() even if this fails. */
bool http_client_open(struct http_client *client, const struct pull_settings *settings,
                      size_t limit);
void http_client_close(struct http_client *client);

/* Sets `easy` up for the caller to perform. It takes the reference to `body`, which may be NULL. */
void http_client_prepare(struct http_client *client, const char *method, const char *path,
                         json_t *body, long timeout_ms);

/* Returns the JSON answer to a request that ended with `result`, or NULL with the cause in `why`.
 */
json_t *http_client_finish(struct http_client *client, CURLcode result, struct oper_status *why);

/* The same two steps, which must come first whenever the trust is TRUST_NONE. */
bool http_client_prepare_proof(struct http_client *client, long timeout_ms);
bool http_client_finish_proof(struct http_client *client, CURLcode result, struct oper_status *why);
