/*
 * Works out the status of a link from what is known of it. These functions keep no state and read
 * no clock. replicate/link_monitor.h gathers what they need.
 */
#pragma once

#include "replicate/oper_status.h"

enum {
    HEALTH_SECONDS = 3 /* a link is degraded for this long after its latest loss */
};

/* What crossed a link in a period. All but `bytes` count grains or samples. */
struct link_counts {
    uint64_t offered; /* how far the source's head moved */
    uint64_t good, lost, flagged, bytes;
};

struct link_facts {
    const struct flow_info *info;
    const struct link_sample *sample;
    const struct oper_status *source; /* of the flow at the server */
    uint64_t now;

    struct link_counts seconds[HEALTH_SECONDS]; /* the latest first */
    uint64_t covered_ns;                        /* by those, which is less for a new link */
    uint64_t good_at;                           /* when a whole unit last crossed, or 0 */
    uint64_t expecting_ns;                      /* for how long media should have been crossing */

    double lag_ms;
    uint64_t lagging_ns; /* for how long link_lag_is_past_ring() has held */
};

/* Whether the link is connected, though it may make no progress. */
bool link_is_up(const struct link_sample *sample);

/* Whether anything, good or not, has crossed lately. */
bool link_is_crossed(const struct link_sample *sample, const struct flow_info *info, uint64_t now);

/* Whether readers that choose an index by their clock find nothing at this lag. */
bool link_lag_is_past_ring(double lag_ms, const struct flow_info *info);

/* What one end can tell by itself. */
void link_health_find(struct oper_status *finding, const struct link_facts *facts);

/*
 * Chooses what to show: this end's `finding`, or `remote`, which may be NULL. That is what the
 * other end has found, or why it cannot be heard.
 */
const struct oper_status *link_health_choose(const struct oper_status *finding,
                                             const struct oper_status *remote,
                                             const struct link_facts *facts);
