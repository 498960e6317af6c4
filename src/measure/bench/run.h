/* One run of one benchmark case: the state that the parent process shares with its children. */
#pragma once

#include <limits.h>
#include <mxl/flow.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/util.h"
#include "measure/bench/bench.h"

enum {
    RING = 10,           /* grains in a 50 Hz flow with the default history */
    AUDIO_BLOCK = 48,    /* samples of each channel in one message */
    MAX_TIMINGS = 20000, /* latencies kept for one case */
    WAIT_MS = 200,       /* the timeout of one blocking call */
    INFO_SIZE = 16 << 10,
};

/* The progress of one target. */
struct target_progress {
    _Atomic uint64_t listening;  /* flows whose target info it has stored */
    _Atomic uint64_t received;   /* messages that it has checked */
    _Atomic uint64_t arrived_at; /* when the latest of them arrived */
    uint64_t cpu_ns;             /* within the timed window */
    atomic_bool finished;
};

/* This is in shared memory. Two hosts have one each, and sync.c copies what the other needs. */
struct bench_shared {
    struct target_progress targets[BENCH_MAX_TARGETS];
    _Atomic uint64_t total; /* messages in the run; 0 until the first target decides */
    atomic_bool sent;       /* the initiator has finished sending */
    atomic_bool failed;     /* the first process to set this writes `error` */
    char error[1200];

    uint64_t began, ended; /* the timed window */
    uint64_t cpu_ns;       /* the initiator's, within it */
    uint64_t latency_ns[MAX_TIMINGS];
    weft_link_status link;
    char libfabric[PATH_MAX]; /* the one that the initiator loaded */
    char infos[][INFO_SIZE];  /* for each target, for each flow */
};

struct bench_run {
    const struct bench_case *test;
    const struct bench_settings *settings;
    struct bench_shared *shared;
    char folder[PATH_MAX];
    int oob;        /* the out-of-band socket to the other host, or -1 */
    bool is_server; /* the initiator is on the other host */
    size_t target;  /* the number of the target that this child runs */
};

static inline char *run_info(const struct bench_run *run, size_t target, size_t flow)
{
    return run->shared->infos[target * run->settings->flows + flow];
}

/* ---- run.c ---- */

/* These record an error and exit the child. run_require() returns if `status` is OK. */
_Noreturn void run_fail(const struct bench_run *run, const char *format, ...) PRINTF_LIKE(2, 3);
void run_require(const struct bench_run *run, mxlStatus status, const char *call);

#define MUST(run, function, ...) run_require(run, function(__VA_ARGS__), #function)

/* ---- figures.c ---- */

json_t *run_figures(const struct bench_run *run);

/* ---- initiator.c, target.c, local.c: the children ---- */

void run_initiator(const struct bench_run *run);
void run_target(const struct bench_run *run);
void run_local(const struct bench_run *run);

/* ---- handles.c: the MXL objects that each child opens ---- */

struct flow_handles {
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFabricsInterfaceConfig interface;
    char service[48];
    mxlFabricsInitiator initiator; /* a child has this or a target; a local case has neither */
    mxlFabricsTarget target;
};

struct mxl_handles {
    mxlInstance instance;
    mxlFabricsInstance fabrics; /* NULL in a local case */
    struct flow_handles flows[BENCH_MAX_FLOWS];
};

void handles_open(struct mxl_handles *handles, const struct bench_run *run);
void handles_close(struct mxl_handles *handles, const struct bench_run *run);

/* Removes what a killed child's shm endpoints leave in /dev/shm. */
void handles_clean_up(const struct bench_run *run, pid_t child);

static inline bool try_again(mxlStatus status)
{
    return status == MXL_ERR_NOT_READY || status == MXL_ERR_TIMEOUT ||
           status == MXL_ERR_INTERRUPTED;
}

static inline uint64_t cpu_ns(void)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
}
