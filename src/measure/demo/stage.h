/* What the demo's three processes share: a supervisor, a sender and a receiver. */
#ifndef WEFT_MEASURE_DEMO_STAGE_H
#define WEFT_MEASURE_DEMO_STAGE_H

#include <jansson.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "measure/demo/demo.h"

struct stage_flow {
    json_t *definition;
    char target_info[64 << 10];
    atomic_bool connected;
    _Atomic uint64_t *commit_times; /* monotonic, for each commit in turn; shared too */
    size_t commit_limit;
};

/* Lies in shared memory. What is not atomic is written before the flag that announces it. */
struct stage {
    struct demo_options options;
    char source_domain[PATH_MAX], mirror_domain[PATH_MAX];
    struct stage_flow flows[DEMO_FLOWS];
    struct demo_result result;

    atomic_bool listening;     /* the target infos are there */
    _Atomic uint64_t start_ns; /* the TAI time of the first media, once all are connected */
    atomic_bool sent;          /* the sender has ended */
    atomic_bool failed;        /* everybody is to stop */
    char error[1024];          /* of the first to fail */
};

extern struct stage *stage;

/* Stops the demo, with the calling thread's last error as the cause if it is the first. */
void stage_fail(void);
bool stage_stopping(void);

/* Returns false if the demo is stopped first. */
bool stage_await(const atomic_bool *flag);

/* A thread that may not have been started. A failure to start it stops the demo. */
struct worker {
    pthread_t thread;
    bool running;
};
void worker_start(struct worker *worker, void *(*work)(void *), void *argument);
void worker_join(struct worker *worker);

/* The entry of `commit_times` for the commit that ends at index `end`, or NULL. */
_Atomic uint64_t *stage_commit_time(size_t flow, const struct format *format, uint64_t end);

/* The work of the two child processes. */
void stage_send(void);
void stage_receive(void);

#endif
