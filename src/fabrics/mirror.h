/* The flow that a target fills, as both protocols need it. */
#ifndef WEFT_FABRICS_MIRROR_H
#define WEFT_FABRICS_MIRROR_H

#include <sys/queue.h>
#include <weft/fabrics.h>

#include "fabrics/geometry.h"

/* What a read returns. */
struct arrival {
    uint64_t index;
    uint32_t count; /* samples */
};

/* The receiving flow, and how far it has got. */
struct mirror {
    LIST_ENTRY(mirror) reserved;
    struct weft_ring *ring;
    const struct weft_ring_shape *shape;
    weft_link_status *status;
    bool has_newest;
    uint64_t newest; /* grain, or just past the newest sample */
};

void mirror_init(struct mirror *mirror, struct weft_ring *ring, weft_link_status *status);

/*
 * Of the targets of one writer, only one at a time may have a link: each would grant the slots that
 * the other shows. Fails, with a last error, if another has. Thread-safe.
 */
bool mirror_reserve(struct mirror *mirror);
void mirror_unreserve(struct mirror *mirror);

/* How many slots past the newest grain are withdrawn from readers, ready to be written. */
uint32_t mirror_slots_ahead(const struct mirror *mirror);

/* The newest that the flow has, committed or not, from this target or from before it. */
uint64_t mirror_front(const struct mirror *mirror);

void mirror_start_run(struct mirror *mirror, uint64_t index);

/* Notes that something of a grain has come. Those skipped to get there count as lost. */
void mirror_reach_grain(struct mirror *mirror, uint64_t index);

/*
 * Puts the samples [end - count, end) in the ring; a NULL `block` is silence, and replaces nothing.
 * Returns false, and counts them lost, if they are too old for it.
 */
bool mirror_land_samples(struct mirror *mirror, uint64_t end, uint32_t count, const uint8_t *block);

/* How many of those samples, from the end, the flow's writer can open. */
uint32_t mirror_openable(const struct mirror *mirror, uint64_t end, uint32_t count);

void mirror_count_arrival(struct mirror *mirror, uint64_t index);

#endif
