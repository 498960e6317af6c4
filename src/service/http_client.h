/* An HTTP client for one server's API. */
#pragma once

#include "replicate/oper_status.h"
#include "service/libraries.h"
#include "service/pull_settings.h"

/* It makes one request at a time, and must not move while it is open. */
struct http_client {
    CURL *easy;
    struct curl_slist *headers;
    char server[SERVER_NAME_SIZE];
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
