/* Opens shared completion queues, and sorts their entries into the queues of their endpoints. */
#include "link/ofi/shared_cq.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"

/*
 * Endpoints for each shared queue. Each has at most a window in flight, so the queue cannot fill.
 */
enum {
    QUEUES_MAX = 64
};

/*
 * After this long a channel reads the shared queues itself, so that its peer does not take it for
 * dead just because the pool's thread is held up.
 */
#define OVERDUE (50 * NS_PER_MS)

struct endpoint_queue {
    struct ofi_queue handle;
    struct shared_cq *shared;
    struct poller *poller;
    int doorbell;
    bool rung;

    struct ofi_completion inbox[CHANNEL_WINDOW_MAX];
    uint32_t count;
    bool connected, ended; /* events that have not been read */
    struct ofi_event ending;
};

struct queue_range {
    struct link_region contexts;
    struct endpoint_queue *queue;
};

struct shared_cq {
    LIST_ENTRY(shared_cq) siblings;
    struct ofi_pool *pool;
    struct ofi_domain *domain;
    struct fid_cq *cq;
    int cq_fd;
    struct ofi_events events; /* of connected endpoints */
    ssize_t failure;          /* of the completion queue, or 0 */
    uint64_t fetched_at;
    struct queue_range ranges[QUEUES_MAX];
    uint32_t count;
};

struct ofi_pool {
    pthread_mutex_t lock;
    struct poller poller;
    /*
     * The pool opens its own fabrics, since reading an event queue of tcp drives the whole fabric.
     */
    struct ofi_providers providers;
    LIST_HEAD(, shared_cq) cqs;
};

static struct endpoint_queue *queue_of(struct ofi_queue *handle)
{
    return CONTAINER_OF(handle, struct endpoint_queue, handle);
}

/* ---- Dispatching. `awake` is the queue of the channel that is reading, or NULL. ---- */

static void ring(struct endpoint_queue *queue, const struct endpoint_queue *awake)
{
    if (queue == awake || queue->rung)
        return;
    eventfd_write(queue->doorbell, 1);
    queue->rung = true;
}

/* A completion with no context is for a write that no link asked for, and is dropped. */
static void dispatch(struct shared_cq *shared, const struct ofi_completion *completion,
                     const struct endpoint_queue *awake)
{
    for (uint32_t i = 0; i < shared->count; i++) {
        const struct link_region *contexts = &shared->ranges[i].contexts;
        struct endpoint_queue *queue = shared->ranges[i].queue;

        if ((uintptr_t)completion->context - (uintptr_t)contexts->base < contexts->size &&
            queue->count < COUNT_OF(queue->inbox)) {
            queue->inbox[queue->count++] = *completion;
            ring(queue, awake);
            return;
        }
    }
}

static void fetch_completions(struct shared_cq *shared, const struct endpoint_queue *awake)
{
    struct ofi_completion batch[OFI_COMPLETION_BATCH];
    ssize_t count = 0;

    while (!shared->failure && (count = ofi_completions_read(shared->cq, batch)) > 0)
        for (ssize_t i = 0; i < count; i++)
            dispatch(shared, &batch[i], awake);
    if (count == 0)
        return;

    shared->failure = count;
    poller_forget(&shared->pool->poller, shared->cq_fd);
    for (uint32_t i = 0; i < shared->count; i++)
        ring(shared->ranges[i].queue, awake);
}

static void fetch_events(struct shared_cq *shared, const struct endpoint_queue *awake)
{
    struct ofi_event event;

    while (shared->events.eq && ofi_events_read(&shared->events, &event)) {
        for (uint32_t i = 0; i < shared->count; i++) {
            struct endpoint_queue *queue = shared->ranges[i].queue;
            if (queue->handle.endpoint != event.about || queue->ended)
                continue;
            queue->connected |= event.type == FI_CONNECTED && !event.error;
            queue->ended = event.type == FI_SHUTDOWN || event.error;
            queue->ending = event;
            ring(queue, awake);
        }
    }
}

/* Events are read first, so that a queue that gets a shutdown has every completion before it. */
static void fetch_all(struct shared_cq *shared, const struct endpoint_queue *awake)
{
    fetch_events(shared, awake);
    fetch_completions(shared, awake);
    shared->fetched_at = clock_now_ns();
}

/* ---- Shared queues ---- */

static void close_shared(struct shared_cq *shared)
{
    LIST_REMOVE(shared, siblings);
    poller_forget(&shared->pool->poller, shared->cq_fd);
    OFI_CLOSE(shared->cq);
    ofi_domain_release(shared->domain);
    ofi_events_close(&shared->events);
    free(shared);
}

/* On some providers a descriptor signals nothing until fi_trywait has been called. */
static bool shared_may_sleep(struct shared_cq *shared)
{
    const struct ofi_provider *provider = shared->domain->provider;
    const struct ofi_events *events = &shared->events;

    return (shared->failure || ofi_may_sleep(provider, &shared->cq->fid, shared->cq_fd)) &&
           (!events->eq || ofi_may_sleep(provider, &events->eq->fid, events->fd));
}

static bool open_queues(struct shared_cq *shared, struct ofi_provider *provider)
{
    struct poller *poller = &shared->pool->poller;

    shared->domain = ofi_domain_open(provider, NULL);
    if (shared->domain)
        shared->cq = ofi_completions_open(
            shared->domain, QUEUES_MAX * (CHANNEL_WINDOW_MAX + provider->quirks->queue_size));
    if (!shared->cq || (provider->connected && !ofi_events_open(&shared->events, provider, poller)))
        return false;
    shared->cq_fd = ofi_watch(poller, &shared->cq->fid);
    if (shared->cq_fd < 0 || (provider->connected && shared->events.fd < 0))
        return FAIL(false, "%s has no descriptor to wait on", provider->name);
    shared_may_sleep(shared);
    return true;
}

static struct shared_cq *find_shared(struct ofi_pool *pool, const struct ofi_provider *like)
{
    struct ofi_provider *provider = ofi_providers_get(&pool->providers, like->name, like->node);
    struct shared_cq *shared;

    if (!provider)
        return NULL;
    LIST_FOREACH (shared, &pool->cqs, siblings)
        if (shared->domain->provider == provider && shared->count < QUEUES_MAX && !shared->failure)
            return shared;

    shared = calloc(1, sizeof *shared);
    if (!shared)
        return FAIL(NULL, "out of memory");
    shared->pool = pool;
    shared->cq_fd = -1;
    LIST_INSERT_HEAD(&pool->cqs, shared, siblings);
    if (open_queues(shared, provider))
        return shared;
    close_shared(shared);
    return NULL;
}

/* ---- The endpoints' queues ---- */

static void free_queue(struct endpoint_queue *queue)
{
    poller_forget(queue->poller, queue->doorbell);
    if (queue->doorbell >= 0)
        close(queue->doorbell);
    free(queue);
}

struct ofi_queue *ofi_queue_open(struct ofi_pool *pool, const struct ofi_provider *provider,
                                 struct link_region contexts, struct poller *poller)
{
    /* ofi_rxm leaves a closed endpoint in its queue's wait set, and fi_trywait then calls it. */
    struct endpoint_queue *queue =
        provider->is_shm || provider->layered || provider->quirks->domain_per_link
            ? NULL
            : calloc(1, sizeof *queue);
    if (!queue)
        return NULL;

    queue->poller = poller;
    queue->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (poller_watch(poller, queue->doorbell, EPOLLIN))
        queue->shared = find_shared(pool, provider);
    if (!queue->shared) {
        weft_log(WEFT_LOG_DEBUG, "a link takes queues of its own: %s", weft_last_error());
        free_queue(queue);
        return NULL;
    }

    struct shared_cq *shared = queue->shared;
    shared->ranges[shared->count++] = (struct queue_range){contexts, queue};
    queue->handle =
        (struct ofi_queue){.domain = shared->domain, .cq = shared->cq, .eq = shared->events.eq};
    return &queue->handle;
}

void ofi_queue_close(struct ofi_queue *handle)
{
    if (!handle)
        return;

    /*
     * Drain the shared queues, or an old completion could reach a new endpoint at the same address.
     */
    struct endpoint_queue *queue = queue_of(handle);
    struct shared_cq *shared = queue->shared;
    fetch_all(shared, queue);
    for (uint32_t i = 0; i < shared->count; i++)
        if (shared->ranges[i].queue == queue)
            shared->ranges[i] = shared->ranges[--shared->count];
    free_queue(queue);
    if (shared->count == 0)
        close_shared(shared);
}

void ofi_queue_fetch(struct ofi_queue *handle, bool urgent)
{
    struct endpoint_queue *queue = queue_of(handle);

    if (clock_now_ns() - queue->shared->fetched_at > OVERDUE)
        fetch_all(queue->shared, queue);
    else if (urgent)
        fetch_completions(queue->shared, queue);
}

ssize_t ofi_queue_read(struct ofi_queue *handle, struct ofi_completion batch[OFI_COMPLETION_BATCH])
{
    struct endpoint_queue *queue = queue_of(handle);
    const uint32_t count = MIN(queue->count, OFI_COMPLETION_BATCH);

    memcpy(batch, queue->inbox, count * sizeof *batch);
    queue->count -= count;
    memmove(queue->inbox, queue->inbox + count, queue->count * sizeof *batch);
    return count > 0 ? (ssize_t)count : queue->shared->failure;
}

bool ofi_queue_read_event(struct ofi_queue *handle, struct ofi_event *event)
{
    struct endpoint_queue *queue = queue_of(handle);
    const bool has_one = queue->connected || queue->ended;

    *event = queue->connected ? (struct ofi_event){.type = FI_CONNECTED} : queue->ending;
    queue->ended &= queue->connected;
    queue->connected = false;
    return has_one;
}

bool ofi_queue_may_sleep(struct ofi_queue *handle)
{
    struct endpoint_queue *queue = queue_of(handle);

    if (queue->rung)
        eventfd_read(queue->doorbell, &(eventfd_t){0});
    queue->rung = false;
    return queue->count == 0 && !queue->connected && !queue->ended && !queue->shared->failure;
}

/* ---- The pool ---- */

struct ofi_pool *ofi_pool_open(void)
{
    struct ofi_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return FAIL(NULL, "out of memory");

    pool->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    if (poller_open(&pool->poller))
        return pool;
    free(pool);
    return NULL;
}

void ofi_pool_close(struct ofi_pool *pool)
{
    if (!pool)
        return;
    ofi_providers_close(&pool->providers);
    poller_close(&pool->poller);
    free(pool);
}

int ofi_pool_serve(struct ofi_pool *pool, int *fd)
{
    bool may_sleep = true;
    struct shared_cq *shared;

    ofi_pool_lock(pool);
    LIST_FOREACH (shared, &pool->cqs, siblings) {
        fetch_all(shared, NULL);
        may_sleep &= shared_may_sleep(shared);
    }
    ofi_pool_unlock(pool);
    *fd = pool->poller.fd;
    return may_sleep ? -1 : 0;
}

void ofi_pool_lock(struct ofi_pool *pool)
{
    if (pool)
        pthread_mutex_lock(&pool->lock);
}

void ofi_pool_unlock(struct ofi_pool *pool)
{
    if (pool)
        pthread_mutex_unlock(&pool->lock);
}
