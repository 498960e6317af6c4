/* The limits and intervals of replication. docs/replicating.md states them for users. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

enum {
    LIMIT_FLOWS = 2048,          /* in a listing, and in one domain apart from its placeholders */
    LIMIT_DOMAIN = 16384,        /* flows in one domain, with its placeholders */
    LIMIT_DEFINITION = 64 << 10, /* bytes of a flow definition */
    LIMIT_HOPS = 16,             /* domains that a flow may pass through */
    LIMIT_ENDED = 256,           /* flows of one domain that are shown as ended */
    LIMIT_SUBSCRIPTIONS = 256,
    LIMIT_FEEDS = 8192, /* over all subscriptions */
    LIMIT_LANES = 8,    /* of one subscription */
    VIDEO_LANES = 4,    /* that a puller opens to one server; each can have a thread to itself */

    DESCRIPTORS_A_LINK = 8, /* for a lane, or a link and its flow, with some to spare */
    DESCRIPTORS_A_FLOW = 2, /* on a lane */
    DESCRIPTORS_KEPT = 64,  /* never given to links, so that requests are still answered */

    SERVER_NAME_SIZE = 300,
    DOMAIN_NAME_SIZE = 1024,
};

/* The control loop checks every flow this often, and a puller polls its server. */
#define TICK_NS (200 * NS_PER_MS)

/*
 * An idle link or flow is checked only every fifth tick, unless the listing changes. Each check
 * costs several cache misses, and for hundreds of flows that is most of an idle service's work.
 */
#define IDLE_CHECK_NS (NS_PER_S - TICK_NS / 2)

/* A server keeps the links of a silent puller for this long. */
#define LEASE_NS (15 * NS_PER_S)

/* A server shows a puller as silent after this long. */
#define SILENT_AFTER_NS NS_PER_S

/* A flow whose writer has ended is shown for this long. */
#define ENDED_STAYS_NS (300 * NS_PER_S)

/* Where several servers fill a domain, a mirror outlasts its last source by this long. */
#define MOVE_NS (30 * NS_PER_S)

/* A flow, mirror or link that could not be set up is tried again after this long. */
#define RETRY_NS NS_PER_S

/*
 * A source or a link stays live for this long, plus two commits, after its last media. The source's
 * time is the shorter, so a puller has heard that the source is idle before its link times out.
 */
#define SOURCE_RECENT_NS (300 * NS_PER_MS)
#define LINK_RECENT_NS NS_PER_S
