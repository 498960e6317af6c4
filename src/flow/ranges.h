/* A set of indices, as a short list of ranges. When the list is full it errs by holding too much.
 */
#pragma once

#include <stdbool.h>

#include "flow/layout.h"

struct ranges {
    uint32_t count;
    struct layout_gap list[LAYOUT_GAPS_MAX + 2]; /* in order; one change adds at most two */
};

/*
 * Puts [first, end) in the set or takes it out, and forgets the ranges that end by `oldest`. If
 * more than LAYOUT_GAPS_MAX are left, the two closest become one.
 */
void ranges_put(struct ranges *ranges, uint64_t first, uint64_t end, bool is_in, uint64_t oldest);

/* Returns whether `first` is in the set, and lowers `*end` to where that changes. */
bool ranges_find(const struct ranges *ranges, uint64_t first, uint64_t *end);

static inline bool ranges_have(const struct ranges *ranges, uint64_t index)
{
    return ranges_find(ranges, index, &(uint64_t){UINT64_MAX});
}
