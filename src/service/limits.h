/* The service's limits and pace. docs/replicating.md states them. */
#ifndef WEFT_SERVICE_LIMITS_H
#define WEFT_SERVICE_LIMITS_H

#include "base/clock.h"
#include "base/json.h"
#include "base/util.h"

enum {
    DEFAULT_PORT = 7460,

    LIMIT_ENTRIES = 256, /* domains served, and sources pulled */
    LIMIT_THREADS = 64,
    LIMIT_FLOWS = 2048, /* in a domain */
    LIMIT_DEFINITION = 64 << 10,
    LIMIT_HOPS = 16,
    LIMIT_SUBSCRIPTIONS = 256,
    LIMIT_FEEDS = 8192, /* over all subscriptions */
    LIMIT_CONNECTIONS = 512,
    LIMIT_CONNECTIONS_A_HOST = 128,
    LIMIT_IDLE_CONNECTION_S = 10,
    LIMIT_BODY = JSON_SIZE_LIMIT,
    LIMIT_TARGET = 4096, /* bytes of target info */

    DESCRIPTORS_A_LINK = 8, /* with its flow, and some to spare */
    DESCRIPTORS_KEPT = 64,  /* from links, so that calls are still made and answered */

    TOKEN_LEAST = 16,
    TOKEN_MOST = 512,
};

/* How often flows are looked at, and a puller asks its server for news. */
#define TICK_NS (200 * NS_PER_MS)

/*
 * How long an idle link or flow is left alone, unless the listing changes: five ticks. Looking at
 * one costs several cache misses, which for hundreds is most of what an idle service does.
 */
#define REST_NS (NS_PER_S - TICK_NS / 2)

/* How long a server keeps the links of a puller that has gone silent. */
#define LEASE_NS (15 * NS_PER_S)

/* How soon what could not be set up is tried again. */
#define RETRY_NS NS_PER_S

/*
 * "Lately", beyond two periods of the flow. A source turns idle sooner than its links, so that a
 * puller has the explanation by the time it needs one.
 */
#define SOURCE_LATELY_NS (300 * NS_PER_MS)
#define LINK_LATELY_NS NS_PER_S

#endif
