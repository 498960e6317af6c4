/* The HTTP server: it keeps the limits, asks the guard, and hands whole requests to routes. */
#ifndef WEFT_SERVICE_HTTP_H
#define WEFT_SERVICE_HTTP_H

#include "service/endpoint.h"
#include "service/guard.h"

struct request {
    struct MHD_Connection *connection;
    const char *rest; /* of the path, after that of a route which ends in a slash */
    json_t *body;     /* of a POST */
    char peer[ADDRESS_SIZE];
};

struct reply {
    unsigned status;
    const char *type;
    void *data; /* from malloc; the server frees it */
    size_t size;
};

struct route {
    const char *method, *path;
    struct reply (*answer)(void *context, const struct request *request);
    bool is_public; /* it tells nothing of any flow */
};

/* A parameter of the query, or "". */
const char *request_parameter(const struct request *request, const char *name);

struct reply reply_copy(const char *type, const void *data, size_t size);
struct reply reply_json(json_t *value); /* takes the reference */
struct reply reply_error(unsigned status, const char *format, ...) PRINTF_LIKE(2, 3);

struct http;

/*
 * Listens as the settings say, with `routes`, which end in a zeroed one. It answers nobody until it
 * is run. If `earlier` has the same address, the two share its socket until that one is closed.
 */
struct http *http_open(const json_t *settings, const struct http *earlier,
                       const struct route *routes, void *context);
void http_close(struct http *http); /* takes NULL */

/* If `other` has the same address and certificate, takes its guard and returns true. */
bool http_adopt(struct http *http, struct http *other);

const char *http_url(const struct http *http);

/* Returns the descriptor to poll for input before http_run(), and may lower the timeout. */
int http_prepare_wait(const struct http *http, int *timeout_ms);
void http_run(struct http *http);

#endif
