/* Estimates how far a server's media clock is ahead of ours, from the time in its replies. */
#pragma once

#include <math.h>

#include "base/clock.h"

/* Clocks drift and are stepped, so an estimate this old is replaced even by a less exact one. */
#define SKEW_GOOD_FOR_NS (3 * NS_PER_S)

struct skew {
    double ms;            /* exact to within half the round trip */
    double round_trip_ms; /* both are NAN until the first reply */
    uint64_t measured_at;
};

#define SKEW_UNKNOWN ((struct skew){NAN, NAN, 0})

/* A request took `took_ns`. Its reply said `stamp`, and came when our media clock read `ours`. */
static inline void skew_record(struct skew *skew, uint64_t stamp, uint64_t ours, uint64_t took_ns,
                               uint64_t now)
{
    const double round_trip_ms = (double)took_ns / NS_PER_MS;

    if (round_trip_ms > skew->round_trip_ms && now - skew->measured_at < SKEW_GOOD_FOR_NS)
        return;
    *skew = (struct skew){(double)(int64_t)(stamp - ours) / NS_PER_MS + round_trip_ms / 2,
                          round_trip_ms, now};
}
