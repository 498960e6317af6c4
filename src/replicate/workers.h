/*
 * The worker threads, which move all media.
 *
 * A task is something that a worker steps: a forwarder, a mirror, a lane, or shared queues. Each
 * worker sleeps on the links and flows of many tasks, and steps those that have an event. Between
 * task_start() and task_stop(), only the worker may touch what a task steps. The main thread reads
 * a copy of the link's status, so neither thread waits for the other.
 */
#pragma once

#include <sys/queue.h>
#include <weft/fabrics.h>

#include "base/scheduling.h"
#include "replicate/loop.h"

/* A link's status after its task's latest step. */
struct link_sample {
    weft_link_status status;
    uint64_t media_at;   /* when good media last crossed, or 0 */
    uint64_t flagged_at; /* when media that was flagged invalid last crossed, or 0 */
    uint64_t heard_at;   /* when a heartbeat last crossed, or 0 */
    bool ended;          /* the task is no longer stepped, and status.reason says why */
};

/* What a step reports: the link's status, and what to wait on before the next step. */
struct step_result {
    weft_link_status status;
    int fd, timeout_ms; /* as from weft_target_prepare_wait(); `fd` may be -1 */
};

struct task;

/* A step must not sleep. It ends the task by returning false, with the last error. */
typedef bool task_step(struct task *task, struct step_result *outcome);

/* Embed it, zeroed, in the struct that it steps. Its members are private. */
struct task {
    struct worker_thread *worker;
    task_step *step;
    double load;
    size_t descriptors;
    int fd;
    uint64_t due; /* CLOCK_NEVER unless it is in its worker's list of timed tasks */
    LIST_ENTRY(task) among_timed;
    TAILQ_ENTRY(task) among_ready;
    bool is_ready, is_stopping;
    struct link_sample sample;
};

struct workers_config {
    unsigned count; /* on each NUMA node that is used; 0 for one a CPU, up to 4 */
    cpu_set_t cpus; /* empty for those of the process */
    bool is_realtime;
};

/* If real-time priority is refused, it logs that and goes on without. */
struct workers *workers_start(const struct workers_config *config, log_function *log);
void workers_stop(struct workers *workers); /* stop all tasks first; takes NULL */

bool workers_are_realtime(const struct workers *workers);

/* Those of the workers' CPUs that are beside a NIC (see numa.h), or all of them if none is. */
cpu_set_t workers_cpus_near(const struct workers *workers, const char *node, const char *peer);

/* Call this before setting a link up. It fails, with the last error, if descriptors are short. */
bool workers_have_room(const struct workers *workers, size_t descriptors);

/*
 * Gives the task to the worker with the least load. `load` is in bytes a second, or 0 for a task
 * that is not a link. The task is stepped at once, then on each event of its link, and also on each
 * commit to the flow of `reader` unless that is NULL.
 */
bool task_start(struct task *task, struct workers *workers, task_step *step, mxlFlowReader reader,
                double load);

/* The same for a lane, on a result of workers_cpus_near(). In real time, an urgent one comes first.
 */
bool task_start_lane(struct task *task, struct workers *workers, task_step *step,
                     const cpu_set_t *cpus, bool is_urgent);

/*
 * Starts the task of a flow that is on a lane, on the worker of the lane's task. If `step` is NULL
 * it is never stepped, and task_publish() gives it its samples.
 */
bool task_start_beside(struct task *task, const struct task *lane, task_step *step,
                       mxlFlowReader reader, double load);

/* `ended` is as when a step returns false. */
void task_publish(struct task *task, const weft_link_status *status, bool ended);

/* Does nothing to a task that is not running. The last sample can still be read. */
void task_stop(struct task *task);

/* Has the task stepped soon, for a change that raises no event. */
void task_kick(struct task *task);

static inline bool task_is_running(const struct task *task)
{
    return task->worker != NULL;
}

void task_sample(const struct task *task, struct link_sample *sample);
