/*
 * Flow control between the benchmark's initiator and its targets. It uses shared memory on one
 * host, and the out-of-band socket between two hosts.
 *
 * Each target acknowledges the messages that it has checked, and the initiator sends at most a
 * window of messages beyond the slowest target. The first target ends the run by announcing the
 * total number of messages. It chooses a total beyond the current window, so the initiator always
 * learns it in time.
 */
#pragma once

#include "measure/bench/run.h"

/*
 * How many messages may be unacknowledged. The window is small enough that no grain's slot, and no
 * part of the SDK's audio bounce ring, is reused before it has been checked.
 */
static inline uint64_t sync_window(const struct bench_run *run)
{
    if (run->test->metric == BENCH_LATENCY)
        return 1;
    return run->test->media == BENCH_AUDIO ? 32 : (RING - 1) * run->test->parts;
}

/* A target stores its target info, and then calls these in order. */
void sync_publish_info(const struct bench_run *run, size_t flow);
void sync_ack(const struct bench_run *run, uint64_t received);
bool sync_all_sent(const struct bench_run *run); /* whether the initiator has finished */
void sync_report_pass(const struct bench_run *run);

/*
 * The initiator calls these in order. sync_await_acks() waits until every target has acknowledged
 * `count` messages, and returns the time at which the last of them arrived.
 */
const char *sync_await_info(const struct bench_run *run, size_t target, size_t flow);
uint64_t sync_await_acks(const struct bench_run *run, const struct mxl_handles *handles,
                         uint64_t count);
void sync_await_pass(const struct bench_run *run);
