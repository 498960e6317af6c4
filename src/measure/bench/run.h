/* One run of one case: what its parent and its children share. */
#ifndef WEFT_MEASURE_BENCH_RUN_H
#define WEFT_MEASURE_BENCH_RUN_H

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

/* What one target makes known. */
struct post {
    _Atomic uint64_t listening;  /* flows whose target info is on the board */
    _Atomic uint64_t received;   /* messages that it has checked */
    _Atomic uint64_t arrived_at; /* the latest of them */
    uint64_t cpu_ns;             /* within the timed window */
    atomic_bool finished;
};

/* Shared memory. Between hosts each has its own, and receipts.c carries over what is needed. */
struct board {
    struct post posts[BENCH_MOST_TARGETS];
    _Atomic uint64_t total; /* of messages; 0 until the end is in sight */
    atomic_bool sent;       /* the initiator needs no more of the targets */
    atomic_bool failed;     /* the first to set it owns `error` */
    char error[1200];

    uint64_t began, ended; /* the timed window */
    uint64_t cpu_ns;       /* the initiator's, within it */
    uint64_t latency_ns[MAX_TIMINGS];
    weft_link_status link;
    char libfabric[PATH_MAX]; /* the one that the initiator loaded */
    char infos[][INFO_SIZE];  /* for each target, for each flow */
};

struct run {
    const struct bench_case *test;
    const struct bench_settings *settings;
    struct board *board;
    char folder[PATH_MAX];
    int line;      /* the socket to the other host, or -1 */
    bool is_far;   /* the initiator is on the other host */
    size_t target; /* which one this child is */
};

static inline char *run_info(const struct run *run, size_t target, size_t flow)
{
    return run->board->infos[target * run->settings->flows + flow];
}

/* ---- run.c ---- */

/* Each ends a child, unless `status` is OK. */
_Noreturn void run_fail(const struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
void run_require(const struct run *run, mxlStatus status, const char *call);

#define MUST(run, function, ...) run_require(run, function(__VA_ARGS__), #function)

/* ---- figures.c ---- */

json_t *run_figures(const struct run *run);

/* ---- initiator.c, target.c, local.c: the children ---- */

void run_initiator(const struct run *run);
void run_target(const struct run *run);
void run_local(const struct run *run);

/* ---- side.c: what each child sets up ---- */

struct side_flow {
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFabricsInterfaceConfig interface;
    char service[48];
    mxlFabricsInitiator initiator; /* one of these two, unless the case is local */
    mxlFabricsTarget target;
};

struct side {
    mxlInstance instance;
    mxlFabricsInstance fabrics; /* NULL in a local case */
    struct side_flow flows[BENCH_MOST_FLOWS];
};

void side_open(struct side *side, const struct run *run);
void side_close(struct side *side, const struct run *run);

/* Removes what a killed child's shm endpoints leave in /dev/shm. */
void side_clean_up(const struct run *run, pid_t child);

static inline bool try_again(mxlStatus status)
{
    return status == MXL_ERR_NOT_READY || status == MXL_ERR_TIMEOUT ||
           status == MXL_ERR_INTERRUPTED;
}

static inline uint64_t cpu_ns(void)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

#endif
