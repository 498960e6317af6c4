#include "replicate/worker.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "fabrics/link_status.h"

enum {
    EVENTS_A_ROUND = 64
};

static void set_ready(struct task *task, bool is_ready)
{
    if (is_ready && !task->is_ready)
        TAILQ_INSERT_TAIL(&task->worker->ready, task, among_ready);
    if (!is_ready && task->is_ready)
        TAILQ_REMOVE(&task->worker->ready, task, among_ready);
    task->is_ready = is_ready;
}

static void set_due(struct task *task, uint64_t due)
{
    if (task->due == CLOCK_NEVER && due != CLOCK_NEVER)
        LIST_INSERT_HEAD(&task->worker->timed, task, among_timed);
    if (task->due != CLOCK_NEVER && due == CLOCK_NEVER)
        LIST_REMOVE(task, among_timed);
    task->due = due;
}

static bool watch(const struct worker_thread *worker, int fd, void *name)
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
    set_ready(task, false);
    weft_flow_set_remove(task->worker->flows, task);
}

static void publish(struct task *task, const weft_link_status *status, bool ended, uint64_t now)
{
    struct link_sample *sample = &task->sample;

    if (sample->ended)
        return;
    if (status->bytes != sample->status.bytes || status->units != sample->status.units)
        sample->media_at = now;
    if (status->flagged != sample->status.flagged)
        sample->flagged_at = now;
    if (status->heartbeats != sample->status.heartbeats)
        sample->heard_at = now;
    link_status_copy(&sample->status, status);
    sample->ended = ended;
    if (ended)
        text_copy(sample->status.reason, sizeof sample->status.reason, weft_last_error());
}

static void run_step(struct worker_thread *worker, struct task *task)
{
    struct step_result outcome;

    set_ready(task, false);
    worker->stepping = task;
    pthread_mutex_unlock(&worker->lock);
    const bool goes_on = task->step(task, &outcome) &&
                         (task->fd >= 0 || outcome.fd < 0 || watch(worker, outcome.fd, task));
    const uint64_t now = clock_now_ns();
    pthread_mutex_lock(&worker->lock);
    worker->stepping = NULL;
    pthread_cond_signal(&worker->step_ended);

    publish(task, &outcome.status, !goes_on, now);
    if (goes_on) {
        task->fd = outcome.fd;
        set_due(task, outcome.timeout_ms < 0 ? CLOCK_NEVER
                                             : now + (uint64_t)outcome.timeout_ms * NS_PER_MS);
    }
    if (!goes_on || task->is_stopping)
        withdraw(task);
}

static void take_event(struct worker_thread *worker, void *name)
{
    void *tasks[EVENTS_A_ROUND] = {name};
    size_t count = 1;

    if (name == &worker->doorbell) {
        eventfd_read(worker->doorbell, &(eventfd_t){0});
        return;
    }
    if (name == &worker->flows)
        weft_flow_set_wait(worker->flows, 0, tasks, COUNT_OF(tasks), &count);
    for (size_t i = 0; i < count; i++)
        set_ready(tasks[i], true);
}

/* Marks the tasks that are due as ready, and returns how many ms the worker may sleep. */
static int check_timers(struct worker_thread *worker)
{
    const uint64_t now = clock_now_ns();
    uint64_t soonest = CLOCK_NEVER;
    struct task *task;

    LIST_FOREACH (task, &worker->timed, among_timed) {
        if (task->due <= now)
            set_ready(task, true);
        soonest = MIN(soonest, task->due);
    }
    if (!TAILQ_EMPTY(&worker->ready))
        return 0;
    return soonest == CLOCK_NEVER ? -1 : (int)((soonest - now - 1) / NS_PER_MS + 1);
}

static void *work(void *argument)
{
    struct worker_thread *worker = argument;
    struct epoll_event events[EVENTS_A_ROUND];

    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        const int timeout_ms = check_timers(worker);
        worker->lost_task = false;
        pthread_mutex_unlock(&worker->lock);
        const int count = epoll_wait(worker->epoll, events, COUNT_OF(events), timeout_ms);
        pthread_mutex_lock(&worker->lock);

        /* epoll is level-triggered here, so events that are skipped come again. */
        for (int i = 0; i < count && !worker->lost_task; i++)
            take_event(worker, events[i].data.ptr);
        for (struct task *task; (task = TAILQ_FIRST(&worker->ready));)
            run_step(worker, task);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static bool start(struct worker_thread *worker)
{
    thread_init_mutex(&worker->lock);
    pthread_cond_init(&worker->step_ended, NULL);
    TAILQ_INIT(&worker->ready);
    worker->epoll = epoll_create1(EPOLL_CLOEXEC);
    worker->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->epoll < 0 || worker->doorbell < 0)
        return FAIL(false, "cannot make a descriptor to wait on: %m");

    worker->started = weft_flow_set_create(&worker->flows) == MXL_STATUS_OK &&
                      watch(worker, weft_flow_set_fd(worker->flows), &worker->flows) &&
                      watch(worker, worker->doorbell, &worker->doorbell) &&
                      thread_start(&worker->thread, "weft-media", work, worker);
    return worker->started;
}

struct worker_thread *worker_start(void)
{
    struct worker_thread *worker = calloc(1, sizeof *worker);

    if (!worker)
        return FAIL(NULL, "no memory for a thread");
    if (start(worker))
        return worker;
    worker_stop(worker);
    return NULL;
}

void worker_stop(struct worker_thread *worker)
{
    if (worker->started) {
        pthread_mutex_lock(&worker->lock);
        worker->stopping = true;
        pthread_mutex_unlock(&worker->lock);
        eventfd_write(worker->doorbell, 1);
        pthread_join(worker->thread, NULL);
    }
    weft_flow_set_destroy(worker->flows);
    if (worker->epoll >= 0)
        close(worker->epoll);
    if (worker->doorbell >= 0)
        close(worker->doorbell);
    free(worker);
}

bool worker_take(struct worker_thread *worker, struct task *task, task_step *step,
                 mxlFlowReader reader, double load, size_t descriptors)
{
    *task = (struct task){.worker = worker,
                          .step = step,
                          .load = load,
                          .descriptors = descriptors,
                          .fd = -1,
                          .due = CLOCK_NEVER};
    if (reader && weft_flow_set_add(worker->flows, reader, task) != MXL_STATUS_OK) {
        task->worker = NULL;
        return false;
    }
    worker->load += load;
    worker->descriptors += descriptors;
    task_kick(task);
    return true;
}

void task_publish(struct task *task, const weft_link_status *status, bool ended)
{
    pthread_mutex_lock(&task->worker->lock);
    publish(task, status, ended, clock_now_ns());
    pthread_mutex_unlock(&task->worker->lock);
}

void task_stop(struct task *task)
{
    struct worker_thread *worker = task->worker;

    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    task->is_stopping = true;
    while (worker->stepping == task)
        pthread_cond_wait(&worker->step_ended, &worker->lock);
    withdraw(task);
    worker->lost_task = true;
    pthread_mutex_unlock(&worker->lock);
    worker->load -= task->load;
    worker->descriptors -= task->descriptors;
    task->worker = NULL;
}

void task_kick(struct task *task)
{
    struct worker_thread *worker = task->worker;

    pthread_mutex_lock(&worker->lock);
    set_ready(task, task->step && !task->sample.ended);
    /* A worker takes all that is ready before it sleeps. */
    const bool may_sleep = !worker->stepping;
    pthread_mutex_unlock(&worker->lock);
    if (may_sleep)
        eventfd_write(worker->doorbell, 1);
}

void task_sample(const struct task *task, struct link_sample *sample)
{
    struct worker_thread *worker = task->worker;

    if (worker)
        pthread_mutex_lock(&worker->lock);
    *sample = task->sample;
    if (worker)
        pthread_mutex_unlock(&worker->lock);
}
