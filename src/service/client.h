/* Calls a server's API. */
#ifndef WEFT_SERVICE_CLIENT_H
#define WEFT_SERVICE_CLIENT_H

#include "service/condition.h"
#include "service/libraries.h"
#include "service/source.h"

/* It makes one call at a time, and must not move while open. */
struct client {
    CURL *easy;
    struct curl_slist *headers;
    char server[ADDRESS_SIZE];
    char *answer;
    size_t size, limit;
    char error[CURL_ERROR_SIZE];
};

/* Answers of over `limit` bytes fail. Call client_close() even if this does. */
bool client_open(struct client *client, const struct source *source, size_t limit);
void client_close(struct client *client);

/* Readies a call, for curl to perform. It takes the reference to `body`, which may be NULL. */
void client_prepare(struct client *client, const char *method, const char *path, json_t *body,
                    long timeout_ms);

/* The answer to a call that ended with `result`; or NULL, and in `why` what that means. */
json_t *client_finish(struct client *client, CURLcode result, struct condition *why);

#endif
