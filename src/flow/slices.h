/* A set of a grain's slices, a bit for each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t slices_words(uint16_t total)
{
    return (size_t)total / 64 + 1;
}

/* The bits of a word that lie in [start, end), which must reach into it. */
static inline uint64_t slices_mask(size_t word, size_t start, size_t end)
{
    const uint64_t from = start > word * 64 ? UINT64_MAX << (start % 64) : UINT64_MAX;

    return end < (word + 1) * 64 ? from & ((UINT64_C(1) << (end % 64)) - 1) : from;
}

static inline void slices_put(uint64_t *set, size_t start, size_t end, bool member)
{
    for (size_t word = start / 64; start < end && word * 64 < end; word++) {
        const uint64_t mask = slices_mask(word, start, end);
        set[word] = member ? set[word] | mask : set[word] & ~mask;
    }
}

static inline bool slices_any(const uint64_t *set, size_t start, size_t end)
{
    for (size_t word = start / 64; start < end && word * 64 < end; word++)
        if (set[word] & slices_mask(word, start, end))
            return true;
    return false;
}

/* The first slice in [start, end) that is a member, or is none; or else `end`. */
static inline uint16_t slices_find(const uint64_t *set, size_t start, uint16_t end, bool member)
{
    for (size_t word = start / 64; word * 64 < end; word++) {
        const uint64_t found = (member ? set[word] : ~set[word]) & slices_mask(word, start, end);
        if (found != 0)
            return (uint16_t)(word * 64 + (size_t)__builtin_ctzll(found));
    }
    return end;
}

static inline uint16_t slices_first(const uint64_t *set, uint16_t end, bool member)
{
    return slices_find(set, 0, end, member);
}

/* The end of the run of members, or of others, that `slice` is in. */
static inline uint16_t slices_run_end(const uint64_t *set, size_t slice, uint16_t end)
{
    return slices_find(set, slice, end, !slices_any(set, slice, slice + 1));
}
