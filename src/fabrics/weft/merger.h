/*
 * Makes one stream of what several paths bring from one source, as an SMPTE ST 2022-7 receiver
 * does. It does no I/O and reads no clock.
 *
 * Each path's media is copied into the ring as it comes, and the ring keeps the first good copy.
 * The merger then reports arrivals in the order of their indices, so that a commit never takes the
 * head past a hole that a slower path can still fill. It gives up on a hole once every active path
 * has passed it, or once the quickest is half a ring beyond it.
 */
#pragma once

#include "fabrics/inbox.h"
#include "fabrics/weft/selector.h"

/* Start it zeroed, but for its first three members. */
struct merger {
    struct weft_ring *ring;
    const struct selector *selector;
    weft_link_status *status; /* of the merged stream */

    uint64_t epoch;
    uint64_t next;     /* the first grain or sample that has not been reported or given up */
    uint64_t end;      /* just past the newest that has landed */
    uint16_t reported; /* slices of `next` */
};

/*
 * Whether to land the grains or samples [first, end) of an epoch that the selector admits. If the
 * source has stepped back, this rewinds the ring first.
 */
bool merger_admit(struct merger *merger, uint64_t epoch, uint64_t first, uint64_t end);

/* Where a path that becomes active should carry on from, as inbox_front() gives it. */
uint64_t merger_front(const struct merger *merger);

/* Returns false if nothing more can be reported yet. */
bool merger_next(struct merger *merger, struct arrival *arrival);
