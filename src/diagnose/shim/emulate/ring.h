/* A queue of completions that grows as needed. A zeroed one is empty. */
#ifndef WEFT_DIAGNOSE_SHIM_EMULATE_RING_H
#define WEFT_DIAGNOSE_SHIM_EMULATE_RING_H

#include <stdlib.h>

#include "diagnose/shim/emulate/objects.h"

static inline struct completion *ring_at(const struct ring *ring, size_t index)
{
    return &ring->items[(ring->first + index) & (ring->capacity - 1)];
}

static inline struct completion ring_pop(struct ring *ring)
{
    const struct completion first = *ring_at(ring, 0);

    ring->first++;
    ring->count--;
    return first;
}

static inline bool ring_push(struct ring *ring, struct completion completion)
{
    if (ring->count == ring->capacity) {
        const size_t capacity = MAX(2 * ring->capacity, 64);
        struct completion *items = calloc(capacity, sizeof *items);
        if (!items)
            return false;
        for (size_t i = 0; i < ring->count; i++)
            items[i] = *ring_at(ring, i);
        free(ring->items);
        *ring = (struct ring){items, capacity, 0, ring->count};
    }
    *ring_at(ring, ring->count++) = completion;
    return true;
}

static inline void ring_free(struct ring *ring)
{
    while (ring->count > 0)
        free(ring_pop(ring).failure);
    free(ring->items);
}

#endif
