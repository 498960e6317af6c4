/*
 * One worker thread. It runs an epoll loop over its tasks' links and a weft_flow_set of their
 * flows. Only workers.c includes this.
 */
#pragma once

#include <pthread.h>
#include <weft/flow.h>

#include "replicate/workers.h"

struct worker_thread {
    pthread_t thread;
    bool started;
    int epoll, doorbell;
    weft_flow_set flows;

    /* Only the main thread uses these. */
    SLIST_ENTRY(worker_thread) siblings;
    struct scheduling group; /* what its tasks have asked for */
    double load;
    size_t descriptors;

    /* Guards the members below, and the tasks. It is released during a step, so that nobody waits
     * long. */
    pthread_mutex_t lock;
    pthread_cond_t step_ended;
    struct task *stepping;
    TAILQ_HEAD(, task) ready;
    LIST_HEAD(, task) timed;
    bool lost_task; /* a task stopped during epoll_wait(), so an event may point at freed memory */
    bool stopping;
};

/* The worker takes the caller's scheduling. Returns NULL with a last error. */
struct worker_thread *worker_start(void);
void worker_stop(struct worker_thread *worker);

bool worker_take(struct worker_thread *worker, struct task *task, task_step *step,
                 mxlFlowReader reader, double load, size_t descriptors);
