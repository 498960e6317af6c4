/*
 * How the initiator and the targets keep in step: on the board within a host, else over the line.
 *
 * The initiator stays within a window of what every target has checked. The first target ends the
 * run, by naming a total beyond that window, so word of the end can never come too late.
 */
#ifndef WEFT_MEASURE_BENCH_RECEIPTS_H
#define WEFT_MEASURE_BENCH_RECEIPTS_H

#include "measure/bench/run.h"

/* Messages that may be unchecked. No slot is reused before its check, nor the SDK's audio ring. */
static inline uint64_t receipts_window(const struct run *run)
{
    if (run->test->metric == BENCH_LATENCY)
        return 1;
    return run->test->media == BENCH_AUDIO ? 32 : (RING - 1) * run->test->parts;
}

/* A target's calls, in their order. The third is true once the initiator is done. */
void receipts_offer(const struct run *run, size_t flow); /* whose info is on the board */
void receipts_give(const struct run *run, uint64_t received);
bool receipts_all_sent(const struct run *run);
void receipts_pass(const struct run *run);

/* The initiator's. The second returns when the last target had the last of `count` messages. */
const char *receipts_await_info(const struct run *run, size_t target, size_t flow);
uint64_t receipts_await(const struct run *run, const struct side *side, uint64_t count);
void receipts_await_pass(const struct run *run);

#endif
