/* The ring of an audio flow. Statuses are those of the calls in mxl/flow.h. */
#pragma once

#include "flow/wait.h"

/* The samples [index - count, index). */
struct sample_range {
    uint64_t index;
    size_t count;
};

/* Takes a struct sample_range. */
wait_look samples_look;

/* See struct storage_ops. */
mxlStatus samples_view(const struct weft_ring *ring, struct weft_ring_position position,
                       uint64_t index, size_t count, weft_flow_view *view);

/* How far back from the head readers reach. The other half of the ring is the writer's. */
static inline size_t samples_reach(const struct weft_ring *ring)
{
    return ring->shape.span;
}

mxlMutableWrappedMultiBufferSlice samples_window(const struct weft_ring *ring,
                                                 struct sample_range range);

/* A writer's calls. Each needs the ring's lock. */
bool samples_passed(const struct weft_ring *ring, struct sample_range range);
mxlStatus samples_open(struct weft_ring *ring, struct sample_range range,
                       mxlMutableWrappedMultiBufferSlice *window);
void samples_commit(struct weft_ring *ring, struct sample_range range);
uint64_t samples_conceal(struct weft_ring *ring, uint64_t index);
void samples_rewind(struct weft_ring *ring, uint64_t index);
