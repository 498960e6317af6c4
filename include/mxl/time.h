/*
 * Media time, and its conversion to and from indices.
 *
 * A timestamp counts nanoseconds of TAI (International Atomic Time) since 1970-01-01, the epoch of
 * SMPTE ST 2059. An index counts a flow's grains or samples from the same epoch. At 50 Hz, for
 * example, index 100 has the timestamp 2,000,000,000. Hosts whose clocks agree therefore give the
 * same moment the same index.
 *
 * The clock is the kernel's CLOCK_TAI. Until a time daemon sets the TAI offset, that clock shows
 * UTC, which is 37 s behind TAI.
 *
 * All calls are thread-safe. A call that takes a rate returns MXL_UNDEFINED_INDEX if the rate is
 * NULL or not valid, or if the result does not fit in 64 bits.
 */
#ifndef MXL_TIME_H
#define MXL_TIME_H

#include <stdint.h>

#include <mxl/platform.h>
#include <mxl/rational.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The current timestamp. */
MXL_EXPORT uint64_t mxlGetTime(void);

/* The index whose time is nearest to `timestamp`; a tie goes to the later one. */
MXL_EXPORT uint64_t mxlTimestampToIndex(const mxlRational *editRate, uint64_t timestamp);

/* The time of `index`, to the nearest nanosecond. */
MXL_EXPORT uint64_t mxlIndexToTimestamp(const mxlRational *editRate, uint64_t index);

/* The index nearest to the current time. Its own time may be up to half a period in the future. */
MXL_EXPORT uint64_t mxlGetCurrentIndex(const mxlRational *editRate);

/* Nanoseconds from now to the time of `index`, or 0 if that has passed. */
MXL_EXPORT uint64_t mxlGetNsUntilIndex(uint64_t index, const mxlRational *editRate);

/* These sleep for a duration, or until a timestamp. Both return early if a signal handler runs. */
MXL_EXPORT void mxlSleepForNs(uint64_t ns);
MXL_EXPORT void mxlSleepUntil(uint64_t timestamp);

#ifdef __cplusplus
}
#endif

#endif
