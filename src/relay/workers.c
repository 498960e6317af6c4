/* One epoll loop a thread, over its tasks' links and a set of their flows. */
#include "relay/workers.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <weft/flow.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

enum {
    NEWS_A_ROUND = 64
};

/* What a link costs however little it carries, in bytes a second. */
#define LEAST_LOAD 1e6

struct worker {
    pthread_t thread;
    bool started;
    int epoll, bell;
    weft_flow_set flows;
    double load; /* the main thread's */

    /* The worker holds `lock` unless it sleeps. By `gate`, a busy one cannot starve a waiter. */
    pthread_mutex_t gate, lock;
    LIST_HEAD(, task) timed;
    bool lost_task; /* since it went to sleep, so what woke it may name freed memory */
    bool stopping;
};

struct workers {
    unsigned count;
    struct worker each[];
};

static void enter(struct worker *worker)
{
    pthread_mutex_lock(&worker->gate);
    pthread_mutex_lock(&worker->lock);
    pthread_mutex_unlock(&worker->gate);
}

static void leave(struct worker *worker)
{
    pthread_mutex_unlock(&worker->lock);
}

static void set_due(struct task *task, uint64_t due)
{
    if (task->due == CLOCK_NEVER && due != CLOCK_NEVER)
        LIST_INSERT_HEAD(&task->worker->timed, task, among_timed);
    if (task->due != CLOCK_NEVER && due == CLOCK_NEVER)
        LIST_REMOVE(task, among_timed);
    task->due = due;
}

static bool watch(const struct worker *worker, int fd, void *name)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = name};

    return epoll_ctl(worker->epoll, EPOLL_CTL_ADD, fd, &event) == 0 ||
           FAIL(false, "cannot wait on a link: %m");
}

static void withdraw(struct task *task)
{
    if (task->fd >= 0)
        epoll_ctl(task->worker->epoll, EPOLL_CTL_DEL, task->fd, NULL);
    task->fd = -1;
    set_due(task, CLOCK_NEVER);
    weft_flow_set_remove(task->worker->flows, task);
}

static void publish(struct task *task, const weft_link_status *status, bool ended, uint64_t now)
{
    struct link_sample *sample = &task->sample;

    pthread_mutex_lock(&task->sample_lock);
    if (status->bytes != sample->status.bytes || status->units != sample->status.units)
        sample->media_at = now;
    if (status->flagged != sample->status.flagged)
        sample->flagged_at = now;
    sample->status = *status;
    sample->ended = ended;
    if (ended)
        text_copy(sample->status.reason, sizeof sample->status.reason, weft_last_error());
    pthread_mutex_unlock(&task->sample_lock);
}

static void give_turn(struct task *task)
{
    struct turn turn;

    if (task->sample.ended)
        return;
    const bool goes_on =
        task->step(task, &turn) && (task->fd >= 0 || watch(task->worker, turn.fd, task));
    const uint64_t now = clock_now_ns();

    publish(task, &turn.status, !goes_on, now);
    if (!goes_on) {
        withdraw(task);
        return;
    }
    task->fd = turn.fd;
    set_due(task, turn.timeout_ms < 0 ? CLOCK_NEVER : now + (uint64_t)turn.timeout_ms * NS_PER_MS);
}

static void hear(struct worker *worker, void *name)
{
    void *tasks[NEWS_A_ROUND] = {name};
    size_t count = 1;

    if (name == &worker->bell) {
        eventfd_read(worker->bell, &(eventfd_t){0});
        return;
    }
    if (name == &worker->flows)
        weft_flow_set_wait(worker->flows, 0, tasks, COUNT_OF(tasks), &count);
    for (size_t i = 0; i < count; i++)
        give_turn(tasks[i]);
}

/* Returns how long to sleep until the next is due. */
static int step_timed(struct worker *worker)
{
    uint64_t now = clock_now_ns(), soonest = CLOCK_NEVER;

    for (struct task *task = LIST_FIRST(&worker->timed), *next; task; task = next) {
        next = LIST_NEXT(task, among_timed);
        if (task->due <= now)
            give_turn(task);
        soonest = MIN(soonest, task->due);
    }
    if (soonest == CLOCK_NEVER)
        return -1;
    now = clock_now_ns();
    return soonest <= now ? 0 : (int)((soonest - now - 1) / NS_PER_MS + 1);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct epoll_event events[NEWS_A_ROUND];

    for (enter(worker); !worker->stopping;) {
        const int timeout_ms = step_timed(worker);
        worker->lost_task = false;
        leave(worker);
        const int count = epoll_wait(worker->epoll, events, COUNT_OF(events), timeout_ms);
        enter(worker);
        /* What is passed over stays ready, and comes again. */
        for (int i = 0; i < count && !worker->lost_task; i++)
            hear(worker, events[i].data.ptr);
    }
    leave(worker);
    return NULL;
}

static bool start_worker(struct worker *worker)
{
    pthread_mutex_init(&worker->gate, NULL);
    pthread_mutex_init(&worker->lock, NULL);
    worker->epoll = epoll_create1(EPOLL_CLOEXEC);
    worker->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->epoll < 0 || worker->bell < 0)
        return FAIL(false, "cannot make a descriptor to wait on: %m");

    worker->started = weft_flow_set_create(&worker->flows) == MXL_STATUS_OK &&
                      watch(worker, weft_flow_set_fd(worker->flows), &worker->flows) &&
                      watch(worker, worker->bell, &worker->bell) &&
                      thread_start(&worker->thread, "weft-media", work, worker);
    return worker->started;
}

struct workers *workers_start(unsigned count)
{
    struct workers *workers = calloc(1, sizeof *workers + count * sizeof workers->each[0]);

    if (!workers)
        return FAIL(NULL, "no memory for threads");
    while (workers->count < count) {
        if (!start_worker(&workers->each[workers->count++])) {
            workers_stop(workers);
            return NULL;
        }
    }
    return workers;
}

void workers_stop(struct workers *workers)
{
    for (unsigned i = 0; workers && i < workers->count; i++) {
        struct worker *worker = &workers->each[i];
        if (worker->started) {
            enter(worker);
            worker->stopping = true;
            leave(worker);
            eventfd_write(worker->bell, 1);
            pthread_join(worker->thread, NULL);
        }
        weft_flow_set_destroy(worker->flows);
        if (worker->epoll >= 0)
            close(worker->epoll);
        if (worker->bell >= 0)
            close(worker->bell);
    }
    free(workers);
}

bool task_start(struct task *task, struct workers *workers, task_step *step, mxlFlowReader reader,
                double load)
{
    struct worker *worker = &workers->each[0];

    for (unsigned i = 1; i < workers->count; i++)
        if (workers->each[i].load < worker->load)
            worker = &workers->each[i];
    *task = (struct task){.worker = worker,
                          .step = step,
                          .load = load + LEAST_LOAD,
                          .fd = -1,
                          .due = CLOCK_NEVER,
                          .sample_lock = PTHREAD_MUTEX_INITIALIZER};
    if (reader && weft_flow_set_add(worker->flows, reader, task) != MXL_STATUS_OK) {
        task->worker = NULL;
        return false;
    }
    worker->load += task->load;
    task_kick(task);
    return true;
}

void task_stop(struct task *task)
{
    struct worker *worker = task->worker;

    if (!worker)
        return;
    enter(worker);
    withdraw(task);
    worker->lost_task = true;
    leave(worker);
    worker->load -= task->load;
    task->worker = NULL;
}

void task_kick(struct task *task)
{
    enter(task->worker);
    if (!task->sample.ended)
        set_due(task, 0);
    leave(task->worker);
    eventfd_write(task->worker->bell, 1);
}

void task_sample(struct task *task, struct link_sample *sample)
{
    if (task->worker)
        pthread_mutex_lock(&task->sample_lock);
    *sample = task->sample;
    if (task->worker)
        pthread_mutex_unlock(&task->sample_lock);
}
