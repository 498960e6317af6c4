/*
 * Converts between the positions of flows that have different rates. A position counts units, so in
 * interlaced video it is half of the index.
 */
#pragma once

#include "base/clock.h"
#include "client/flow_info.h"

/* The rate at which a time is a position. */
#define TIMEBASE_NS ((mxlRational){(int64_t)NS_PER_S, 1})

/* Units per second. */
static inline mxlRational timebase_of(const struct flow_info *info)
{
    return (mxlRational){info->format.rate.numerator,
                         info->format.rate.denominator * format_fields(&info->format)};
}

/* Returns the nearest position, and saturates at half of the range so that sums do not overflow. */
static inline int64_t timebase_convert(int64_t position, mxlRational from, mxlRational to)
{
    const __int128 divisor = (__int128)from.numerator * to.denominator;
    const __int128 size = position < 0 ? -(__int128)position : position;
    const __int128 nearest = (size * from.denominator * to.numerator + divisor / 2) / divisor;

    return (position < 0 ? -1 : 1) * (int64_t)MIN(nearest, INT64_MAX / 2);
}
