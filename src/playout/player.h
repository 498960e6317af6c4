/* Plays sources into flows in real time, for `weft play` and `weft demo`. */
#pragma once

#include "client/flow.h"
#include "playout/source.h"

/* The time that readers get to find a new flow, and to read its last media before its removal. */
#define READER_GRACE_NS (100 * NS_PER_MS)

struct play_options {
    uint64_t count;    /* units to play at most */
    uint64_t start_ns; /* TAI time of the first unit; 0 for as soon as it has been read */
    uint64_t delay_ns; /* without `start_ns`: the minimum wait before the first unit */
    bool never_jump;   /* never skip indices, however late the source is */
    stop_check stopping;

    /* If set, called just before the commit that completes the media up to index `end`. */
    void (*before_commit)(void *context, uint64_t end);
    void *context;
};

struct play_totals {
    uint64_t units;
    uint64_t first_index; /* if `units` is not 0 */
    uint64_t jumps;       /* how often it skipped indices to catch up */
    uint64_t worst_lateness_ns;
    uint64_t last_commit_ns; /* TAI */
};

/* Plays until the source ends, the count is reached or it is stopped. It always sets `totals`. */
bool play(const struct written_flow *flow, struct media_source *source,
          const struct play_options *options, struct play_totals *totals);

struct play_track {
    const struct written_flow *flow;
    struct media_source *source;
    struct play_totals totals; /* starts as zeros */
};

/*
 * Like play(), for several flows that start at one moment and stay in sync. That moment is the time
 * of a unit of the first track, and the options' count is in its units.
 */
bool play_together(struct play_track *tracks, size_t count, const struct play_options *options);

/* The index at which to start playing at `time`. In interlaced video it is an even index. */
uint64_t play_first_index(const struct flow_info *info, uint64_t time);
