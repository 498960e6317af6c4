/* Holds and summarises a series of delays, in nanoseconds. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "measure/percentile.h"

#define DELAYS_SECONDS_MAX 3600
#define DELAYS_LATE_AUDIO (5 * NS_PER_MS)

/* Its pages are touched, so that no fault falls into a measurement. */
static inline uint64_t *delays_allocate(size_t count)
{
    uint64_t *delays = reallocarray(NULL, count, sizeof *delays);

    if (!delays)
        errx(EXIT_FAILURE, "out of memory");
    explicit_bzero(delays, count * sizeof *delays);
    return delays;
}

/* Prints a line of JSON, and frees `delays`. Those over `limit` are late. */
static inline void delays_print(const char *name, uint64_t *delays, size_t count, size_t lost,
                                uint64_t limit)
{
    size_t late = 0;

    if (count == 0)
        errx(EXIT_FAILURE, "nothing came to %s", name);
    for (size_t i = 0; i < count; i++)
        late += delays[i] > limit;

    const uint64_t median = percentile(delays, count, 50), rare = delays[count - 1 - count / 1000];
    printf("{\"name\":\"%s\",\"count\":%zu,\"lost\":%zu,\"late\":%zu,\"p50_ms\":%.3f,"
           "\"p999_ms\":%.3f,\"worst_ms\":%.3f}\n",
           name, count + lost, lost, late, (double)median / NS_PER_MS, (double)rare / NS_PER_MS,
           (double)delays[count - 1] / NS_PER_MS);
    free(delays);
}
