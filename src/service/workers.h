/*
 * The threads that move media. Each sleeps on many links and flows, and steps the one that has
 * news. A link belongs to its worker from task_start() to task_stop(); meanwhile the main thread
 * sees only samples of its status, so that neither waits for the other.
 */
#ifndef WEFT_SERVICE_WORKERS_H
#define WEFT_SERVICE_WORKERS_H

#include <sys/queue.h>
#include <weft/fabrics.h>

struct link_sample {
    weft_link_status status;
    uint64_t media_at;   /* when good media last crossed, or 0 */
    uint64_t flagged_at; /* the same for what was flagged invalid */
    bool ended;          /* it is stepped no more, and status.reason says why */
};

/* What a step leaves behind. */
struct turn {
    weft_link_status status;
    int fd, timeout_ms; /* as from weft_target_prepare_wait() */
};

struct task;

/* Never sleeps. False, with the last error, ends the task. */
typedef bool task_step(struct task *task, struct turn *turn);

/* Start it zeroed, inside what it steps. Its members are private. */
struct task {
    struct worker *worker;
    task_step *step;
    double load;
    int fd;
    uint64_t due; /* CLOCK_NEVER unless it is among the timed */
    LIST_ENTRY(task) among_timed;
    TAILQ_ENTRY(task) among_ready;
    bool is_ready, is_stopping;
    struct link_sample sample;
};

struct workers *workers_start(unsigned count);
void workers_stop(struct workers *workers); /* once all tasks are stopped; takes NULL */

/* Ask before setting a link up. False, with the last error, if descriptors would run out. */
bool workers_have_room(const struct workers *workers);

/*
 * Gives the task to the worker with the least load, which is in bytes a second, or 0 for what is no
 * link. It is stepped at once, and then on news from its link, or from the flow of `reader` unless
 * that is NULL.
 */
bool task_start(struct task *task, struct workers *workers, task_step *step, mxlFlowReader reader,
                double load);

/* Takes one that is not running too. The last sample stays. */
void task_stop(struct task *task);

/* Has it stepped, for news that woke nobody. */
void task_kick(struct task *task);

static inline bool task_is_running(const struct task *task)
{
    return task->worker != NULL;
}

void task_sample(const struct task *task, struct link_sample *sample);

#endif
