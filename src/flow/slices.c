#include "flow/slices.h"

#include "base/util.h"

/* The bits of a word that lie in [start, end), which must reach into it. */
static uint64_t mask_of(size_t word, size_t start, size_t end)
{
    const uint64_t from = start > word * 64 ? UINT64_MAX << (start % 64) : UINT64_MAX;

    return end < (word + 1) * 64 ? from & ((UINT64_C(1) << (end % 64)) - 1) : from;
}

static void put_bits(uint64_t *bits, size_t start, size_t end, bool value)
{
    for (size_t word = start / 64; start < end && word * 64 < end; word++) {
        const uint64_t mask = mask_of(word, start, end);
        bits[word] = value ? bits[word] | mask : bits[word] & ~mask;
    }
}

static uint16_t find_bit(const uint64_t *bits, uint16_t start, uint16_t end, bool value)
{
    for (size_t word = start / 64; start < end && word * 64 < end; word++) {
        const uint64_t found = (value ? bits[word] : ~bits[word]) & mask_of(word, start, end);
        if (found != 0)
            return (uint16_t)(word * 64 + (size_t)__builtin_ctzll(found));
    }
    return end;
}

void slices_add(struct slices *set, uint16_t start, uint16_t end)
{
    if (start >= end || end <= set->prefix)
        return;
    if (start > set->prefix) {
        put_bits(set->bits, set->extent, start, false);
        put_bits(set->bits, start, end, true);
    }
    set->extent = MAX(set->extent, end);
    if (start <= set->prefix)
        set->prefix = find_bit(set->bits, end, set->extent, false);
}

void slices_remove(struct slices *set, uint16_t start, uint16_t end)
{
    if (start >= MIN(end, set->extent))
        return;
    if (end >= set->extent) {
        set->extent = start;
    } else {
        put_bits(set->bits, start, end, false);
        put_bits(set->bits, end, set->prefix, true);
    }
    set->prefix = MIN(set->prefix, start);
}

uint16_t slices_find(const struct slices *set, uint16_t start, uint16_t end, bool member)
{
    if (member && start < set->prefix)
        return MIN(start, end);

    const uint16_t from = MAX(start, set->prefix);
    const uint16_t found = find_bit(set->bits, from, MAX(from, set->extent), member);
    return member && found >= set->extent ? end : MIN(found, end);
}
