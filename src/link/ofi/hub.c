/* Seats channels at hubs, and hands each what the hub's queues hold for it. */
#include "link/ofi/hub.h"

#include <pthread.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"

/* A channel has at most a window of operations out, so that the queue can hold them all. */
enum {
    SEATS = 64
};

/* A channel whose peer pings it must not look dead because the pool's thread is kept waiting. */
#define OVERDUE (50 * NS_PER_MS)

struct seat {
    struct ofi_seat shown;
    struct hub *hub;
    struct poller *poller;
    int bell;
    bool rung;

    struct ofi_completion inbox[CHANNEL_WINDOW_MAX];
    uint32_t count;
    bool connected, ended; /* events that have not been read */
    struct ofi_event ending;
};

struct place {
    struct link_region contexts;
    struct seat *seat;
};

struct hub {
    LIST_ENTRY(hub) siblings;
    struct ofi_pool *pool;
    struct ofi_domain *domain;
    struct fid_cq *cq;
    int cq_fd;
    struct ofi_events events; /* of connected endpoints */
    ssize_t failure;          /* of the completion queue, or 0 */
    uint64_t fetched_at;
    struct place places[SEATS];
    uint32_t count;
};

struct ofi_pool {
    pthread_mutex_t lock;
    struct poller poller;
    /* Its own, since reading any event queue of a tcp fabric moves all of that fabric's domains. */
    struct ofi_providers providers;
    LIST_HEAD(, hub) hubs;
};

static struct seat *seat_of(struct ofi_seat *shown)
{
    return CONTAINER_OF(shown, struct seat, shown);
}

/* ---- Handing out. `awake` is the seat of whoever is reading, or NULL. ---- */

static void ring(struct seat *seat, const struct seat *awake)
{
    if (seat == awake || seat->rung)
        return;
    eventfd_write(seat->bell, 1);
    seat->rung = true;
}

/* One that has no context is for a stranger's write, and is nobody's. */
static void hand_out(struct hub *hub, const struct ofi_completion *completion,
                     const struct seat *awake)
{
    for (uint32_t i = 0; i < hub->count; i++) {
        const struct link_region *contexts = &hub->places[i].contexts;
        struct seat *seat = hub->places[i].seat;

        if ((uintptr_t)completion->context - (uintptr_t)contexts->base < contexts->size &&
            seat->count < COUNT_OF(seat->inbox)) {
            seat->inbox[seat->count++] = *completion;
            ring(seat, awake);
            return;
        }
    }
}

static void fetch_completions(struct hub *hub, const struct seat *awake)
{
    struct ofi_completion batch[OFI_COMPLETION_BATCH];
    ssize_t count = 0;

    while (!hub->failure && (count = ofi_completions_read(hub->cq, batch)) > 0)
        for (ssize_t i = 0; i < count; i++)
            hand_out(hub, &batch[i], awake);
    if (count == 0)
        return;

    hub->failure = count;
    poller_forget(&hub->pool->poller, hub->cq_fd);
    for (uint32_t i = 0; i < hub->count; i++)
        ring(hub->places[i].seat, awake);
}

static void fetch_events(struct hub *hub, const struct seat *awake)
{
    struct ofi_event event;

    while (hub->events.eq && ofi_events_read(&hub->events, &event)) {
        for (uint32_t i = 0; i < hub->count; i++) {
            struct seat *seat = hub->places[i].seat;
            if (seat->shown.endpoint != event.about || seat->ended)
                continue;
            seat->connected |= event.type == FI_CONNECTED && !event.error;
            seat->ended = event.type == FI_SHUTDOWN || event.error;
            seat->ending = event;
            ring(seat, awake);
        }
    }
}

/* In this order, so that a seat that learns of a shutdown has all that came before it. */
static void fetch_all(struct hub *hub, const struct seat *awake)
{
    fetch_events(hub, awake);
    fetch_completions(hub, awake);
    hub->fetched_at = clock_now_ns();
}

/* ---- Hubs ---- */

static void close_hub(struct hub *hub)
{
    LIST_REMOVE(hub, siblings);
    poller_forget(&hub->pool->poller, hub->cq_fd);
    OFI_CLOSE(hub->cq);
    ofi_domain_release(hub->domain);
    ofi_events_close(&hub->events);
    free(hub);
}

/* Some providers' descriptors tell nothing until this has been asked. */
static bool hub_may_sleep(struct hub *hub)
{
    const struct ofi_provider *provider = hub->domain->provider;
    const struct ofi_events *events = &hub->events;

    return (hub->failure || ofi_may_sleep(provider, &hub->cq->fid, hub->cq_fd)) &&
           (!events->eq || ofi_may_sleep(provider, &events->eq->fid, events->fd));
}

static bool open_queues(struct hub *hub, struct ofi_provider *provider)
{
    struct poller *poller = &hub->pool->poller;

    hub->domain = ofi_domain_open(provider, NULL);
    if (hub->domain)
        hub->cq = ofi_completions_open(hub->domain, (size_t)SEATS * CHANNEL_WINDOW_MAX);
    if (!hub->cq || (provider->connected && !ofi_events_open(&hub->events, provider, poller)))
        return false;
    hub->cq_fd = ofi_watch(poller, &hub->cq->fid);
    if (hub->cq_fd < 0 || (provider->connected && hub->events.fd < 0))
        return FAIL(false, "%s has no descriptor to wait on", provider->name);
    hub_may_sleep(hub);
    return true;
}

static struct hub *find_hub(struct ofi_pool *pool, const struct ofi_provider *like)
{
    struct ofi_provider *provider = ofi_providers_get(&pool->providers, like->name, like->node);
    struct hub *hub;

    if (!provider)
        return NULL;
    LIST_FOREACH (hub, &pool->hubs, siblings)
        if (hub->domain->provider == provider && hub->count < SEATS && !hub->failure)
            return hub;

    hub = calloc(1, sizeof *hub);
    if (!hub)
        return FAIL(NULL, "out of memory");
    hub->pool = pool;
    hub->cq_fd = -1;
    LIST_INSERT_HEAD(&pool->hubs, hub, siblings);
    if (open_queues(hub, provider))
        return hub;
    close_hub(hub);
    return NULL;
}

/* ---- Seats ---- */

static void free_seat(struct seat *seat)
{
    poller_forget(seat->poller, seat->bell);
    if (seat->bell >= 0)
        close(seat->bell);
    free(seat);
}

struct ofi_seat *ofi_seat_take(struct ofi_pool *pool, const struct ofi_provider *provider,
                               struct link_region contexts, struct poller *poller)
{
    /* ofi_rxm leaves a closed endpoint in its queue's wait set, and fi_trywait then calls it. */
    struct seat *seat = provider->is_shm || provider->layered ? NULL : calloc(1, sizeof *seat);
    if (!seat)
        return NULL;

    seat->poller = poller;
    seat->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (poller_watch(poller, seat->bell, EPOLLIN))
        seat->hub = find_hub(pool, provider);
    if (!seat->hub) {
        weft_log(WEFT_LOG_DEBUG, "a link takes queues of its own: %s", weft_last_error());
        free_seat(seat);
        return NULL;
    }

    struct hub *hub = seat->hub;
    hub->places[hub->count++] = (struct place){contexts, seat};
    seat->shown = (struct ofi_seat){.domain = hub->domain, .cq = hub->cq, .eq = hub->events.eq};
    return &seat->shown;
}

void ofi_seat_leave(struct ofi_seat *shown)
{
    if (!shown)
        return;

    /* What the queues still hold for it must not reach one that comes to have the same address. */
    struct seat *seat = seat_of(shown);
    struct hub *hub = seat->hub;
    fetch_all(hub, seat);
    for (uint32_t i = 0; i < hub->count; i++)
        if (hub->places[i].seat == seat)
            hub->places[i] = hub->places[--hub->count];
    free_seat(seat);
    if (hub->count == 0)
        close_hub(hub);
}

void ofi_seat_fetch(struct ofi_seat *shown, bool urgent)
{
    struct seat *seat = seat_of(shown);

    if (clock_now_ns() - seat->hub->fetched_at > OVERDUE)
        fetch_all(seat->hub, seat);
    else if (urgent)
        fetch_completions(seat->hub, seat);
}

ssize_t ofi_seat_read(struct ofi_seat *shown, struct ofi_completion batch[OFI_COMPLETION_BATCH])
{
    struct seat *seat = seat_of(shown);
    const uint32_t count = MIN(seat->count, OFI_COMPLETION_BATCH);

    memcpy(batch, seat->inbox, count * sizeof *batch);
    seat->count -= count;
    memmove(seat->inbox, seat->inbox + count, seat->count * sizeof *batch);
    return count > 0 ? (ssize_t)count : seat->hub->failure;
}

bool ofi_seat_read_event(struct ofi_seat *shown, struct ofi_event *event)
{
    struct seat *seat = seat_of(shown);
    const bool has_one = seat->connected || seat->ended;

    *event = seat->connected ? (struct ofi_event){.type = FI_CONNECTED} : seat->ending;
    seat->ended &= seat->connected;
    seat->connected = false;
    return has_one;
}

bool ofi_seat_may_sleep(struct ofi_seat *shown)
{
    struct seat *seat = seat_of(shown);

    if (seat->rung)
        eventfd_read(seat->bell, &(eventfd_t){0});
    seat->rung = false;
    return seat->count == 0 && !seat->connected && !seat->ended && !seat->hub->failure;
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
    struct hub *hub;

    ofi_pool_lock(pool);
    LIST_FOREACH (hub, &pool->hubs, siblings) {
        fetch_all(hub, NULL);
        may_sleep &= hub_may_sleep(hub);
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
