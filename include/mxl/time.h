/*
 * Media time, and the indices that stand for it.
 *
 * A timestamp counts nanoseconds of TAI since 1970-01-01, the epoch of SMPTE ST 2059. An index
 * counts a flow's grains or samples from the same epoch, so hosts whose clocks agree give one
 * moment one index. The clock is the kernel's CLOCK_TAI, which equals UTC, 37 s behind true TAI,
 * until a time daemon sets the offset.
 *
 * All calls are thread-safe. One that takes a rate returns MXL_UNDEFINED_INDEX if the rate is NULL
 * or not valid, or if the answer does not fit in 64 bits.
 */
#ifndef MXL_TIME_H
#define MXL_TIME_H

#include <stdint.h>

#include <mxl/platform.h>
#include <mxl/rational.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The timestamp of this moment. */
MXL_EXPORT uint64_t mxlGetTime(void);

/* The index whose time is nearest to `timestamp`; a tie goes to the later one. */
MXL_EXPORT uint64_t mxlTimestampToIndex(const mxlRational *editRate, uint64_t timestamp);

/* The time of `index`, to the nearest nanosecond. */
MXL_EXPORT uint64_t mxlIndexToTimestamp(const mxlRational *editRate, uint64_t index);

/* The index nearest to this moment, which may lie up to half a period ahead. */
MXL_EXPORT uint64_t mxlGetCurrentIndex(const mxlRational *editRate);

/* Nanoseconds from now to the time of `index`, or 0 if that has passed. */
MXL_EXPORT uint64_t mxlGetNsUntilIndex(uint64_t index, const mxlRational *editRate);

/* Sleep for a time, or until a timestamp. Either returns early if a signal handler runs. */
MXL_EXPORT void mxlSleepForNs(uint64_t ns);
MXL_EXPORT void mxlSleepUntil(uint64_t timestamp);

#ifdef __cplusplus
}
#endif

#endif
