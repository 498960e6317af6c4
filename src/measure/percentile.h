/* Percentiles of measured times. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

static inline int percentile_order(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* Sorts `values`, of which there must be at least one, and returns the nearest-rank percentile. */
static inline uint64_t percentile(uint64_t *values, size_t count, unsigned percent)
{
    qsort(values, count, sizeof *values, percentile_order);
    return values[(count * percent + 99) / 100 - 1];
}
