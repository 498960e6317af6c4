/* What the tests of libmxl share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include <mxl/time.h>

#include "base/clock.h"
#include "support/flows.h"

#define WHOLE MXL_GRAIN_VALID_SLICES_ALL
#define PATIENCE_NS (60 * NS_PER_S)
#define TOO_EARLY MXL_ERR_OUT_OF_RANGE_TOO_EARLY
#define TOO_LATE MXL_ERR_OUT_OF_RANGE_TOO_LATE

enum {
    LINES = 20,
    RING = 10,
};

#define SAMPLES UINT64_C(19456)
#define REACH (SAMPLES / 2)

#define SMALL_VIDEO test_video_def(96, LINES)

#define assert_refused(call, status, words)                                                        \
    do {                                                                                           \
        assert_status(call, status);                                                               \
        assert_contains(weft_last_error(), words);                                                 \
    } while (0)

#define EVENTUALLY(condition)                                                                      \
    for (const uint64_t deadline_ = clock_deadline(PATIENCE_NS); !(condition);                     \
         mxlSleepForNs(NS_PER_MS))                                                                 \
    assert_true(clock_now_ns() < deadline_)

/* For a race with a fixed amount of work, which takes as long as the machine is slow. */
struct progress {
    uint64_t head, deadline;
};

/* Fails if the head has stood still for PATIENCE_NS. Start `progress` zeroed. */
void expect_progress(struct progress *progress, uint64_t head);

/* The status of a read of a whole grain, or of a window, with no wait. */
mxlStatus try_grain(mxlFlowReader reader, uint64_t index);
mxlStatus try_samples(mxlFlowReader reader, uint64_t index, size_t count);

/* The status of making a writer in an instance that is then destroyed. */
mxlStatus try_writer(const char *domain, const char *definition, const char *options);
mxlStatus try_reader(const char *domain);

void expect_good(mxlFlowReader reader, uint64_t index);
void expect_skipped(mxlFlowReader reader, uint64_t index);

/* Commits whole grains from `first` to `last`. */
void write_grains(mxlFlowWriter writer, uint64_t first, uint64_t last);

/* A file of the flow TEST_FLOW_ID. The text lasts until the next call. */
const char *flow_path(const char *domain, const char *name);

/* Writes over part of such a file. */
void patch_file(const char *domain, const char *name, off_t offset, const void *bytes, size_t size);

void set_domain_options(const char *domain, const char *text);
size_t count_entries(const char *folder);

/* Leaves a flow as a writer killed just after committing `index` does. */
void crash_writer(const char *domain, const char *definition, uint64_t index);

/* Runs `body` in a child process. The second waits for it, and fails unless it returned true. */
pid_t start_child(bool (*body)(const char *domain), const char *domain);
void finish_child(pid_t child);

/* A call that waits, in a thread of its own. */
struct waiter {
    mxlStatus (*call)(void *argument);
    void *argument;
    pthread_t thread;
    _Atomic pid_t id;
    atomic_bool done;
    mxlStatus status;
};

/* Returns once the thread sleeps in the call, and fails if the call returns instead. */
void waiter_start(struct waiter *waiter, mxlStatus (*call)(void *argument), void *argument);
void waiter_expect_asleep(struct waiter *waiter);
mxlStatus waiter_finish(struct waiter *waiter);
