/* The flow that a target fills, as both protocols need it. */
#pragma once

#include <sys/queue.h>
#include <weft/fabrics.h>

#include "fabrics/geometry.h"

/* What a read returns. */
struct arrival {
    uint64_t index;
    uint32_t count; /* samples */
};

/* The receiving flow, and how far it has got. */
struct inbox {
    LIST_ENTRY(inbox) reserved;
    struct weft_ring *ring;
    const struct weft_ring_shape *shape;
    weft_link_status *status;
    bool has_newest;
    uint64_t newest; /* grain, or just past the newest sample */
};

void inbox_init(struct inbox *inbox, struct weft_ring *ring, weft_link_status *status);

/*
 * Of the targets of one writer, only one at a time may have a link: each would grant the slots that
 * the other shows. Fails, with a last error, if another has. Thread-safe.
 */
bool inbox_reserve(struct inbox *inbox);
void inbox_unreserve(struct inbox *inbox);

/* How many slots past the newest grain are withdrawn from readers, ready to be written. */
uint32_t inbox_slots_ahead(const struct inbox *inbox);

/* The newest that the flow has, committed or not, from this target or from before it. */
uint64_t inbox_front(const struct inbox *inbox);

void inbox_start_run(struct inbox *inbox, uint64_t index);

/* Notes that something of a grain has come. Those skipped to get there count as lost. */
void inbox_reach_grain(struct inbox *inbox, uint64_t index);

/*
 * Puts the samples [end - count, end) in the ring; a NULL `block` is silence, and replaces nothing.
 * Returns false, and counts them lost, if they are too old for it.
 */
bool inbox_land_samples(struct inbox *inbox, uint64_t end, uint32_t count, const uint8_t *block);

/* How many of those samples, from the end, the flow's writer can open. */
uint32_t inbox_openable(const struct inbox *inbox, uint64_t end, uint32_t count);

void inbox_count_arrival(struct inbox *inbox, uint64_t index);
