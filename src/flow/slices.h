/*
 * A set of a grain's slices.
 *
 *     0                      prefix                  extent
 *     | all are members      | a bit for each        | none is a member
 *
 * Slices mostly arrive in order. The middle part is then empty, and no call depends on how many
 * slices a grain has, which for data is one for each byte.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct slices {
    uint16_t prefix; /* the first slice that is no member */
    uint16_t extent;
    uint64_t *bits; /* slices_words() of them, which the set does not own */
};

static inline size_t slices_words(uint16_t total)
{
    return (size_t)total / 64 + 1;
}

/* Makes [0, count) the only members. */
static inline void slices_reset(struct slices *set, uint16_t count)
{
    set->prefix = set->extent = count;
}

void slices_add(struct slices *set, uint16_t start, uint16_t end);
void slices_remove(struct slices *set, uint16_t start, uint16_t end);

/* The first slice in [start, end) that is a member, or is none; or else `end`. */
uint16_t slices_find(const struct slices *set, uint16_t start, uint16_t end, bool member);

static inline bool slices_any(const struct slices *set, uint16_t start, uint16_t end)
{
    return start < set->extent && slices_find(set, start, end, true) < end;
}
