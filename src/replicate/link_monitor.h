/* Watches one end of a link: it keeps the last few seconds of its counters, and gives its status.
 */
#pragma once

#include "replicate/link_health.h"

enum {
    MONITOR_MARKS = HEALTH_SECONDS * NS_PER_S / TICK_NS + 3
};

/* Start it zeroed. It may outlast a link's task, whose counters then start again. */
struct link_monitor {
    /*
     * Set this at a server. What a sender drops while its link is down may never have been awaited,
     * and only a mirror's ring says how much lag is too much, so both are left to the puller.
     */
    bool is_sender;

    struct link_counts totals, seen; /* since the monitor began; and as in the latest sample */
    struct {
        uint64_t at;
        struct link_counts totals;
    } marks[MONITOR_MARKS];
    uint64_t mark_count; /* of all that were ever made */

    uint64_t assessed_at, good_at;
    uint64_t expecting_since, lagging_since; /* 0 while that is not so */
    uint64_t excused_until;                  /* until then, what is missing is not counted */
    struct oper_status finding;
};

/*
 * Works out a link's status. Call it about every tick, or every IDLE_CHECK_NS while it is idle.
 * `source` is the status of the flow at the server. `remote` is what the other end has found, or
 * why that end cannot be heard, or NULL.
 */
void link_monitor_assess(struct link_monitor *monitor, struct oper_status *status,
                         const struct link_sample *sample, const struct flow_info *info,
                         const struct oper_status *source, const struct oper_status *remote,
                         uint64_t now);

/* How this end finds the link degraded, to tell the other end. NULL if it does not. */
const struct oper_status *link_monitor_complaint(const struct link_monitor *monitor, uint64_t now);

/* The age of the newest media when it crossed, by this host's clock. NAN unless media crosses. */
double link_lag_ms(const struct link_sample *sample, enum oper_state state,
                   const struct flow_info *info);
