/* Estimates how far a server's media clock is ahead of ours, from calls that it stamps. */
#ifndef WEFT_SERVICE_SKEW_H
#define WEFT_SERVICE_SKEW_H

#include <math.h>

#include "base/clock.h"

/* An estimate gives way to a worse one after this, since clocks drift and are stepped. */
#define SKEW_GOOD_FOR_NS (3 * NS_PER_S)

struct skew {
    double ms;            /* right to within half of the round trip */
    double round_trip_ms; /* both are NAN at first */
    uint64_t measured_at;
};

#define SKEW_UNKNOWN ((struct skew){NAN, NAN, 0})

/* `stamp` is the server's media time within a call that took `took_ns` and ended at our `ours`. */
static inline void skew_note(struct skew *skew, uint64_t stamp, uint64_t ours, uint64_t took_ns,
                             uint64_t now)
{
    const double round_trip_ms = (double)took_ns / NS_PER_MS;

    if (round_trip_ms > skew->round_trip_ms && now - skew->measured_at < SKEW_GOOD_FOR_NS)
        return;
    *skew = (struct skew){(double)(int64_t)(stamp - ours) / NS_PER_MS + round_trip_ms / 2,
                          round_trip_ms, now};
}

#endif
