/*
 * mxlbench: throughput, CPU and latency of any library with the MXL ABI.
 *
 * A case runs in child processes, each with a domain of its own. A "message" is one grain, range of
 * slices or block of audio. It uses no name of Weft's, so that one binary runs on any such library.
 */
#ifndef WEFT_BENCH_MEDIA_BENCH_H
#define WEFT_BENCH_MEDIA_BENCH_H

#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>

#include <mxl/fabrics.h>
#include <mxl/flow.h>

#include "base/clock.h"
#include "base/util.h"

#define NODE "127.0.0.1"

enum {
    RING = 10,           /* grains in a 50 Hz flow with the default history */
    AUDIO_BLOCK = 48,    /* samples of each channel in one message */
    MAX_TIMINGS = 20000, /* latencies kept for one case */
    WAIT_MS = 200,       /* the timeout of one blocking call */
};

enum media {
    VIDEO,
    DATA,
    AUDIO,
};

enum metric {
    THROUGHPUT,
    LATENCY,
    LOCAL, /* open, commit and read in one thread, with no fabric */
};

enum role {
    INITIATOR,
    TARGET,
    ROLES,
};

struct bench_case {
    const char *name;
    enum metric metric;
    enum media media;
    unsigned parts;    /* messages a grain */
    unsigned channels; /* of audio */
    size_t bytes;      /* of payload in one message */
};

struct settings {
    mxlFabricsProvider provider;
    bool poll;
    bool spoil; /* one byte, so that the run must fail */
    uint64_t duration_ns;
    uint64_t depth; /* messages queued before waiting for them */
};

/* Memory that the parent and its children share. */
struct board {
    _Atomic uint64_t sent_at;  /* just before the latest transfer call */
    _Atomic uint64_t received; /* messages that the target has checked */
    _Atomic uint64_t total;    /* 0 until just before the last message is sent */
    atomic_bool finished[ROLES];
    atomic_bool failed;     /* the first to set it owns `error` */
    uint64_t began, ended;  /* the timed window */
    uint64_t cpu_ns[ROLES]; /* within it */
    uint64_t latency_ns[MAX_TIMINGS];
    char libfabric[PATH_MAX]; /* the one that the target loaded */
    char error[1200];
};

/* One run of one case. */
struct run {
    const struct bench_case *test;
    const struct settings *settings;
    struct board *board;
    char folder[32];
    int info_pipe[2]; /* takes the target info to the initiator */
};

/* ---- run.c ---- */

extern volatile sig_atomic_t interrupted;

/* Returns the case's figures, or an object with "error". */
json_t *run_case(const struct bench_case *test, const struct settings *settings);

/* Each ends a child, unless `status` is OK. */
_Noreturn void fail(const struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
void require(const struct run *run, mxlStatus status, const char *call);

#define MUST(run, function, ...) require(run, function(__VA_ARGS__), #function)

/* ---- initiator.c, target.c, local.c: the children ---- */

void run_initiator(const struct run *run);
void run_target(const struct run *run);
void run_local(const struct run *run);

/* ---- side.c: what each child sets up ---- */

struct side {
    mxlInstance instance;
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFabricsInstance fabrics; /* NULL in a local case */
    mxlFabricsInterfaceConfig interface;
    char service[32];
};

void side_open(struct side *side, const struct run *run, enum role role);
void side_close(struct side *side, const struct run *run);

/* Removes what a killed child's shm endpoint leaves in /dev/shm. */
void side_clean_up(pid_t child);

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
