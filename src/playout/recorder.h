/* Records flows to a sink, for `weft record`, and counts every unit that is missing. */
#pragma once

#include "client/follower.h"
#include "playout/sink.h"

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
    uint64_t count;       /* units of the first track to write at most, or UINT64_MAX */
    uint64_t start_ns;    /* TAI time of the first unit; 0 for as soon as every flow has media */
    uint64_t duration_ns; /* or 0 for no limit */
    uint64_t timeout_ns;  /* give up after so long with no media */
    uint64_t buffer_ns;   /* how much of each flow may wait for a slow sink */
    enum gap_policy gaps;
    stop_check stopping;
};

enum record_end {
    RECORD_COUNT_REACHED, /* or the duration */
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

struct record_track {
    struct follower follower; /* started by the caller */
    struct record_totals totals;
};

/*
 * Records until one of the reasons in `enum record_end`. All tracks start at one moment, which is
 * the time of a unit of the first track.
 */
enum record_end record(struct record_track *tracks, size_t count, struct media_sink *sink,
                       const struct record_options *options);
