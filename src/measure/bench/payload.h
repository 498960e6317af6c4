/*
 * What each message carries, and where.
 *
 * Every word follows from its message and position, and is written and checked. The exception is
 * the timed part of video throughput, where that would cost as much as the transfer. There the
 * source keeps the bodies of its first lap and renews one stamp in each 4 KiB. The target wipes its
 * ring after that lap, checks the stamps of every grain, and checks every other byte of the ring
 * once the clock has stopped.
 */
#ifndef WEFT_MEASURE_BENCH_PAYLOAD_H
#define WEFT_MEASURE_BENCH_PAYLOAD_H

#include "measure/bench/run.h"

/* Untimed messages that come first: one lap, which touches every page. */
static inline uint64_t payload_warm_up(const struct run *run)
{
    return (uint64_t)RING * run->test->parts;
}

static inline bool payload_uses_stamps(const struct run *run)
{
    return run->test->metric == BENCH_THROUGHPUT && run->test->media == BENCH_VIDEO;
}

/* The index of the message's grain, or of the end of its samples. */
uint64_t payload_index(const struct run *run, uint64_t message);

/* Where a message lies in its grain, and its bytes. */
size_t payload_offset(const struct run *run, uint64_t message);
size_t payload_size(const struct run *run, uint64_t message);

/* The slices [first, end) of a message in a grain of `total`. */
uint16_t payload_first_slice(const struct run *run, uint64_t message, uint16_t total);
uint16_t payload_end_slice(const struct run *run, uint64_t message, uint16_t total);

/* Opens, fills and commits the message. Returns the slices in a whole grain, or 0 for audio. */
uint16_t payload_produce(const struct run *run, mxlFlowWriter writer, uint64_t message);

/* Each fails the run unless the message is right. */
void payload_check_grain(const struct run *run, const uint8_t *grain, uint64_t message);
void payload_check_samples(const struct run *run, mxlFlowReader reader, uint64_t message);

/* Checks all but the stamps of a grain whose body is that of `message`. */
void payload_check_body(const struct run *run, const uint8_t *grain, uint64_t message);

#endif
