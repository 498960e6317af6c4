/* Completion queues, and waiting on them. */
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "standin/standin.h"

void queue_push(struct queue *queue, const struct completion *completion)
{
    struct completion *copy = malloc(sizeof *copy);

    *copy = *completion;
    if (STAILQ_EMPTY(&queue->completions) && queue->ready_fd >= 0)
        eventfd_write(queue->ready_fd, 1);
    STAILQ_INSERT_TAIL(&queue->completions, copy, link);
}

static void drop_first(struct queue *queue)
{
    struct completion *first = STAILQ_FIRST(&queue->completions);

    STAILQ_REMOVE_HEAD(&queue->completions, link);
    free(first);
}

static ssize_t queue_readfrom(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources)
{
    struct queue *queue = (struct queue *)fid;
    const struct completion *next;
    size_t taken = 0;

    pthread_mutex_lock(&queue->domain->lock);
    wire_progress(queue->domain);
    for (; (next = STAILQ_FIRST(&queue->completions)) && !next->error && taken < count; taken++) {
        memcpy((char *)entries + taken * queue->entry_size, &next->entry, queue->entry_size);
        if (sources)
            sources[taken] = next->source;
        drop_first(queue);
    }
    const ssize_t nothing = !next ? -FI_EAGAIN : next->error ? -FI_EAVAIL : 0;
    pthread_mutex_unlock(&queue->domain->lock);
    return taken ? (ssize_t)taken : nothing;
}

static ssize_t queue_read(struct fid_cq *fid, void *entries, size_t count)
{
    return queue_readfrom(fid, entries, count, NULL);
}

static ssize_t queue_readerr(struct fid_cq *fid, struct fi_cq_err_entry *error, uint64_t flags)
{
    struct queue *queue = (struct queue *)fid;

    pthread_mutex_lock(&queue->domain->lock);
    const struct completion *next = STAILQ_FIRST(&queue->completions);
    const bool found = next && next->error;
    if (found) {
        memcpy(error, &next->entry, sizeof next->entry);
        error->olen = next->overflow;
        error->err = error->prov_errno = next->error;
        error->err_data_size = 0;
        drop_first(queue);
    }
    pthread_mutex_unlock(&queue->domain->lock);
    return found ? 1 : -FI_EAGAIN;
}

static bool tcp_may_sleep(const struct endpoint *endpoint)
{
    struct fid *fid = &endpoint->base_queue->fid;

    /* In 1.17 fi_trywait does nothing, and only a blocking read makes the descriptor quiet. */
    if (fi_version() < FI_VERSION(1, 18) &&
        poll(&(struct pollfd){endpoint->base_fd, POLLIN, 0}, 1, 0))
        return fi_cq_sread(endpoint->base_queue, NULL, 0, NULL, 1) == -FI_EAGAIN &&
               !poll(&(struct pollfd){endpoint->base_fd, POLLIN, 0}, 1, 0);
    return fi_trywait(endpoint->domain->base_fabric, &fid, 1) == 0;
}

static bool may_sleep(struct queue *queue)
{
    const struct endpoint *endpoint;
    eventfd_t count;

    pthread_mutex_lock(&queue->domain->lock);
    wire_progress(queue->domain);
    bool idle = STAILQ_EMPTY(&queue->completions) && !queue->signalled;
    if (idle)
        eventfd_read(queue->ready_fd, &count);
    LIST_FOREACH (endpoint, &queue->domain->endpoints, link)
        idle = idle && MAY_LEAK(tcp_may_sleep(endpoint));
    pthread_mutex_unlock(&queue->domain->lock);
    return idle;
}

int queue_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
    for (int i = 0; i < count; i++) {
        struct queue *queue = (struct queue *)fids[i];
        if (fids[i]->fclass != FI_CLASS_CQ || queue->poll_fd < 0)
            return -FI_EINVAL;
        if (atomic_exchange(&queue->signalled, false) || !may_sleep(queue))
            return -FI_EAGAIN;
    }
    return 0;
}

static ssize_t queue_sreadfrom(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources,
                               const void *condition, int timeout_ms)
{
    struct queue *queue = (struct queue *)fid;
    const uint64_t deadline = timeout_ms < 0 ? CLOCK_NEVER : clock_deadline(timeout_ms * NS_PER_MS);

    if (queue->poll_fd < 0)
        return broken_rule(&queue->domain->settings, FI_ENOSYS, "fi_cq_sread with FI_WAIT_NONE");
    for (;;) {
        const ssize_t taken = queue_readfrom(fid, entries, count, sources);
        const uint64_t now = clock_now_ns();
        if (taken != -FI_EAGAIN || now >= deadline || atomic_exchange(&queue->signalled, false))
            return taken;
        const struct timespec rest = clock_timespec(MIN(deadline - now, NS_PER_S));
        if (may_sleep(queue))
            ppoll(&(struct pollfd){queue->poll_fd, POLLIN, 0}, 1, &rest, NULL);
    }
}

static ssize_t queue_sread(struct fid_cq *fid, void *entries, size_t count, const void *condition,
                           int timeout_ms)
{
    return queue_sreadfrom(fid, entries, count, NULL, condition, timeout_ms);
}

static int queue_signal(struct fid_cq *fid)
{
    struct queue *queue = (struct queue *)fid;

    pthread_mutex_lock(&queue->domain->lock);
    queue->signalled = true;
    const int status = eventfd_write(queue->ready_fd, 1);
    pthread_mutex_unlock(&queue->domain->lock);
    return status == 0 ? 0 : -FI_ENOSYS;
}

static const char *queue_strerror(struct fid_cq *fid, int error, const void *data, char *text,
                                  size_t size)
{
    if (text && size > 0)
        snprintf(text, size, "%s", fi_strerror(error));
    return fi_strerror(error);
}

static int queue_control(struct fid *fid, int command, void *argument)
{
    const struct queue *queue = (struct queue *)fid;

    if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
        return -FI_ENOSYS;
    if (queue->poll_fd < 0)
        return -FI_ENODATA;
    *(int *)argument = command == FI_GETWAIT ? queue->poll_fd : FI_WAIT_FD;
    return 0;
}

static int queue_close(struct fid *fid)
{
    struct queue *queue = (struct queue *)fid;

    if (queue->users > 0)
        return broken_rule(&queue->domain->settings, FI_EBUSY, "a queue is closed while bound");
    while (!STAILQ_EMPTY(&queue->completions))
        drop_first(queue);
    if (queue->poll_fd >= 0) {
        close(queue->poll_fd);
        close(queue->ready_fd);
    }
    free(queue);
    return 0;
}

static struct fi_ops queue_fid_ops = {
    sizeof queue_fid_ops, queue_close,   NOT_SUPPORTED, queue_control,
    NOT_SUPPORTED,        NOT_SUPPORTED, NOT_SUPPORTED,
};

static struct fi_ops_cq queue_ops = {
    sizeof queue_ops, queue_read,      queue_readfrom, queue_readerr,
    queue_sread,      queue_sreadfrom, queue_signal,   queue_strerror,
};

int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **out, void *context)
{
    static const size_t sizes[] = {sizeof(struct fi_cq_entry), sizeof(struct fi_cq_entry),
                                   sizeof(struct fi_cq_msg_entry), sizeof(struct fi_cq_data_entry),
                                   sizeof(struct fi_cq_tagged_entry)};
    struct domain *domain = (struct domain *)fid;
    const bool waits = attr->wait_obj == FI_WAIT_FD || attr->wait_obj == FI_WAIT_UNSPEC;

    if (attr->format >= COUNT_OF(sizes) ||
        (attr->wait_obj != FI_WAIT_NONE && !(waits && domain->settings.waits && !domain->uses_shm)))
        return -FI_ENOSYS;

    struct queue *queue = malloc(sizeof *queue);
    *queue = (struct queue){
        .fid = {{FI_CLASS_CQ, context, &queue_fid_ops}, &queue_ops},
        .domain = domain,
        .entry_size = sizes[attr->format],
        .poll_fd = waits ? epoll_create1(EPOLL_CLOEXEC) : -1,
        .ready_fd = waits ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1,
        .completions = STAILQ_HEAD_INITIALIZER(queue->completions),
    };
    if (waits)
        epoll_ctl(queue->poll_fd, EPOLL_CTL_ADD, queue->ready_fd,
                  &(struct epoll_event){.events = EPOLLIN});
    *out = &queue->fid;
    return 0;
}
