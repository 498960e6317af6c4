/*
 * Writes and checks the payload of the benchmark's messages.
 *
 * Each 32-bit word is computed from the message's number and the word's position. Normally the
 * initiator writes every word and the target checks every word.
 *
 * In the timed part of a video throughput case, that would cost as much as the transfer. There the
 * initiator fills each grain once, during the first lap of the ring, and afterwards rewrites only
 * one word, the "stamp", in each 4 KiB. The target clears its ring after the first lap and checks
 * the stamps of every grain. It checks all other bytes of the ring after the clock has stopped.
 */
#pragma once

#include "measure/bench/run.h"

/* The number of untimed messages at the start: one lap of the ring, which touches every page. */
static inline uint64_t payload_warm_up(const struct bench_run *run)
{
    return (uint64_t)RING * run->test->parts;
}

static inline bool payload_uses_stamps(const struct bench_run *run)
{
    return run->test->metric == BENCH_THROUGHPUT && run->test->media == BENCH_VIDEO;
}

/* The index of the message's grain, or of the end of its samples. */
uint64_t payload_index(const struct bench_run *run, uint64_t message);

/* The message's offset in its grain, and its size, in bytes. */
size_t payload_offset(const struct bench_run *run, uint64_t message);
size_t payload_size(const struct bench_run *run, uint64_t message);

/* The slices [first, end) of a message in a grain of `total`. */
uint16_t payload_first_slice(const struct bench_run *run, uint64_t message, uint16_t total);
uint16_t payload_end_slice(const struct bench_run *run, uint64_t message, uint16_t total);

/* Opens, fills and commits the message. Returns the slices in a whole grain, or 0 for audio. */
uint16_t payload_produce(const struct bench_run *run, mxlFlowWriter writer, uint64_t message);

/* These fail the run if the payload is wrong. */
void payload_check_grain(const struct bench_run *run, const uint8_t *grain, uint64_t message);
void payload_check_samples(const struct bench_run *run, mxlFlowReader reader, uint64_t message);

/* Checks everything but the stamps, in a grain that `message` filled during the first lap. */
void payload_check_body(const struct bench_run *run, const uint8_t *grain, uint64_t message);
