/* The state of a running service, which its routes and its status read. */
#pragma once

#include "replicate/subscriptions.h"
#include "service/handover.h"
#include "service/http.h"
#include "service/meters.h"
#include "service/nmos/nmos.h"
#include "service/routing.h"

/* One entry of "serve". The catalog borrows the entry's strings. */
struct serve {
    json_t *entry;
    struct catalog *catalog;
};

/* Everything that is built from the settings, and replaced by a reload. */
struct service_parts {
    struct http *http; /* NULL if the service does not listen */
    struct nmos *nmos; /* NULL if it follows no registry */
    struct serve serves[LIMIT_ENTRIES];
    size_t serve_count;
    struct pull_entry *entries; /* of "pull", until they go into the table */
    size_t entry_count;
    struct routing routing;
    struct server_discovery *announcement; /* or NULL */
};

struct service {
    struct control_loop loop;
    struct service_parts parts;
    struct sorted_map subscriptions;
    struct meters meters;
    struct pull_table pulls;
    int local_status; /* a listening socket, or -1 */
    json_t *reload;   /* how the latest went, or NULL */
    struct handover handover;
    uint64_t tick_at;
    struct workers_config workers;
    bool is_realtime; /* its workers are */
};

/* The table of the HTTP API, in routes.c. Each handler's context is the service. */
extern const struct http_route service_routes[];
