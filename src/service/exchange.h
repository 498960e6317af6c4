/* libmicrohttpd's callbacks for one request and its reply. */
#pragma once

#include "service/http.h"
#include "service/libraries.h"

/* The routes of a server, with their context and the policy that guards them. */
struct http_router {
    struct access_policy policy;
    const struct http_route *routes;
    void *context;
};

/* An MHD_AccessHandlerCallback, whose `context` is a router. */
enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **own);

/* An MHD_RequestCompletedCallback. */
void exchange_end(void *context, struct MHD_Connection *connection, void **own,
                  enum MHD_RequestTerminationCode code);
