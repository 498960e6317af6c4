/* Watches what a served flow's writer commits, for media that is flagged invalid or skipped. */
#pragma once

#include "client/flow.h"
#include "replicate/oper_status.h"

enum source_quality {
    SOURCE_GOOD,
    SOURCE_PARTLY_INVALID, /* in the last few seconds */
    SOURCE_INVALID,        /* and nothing good has come lately */
};

/* Start it zeroed, and zero it again when the flow falls idle: a pause is not invalid media. */
struct source_monitor {
    uint64_t next; /* the first index that has not been looked at, or 0 */
    uint64_t good_at, invalid_at;
    enum source_quality quality;
};

/* Looks at the newest media up to `head`. Returns whether the quality has changed. */
bool source_monitor_look(struct source_monitor *monitor, const struct read_flow *flow,
                         uint64_t head, uint64_t now);

/* Sets the status of a flow whose writer is committing. */
void source_monitor_status(const struct source_monitor *monitor, const struct flow_info *info,
                           struct oper_status *status);
