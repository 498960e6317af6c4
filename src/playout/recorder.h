/* Records a flow to an output, for `weft record`, and counts every unit that is missing. */
#pragma once

#include "client/follower.h"
#include "playout/output.h"

/* What to do about units that were invalid, unfinished, or overwritten before they were read. */
enum gap_policy {
    GAPS_FILL, /* put black, silence or empty grains in their place, which keeps the timing */
    GAPS_SKIP,
    GAPS_STOP,
};

/* A longer gap is never filled, because a source that pauses overnight would fill the disk. */
enum {
    RECORD_FILL_LIMIT_S = 10
};

struct record_options {
    uint64_t count;      /* units to write at most */
    uint64_t timeout_ns; /* give up after so long with no media */
    enum gap_policy gaps;
    stop_check stopping;
};

enum record_end {
    RECORD_COUNT_REACHED,
    RECORD_FLOW_ENDED,
    RECORD_STOPPED,
    RECORD_READER_LEFT,
    RECORD_FAILED, /* the last error says why */
};

struct record_totals {
    uint64_t units;       /* written, including those filled in */
    uint64_t first_index; /* if `units` is not 0 */
    uint64_t missing;     /* units, whether filled in or not */
    uint64_t filled;
    uint64_t gaps;
    uint64_t discontinuities; /* how often the index stepped back */
    bool lost_start;          /* the flow's first media was overwritten before it was read */
};

/* Records until one of the reasons in `enum record_end`. The follower must have been started. */
enum record_end record(struct follower *follower, struct media_output *output,
                       const struct record_options *options, struct record_totals *totals);
