/* Copies a flow to an output, and accounts for every unit that it could not. */
#ifndef WEFT_PLAYOUT_RECORDER_H
#define WEFT_PLAYOUT_RECORDER_H

#include "client/follower.h"
#include "playout/output.h"

/* What to do about units that were invalid, unfinished, or overwritten before they were read. */
enum gap_policy {
    GAPS_FILL, /* put black, silence or empty grains in their place, which keeps the timing */
    GAPS_SKIP,
    GAPS_STOP,
};

/* A longer gap is never filled: a source that pauses for a night would fill the disk. */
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
    uint64_t units;       /* written, with those filled in */
    uint64_t first_index; /* if `units` is not 0 */
    uint64_t missing;     /* units, whether filled in or not */
    uint64_t filled;
    uint64_t gaps;
    uint64_t discontinuities; /* times that the index went back */
    bool lost_start;          /* the flow's first media had left the ring before it could be read */
};

/* Takes a follower that has been started. */
enum record_end record(struct follower *follower, struct media_output *output,
                       const struct record_options *options, struct record_totals *totals);

#endif
