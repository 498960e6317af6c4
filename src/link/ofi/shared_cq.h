/*
 * Domains and queues that many channels share, so that a link costs little more than its endpoint.
 *
 * A hub is one domain, completion queue and event queue, with a seat for each channel. Whoever
 * reads the queues puts what they find at its seat, and rings that seat's bell. Only the pool waits
 * on the queues themselves; were each channel to, every completion would wake them all.
 *
 * A seated channel carries messages only. Memory that is exposed in a domain is exposed to all its
 * endpoints, and nothing but closing the domain is sure to stop an old peer's write.
 */
#ifndef WEFT_LINK_OFI_SHARED_CQ_H
#define WEFT_LINK_OFI_SHARED_CQ_H

#include "link/ofi/completions.h"
#include "link/ofi/events.h"
#include "link/ofi/memory.h"

/* The hubs of one program, or of one part of it. Thread-safe. */
struct ofi_pool;

struct ofi_pool *ofi_pool_open(void);       /* NULL with a last error */
void ofi_pool_close(struct ofi_pool *pool); /* once every seat is left; takes NULL */

/* Reads all queues. Returns the timeout for poll(2) on `*fd`, after which to call it again. */
int ofi_pool_serve(struct ofi_pool *pool, int *fd);

/* Hold the lock for all that follows, and for each call on a seated endpoint. It nests, and takes
 * NULL. */
void ofi_pool_lock(struct ofi_pool *pool);
void ofi_pool_unlock(struct ofi_pool *pool);

struct ofi_queue {
    /* What to open the endpoint with. They last as long as the seat. */
    struct ofi_domain *domain;
    struct fid_cq *cq;
    struct fid_eq *eq;
    /* Whose events it gets. The caller sets this once the endpoint is open. */
    const struct fid *endpoint;
};

/*
 * A seat for the completions whose contexts lie in `contexts`, with a bell that `poller` watches.
 * NULL if the provider cannot be shared, as when its queues have nothing to wait on.
 */
struct ofi_queue *ofi_queue_open(struct ofi_pool *pool, const struct ofi_provider *provider,
                                 struct link_region contexts, struct poller *poller);
void ofi_queue_close(struct ofi_queue *queue); /* once its endpoint is closed; takes NULL */

/* As ofi_completions_read and ofi_events_read. */
ssize_t ofi_queue_read(struct ofi_queue *queue, struct ofi_completion batch[OFI_COMPLETION_BATCH]);
bool ofi_queue_read_event(struct ofi_queue *queue, struct ofi_event *event);

/* Reads the hub's queues, if that is `urgent` or the pool has not for a while. */
void ofi_queue_fetch(struct ofi_queue *queue, bool urgent);

/* Whether nothing waits at the seat, and its bell will ring when that changes. */
bool ofi_queue_may_sleep(struct ofi_queue *queue);

#endif
