/*
 * The demo's media. Each byte is computed from its index and its offset, so a reader can check
 * every byte without a copy of the original, and detects a stale or misplaced line.
 */
#pragma once

#include "client/follower.h"
#include "playout/source.h"

unit_generator demo_payload_make;

/* Counts of units. For audio, the samples of all channels at one index count as one. */
struct demo_check {
    uint64_t good, silent, wrong;
    char where[64]; /* if any are wrong */
};

/* Checks a whole grain or a block of samples, which starts `position` units into the media. */
struct demo_check demo_payload_check(const struct flow_info *info, uint64_t position,
                                     const struct flow_range *range);
