/*
 * The HTTP server. It enforces the limits and the access policy, and gives whole requests to
 * routes.
 */
#pragma once

#include "base/address.h"
#include "service/access.h"

struct http_request {
    struct MHD_Connection *connection;
    const char *rest; /* if the route's path ends in a slash, what follows it */
    json_t *body;     /* of a POST or a PUT */
    const struct access_policy *policy;
    char peer[ADDRESS_SIZE];
};

struct http_reply {
    unsigned status;
    const char *type;
    void *data; /* from malloc, and freed by the server; NULL closes the connection */
    size_t size;
};

struct http_route {
    const char *method, *path;
    struct http_reply (*answer)(void *context, const struct http_request *request);
    enum access_level access;
};

/* Returns a parameter of the query, or "". */
const char *request_parameter(const struct http_request *request, const char *name);

/* The address at which the caller has reached this server. */
bool request_own_address(const struct http_request *request, struct sockaddr_storage *address);

struct http_reply reply_copy(const char *type, const void *data, size_t size);
struct http_reply reply_json(json_t *value); /* takes the reference */
struct http_reply reply_error(unsigned status, const char *format, ...) PRINTF_LIKE(2, 3);

struct http;

/*
 * Listens as the settings say. `routes` ends with a zeroed entry. Nothing is answered until
 * http_run(). If `earlier` has the same address, the two share its socket until it is closed.
 */
struct http *http_open(const json_t *settings, const struct http *earlier,
                       const struct http_route *routes, void *context);
void http_close(struct http *http); /* takes NULL */

/* If `other` has the same address and certificate, takes its access policy and returns true. */
bool http_adopt(struct http *http, struct http *other);

/*
 * Offers each new connection to `take` first, with the routes' context, once its first bytes have
 * come. If that returns true, the connection is not HTTP, and is no longer the server's.
 */
void http_share_port(struct http *http, bool (*take)(void *context, int fd));

const char *http_url(const struct http *http);
const struct sockaddr_storage *
http_address(const struct http *http); /* with the port that it got */

/* Returns the descriptor to poll for input before http_run(), and may lower the timeout. */
int http_prepare_wait(const struct http *http, int *timeout_ms);
void http_run(struct http *http);
