/*
 * Lets the program sleep on a completion queue. The descriptor that it gets is an epoll set of
 * three: the provider's own descriptor, an eventfd for completions that the shim has set aside, and
 * a timer for work whose completions arrive on another queue.
 */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "diagnose/shim/emulate/objects.h"

/* The timer starts short after each completion, and doubles up to one of these. */
#define FIRST_TICK_NS (50 * NS_PER_US)
#define BUSY_TICK_NS NS_PER_MS
#define IDLE_TICK_NS (50 * NS_PER_MS)

static bool watch(const struct shim_cq *queue, int fd)
{
    return epoll_ctl(queue->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
           0;
}

int wait_open(struct shim_cq *queue)
{
    int providers;

    queue->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    queue->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    queue->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (!watch(queue, queue->wake_fd) || !watch(queue, queue->timer_fd))
        return -FI_EMFILE;
    queue->provider_has_fd =
        queue->fid_ops.real->control(&queue->fid->fid, FI_GETWAIT, &providers) == 0 &&
        watch(queue, providers);
    return 0;
}

void wait_close(struct shim_cq *queue)
{
    const int fds[] = {queue->poll_fd, queue->wake_fd, queue->timer_fd};

    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

/* How long a sleeper may go without making progress; 0 if the provider's descriptor is enough. */
static uint64_t longest_sleep(const struct shim_cq *queue)
{
    uint64_t longest = queue->provider_has_fd ? 0 : IDLE_TICK_NS;
    const struct shim_binding *binding;

    LIST_FOREACH (binding, &queue->bindings, link) {
        const struct shim_endpoint *endpoint = binding->endpoint;
        if (!endpoint->running)
            continue;
        if (!LIST_EMPTY(&endpoint->busy) || !LIST_EMPTY(&endpoint->answers) ||
            endpoint->answered_ns || endpoint->receives_posted == 0)
            return BUSY_TICK_NS;
        if (endpoint->rx.queue != queue)
            longest = IDLE_TICK_NS;
    }
    return longest;
}

int wait_try(struct shim_cq *queue)
{
    eventfd_t unused;

    if (queue->poll_fd < 0)
        return -FI_EINVAL;
    progress_queue(queue);
    if (progress_is_readable(queue))
        return -FI_EAGAIN;
    if (queue->provider_has_fd) {
        const int status = fabric_try_wait(queue->domain->fabric, &queue->fid->fid);
        if (status == -FI_EAGAIN)
            return status;
    }

    eventfd_read(queue->wake_fd, &unused);
    queue->armed = true;
    queue->tick_ns = MIN(MAX(2 * queue->tick_ns, FIRST_TICK_NS), longest_sleep(queue));
    timerfd_settime(queue->timer_fd, 0,
                    &(struct itimerspec){.it_value = clock_timespec(queue->tick_ns)}, NULL);
    return 0;
}

ssize_t wait_read(struct fid_cq *cq, void *entries, size_t count, fi_addr_t *sources,
                  const void *condition, int timeout_ms)
{
    struct shim_cq *queue = STATE_OF(struct shim_cq, cq);
    const uint64_t deadline =
        timeout_ms < 0 ? CLOCK_NEVER : clock_deadline((uint64_t)timeout_ms * NS_PER_MS);
    bool interrupted = false;
    ssize_t taken;

    (void)condition; /* a threshold is only a hint */
    if (queue->poll_fd < 0)
        return -FI_ENOSYS;
    pthread_mutex_lock(&queue->domain->lock);
    while ((taken = progress_read(queue, entries, count, sources)) == -FI_EAGAIN) {
        const uint64_t now = clock_now_ns();
        if (now >= deadline || interrupted || queue->signalled) {
            queue->signalled = false;
            break;
        }
        const bool may_sleep = wait_try(queue) == 0;
        const struct timespec rest = clock_timespec(MIN(deadline - now, IDLE_TICK_NS));
        pthread_mutex_unlock(&queue->domain->lock);
        interrupted = may_sleep &&
                      ppoll(&(struct pollfd){queue->poll_fd, POLLIN, 0}, 1, &rest, NULL) < 0 &&
                      errno == EINTR;
        pthread_mutex_lock(&queue->domain->lock);
    }
    pthread_mutex_unlock(&queue->domain->lock);
    return taken;
}

int wait_signal(struct fid_cq *cq)
{
    struct shim_cq *queue = STATE_OF(struct shim_cq, cq);

    if (queue->poll_fd < 0)
        return -FI_ENOSYS;
    pthread_mutex_lock(&queue->domain->lock);
    queue->signalled = queue->armed = true;
    queue_wake(queue);
    pthread_mutex_unlock(&queue->domain->lock);
    return 0;
}
