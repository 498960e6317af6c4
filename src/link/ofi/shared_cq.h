/*
 * Lets many channels share a libfabric domain and its queues, so that one more link costs little
 * more than its endpoint.
 *
 * A pool has one shared completion queue, with a domain and an event queue, for up to 64 endpoints
 * of a provider, and opens more as needed. Each endpoint has a queue of its own in memory.
 * Whichever thread reads the shared queues moves each entry to its endpoint's queue, and rings that
 * queue's doorbell, an eventfd. Only the pool waits on the shared queues, since otherwise every
 * completion would wake every channel.
 *
 * A channel that shares carries only messages. Memory that is exposed in a domain is exposed to all
 * its endpoints, and only closing the domain is sure to stop an old peer's write.
 */
#pragma once

#include "link/ofi/completions.h"
#include "link/ofi/events.h"
#include "link/ofi/memory.h"

/* The shared queues of one Fabrics instance. Thread-safe. */
struct ofi_pool;

struct ofi_pool *ofi_pool_open(void);       /* NULL with a last error */
void ofi_pool_close(struct ofi_pool *pool); /* close every endpoint's queue first; takes NULL */

/* Reads all queues. Returns the timeout for poll(2) on `*fd`, after which to call it again. */
int ofi_pool_serve(struct ofi_pool *pool, int *fd);

/*
 * Hold the lock for all the functions below, and for each libfabric call on an endpoint that
 * shares. The lock is recursive. Both functions take NULL.
 */
void ofi_pool_lock(struct ofi_pool *pool);
void ofi_pool_unlock(struct ofi_pool *pool);

struct ofi_queue {
    /* Open the endpoint with these. They last until the queue is closed. */
    struct ofi_domain *domain;
    struct fid_cq *cq;
    struct fid_eq *eq;
    /* The endpoint whose events go to this queue. The caller sets it once that is open. */
    const struct fid *endpoint;
};

/*
 * Opens a queue for the completions whose contexts lie within `contexts`. `poller` watches its
 * doorbell. Returns NULL if the provider cannot share, as when its queues have no descriptor.
 */
struct ofi_queue *ofi_queue_open(struct ofi_pool *pool, const struct ofi_provider *provider,
                                 struct link_region contexts, struct poller *poller);
void ofi_queue_close(struct ofi_queue *queue); /* close its endpoint first; takes NULL */

/* As ofi_completions_read and ofi_events_read. */
ssize_t ofi_queue_read(struct ofi_queue *queue, struct ofi_completion batch[OFI_COMPLETION_BATCH]);
bool ofi_queue_read_event(struct ofi_queue *queue, struct ofi_event *event);

/* Reads the shared queues, if that is `urgent` or nobody has read them for 50 ms. */
void ofi_queue_fetch(struct ofi_queue *queue, bool urgent);

/* Whether the queue is empty. If so, its doorbell will ring when that changes. */
bool ofi_queue_may_sleep(struct ofi_queue *queue);
