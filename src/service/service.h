/* The inside of a running service, for its routes. */
#ifndef WEFT_SERVICE_SERVICE_H
#define WEFT_SERVICE_SERVICE_H

#include "service/http.h"
#include "service/pull.h"
#include "service/subscriptions.h"

/* All that the settings decide. */
struct parts {
    struct http *http; /* NULL if it does not listen */
    struct catalog *catalogs[LIMIT_ENTRIES];
    struct pull *pulls[LIMIT_ENTRIES];
    size_t catalog_count, pull_count;
};

struct relay {
    struct loop loop;
    struct parts parts;
    struct subscriptions subscriptions;
    uint64_t tick_at;
    unsigned threads;
};

/* Their context is the relay. */
extern const struct route relay_routes[];

#endif
