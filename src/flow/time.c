/* Converts between TAI timestamps and indices, with the MXL SDK's rounding. */
#include <mxl/time.h>

#include <stdbool.h>

#include "base/clock.h"

typedef unsigned __int128 wide;

static bool is_valid(const mxlRational *rate)
{
    return rate && rate->numerator > 0 && rate->denominator > 0;
}

/* value * multiplier / divisor, rounded half up. */
static uint64_t scale(uint64_t value, wide multiplier, wide divisor)
{
    wide product;

    if (__builtin_mul_overflow(value, multiplier, &product) ||
        __builtin_add_overflow(product, divisor / 2, &product))
        return MXL_UNDEFINED_INDEX;

    const wide result = product / divisor;
    return result < MXL_UNDEFINED_INDEX ? (uint64_t)result : MXL_UNDEFINED_INDEX;
}

uint64_t mxlGetTime(void)
{
    return clock_read_ns(CLOCK_TAI);
}

uint64_t mxlTimestampToIndex(const mxlRational *editRate, uint64_t timestamp)
{
    if (!is_valid(editRate))
        return MXL_UNDEFINED_INDEX;
    return scale(timestamp, (wide)editRate->numerator, (wide)editRate->denominator * NS_PER_S);
}

uint64_t mxlIndexToTimestamp(const mxlRational *editRate, uint64_t index)
{
    if (!is_valid(editRate))
        return MXL_UNDEFINED_INDEX;
    return scale(index, (wide)editRate->denominator * NS_PER_S, (wide)editRate->numerator);
}

uint64_t mxlGetCurrentIndex(const mxlRational *editRate)
{
    return mxlTimestampToIndex(editRate, mxlGetTime());
}

uint64_t mxlGetNsUntilIndex(uint64_t index, const mxlRational *editRate)
{
    const uint64_t due = mxlIndexToTimestamp(editRate, index);
    if (due == MXL_UNDEFINED_INDEX)
        return MXL_UNDEFINED_INDEX;

    const uint64_t now = mxlGetTime();
    return due > now ? due - now : 0;
}

void mxlSleepForNs(uint64_t ns)
{
    const struct timespec duration = clock_timespec(ns);

    clock_nanosleep(CLOCK_MONOTONIC, 0, &duration, NULL);
}

void mxlSleepUntil(uint64_t timestamp)
{
    const struct timespec moment = clock_timespec(timestamp);

    clock_nanosleep(CLOCK_TAI, TIMER_ABSTIME, &moment, NULL);
}
