/* A first-in, first-out list of completions that grows as needed. A zeroed one is empty. */
#pragma once

#include <stdlib.h>

#include "diagnose/shim/emulate/objects.h"

static inline struct shim_completion *fifo_at(const struct completion_fifo *fifo, size_t index)
{
    return &fifo->items[(fifo->first + index) & (fifo->capacity - 1)];
}

static inline struct shim_completion fifo_pop(struct completion_fifo *fifo)
{
    const struct shim_completion first = *fifo_at(fifo, 0);

    fifo->first++;
    fifo->count--;
    return first;
}

static inline bool fifo_push(struct completion_fifo *fifo, struct shim_completion completion)
{
    if (fifo->count == fifo->capacity) {
        const size_t capacity = MAX(2 * fifo->capacity, 64);
        struct shim_completion *items = calloc(capacity, sizeof *items);
        if (!items)
            return false;
        for (size_t i = 0; i < fifo->count; i++)
            items[i] = *fifo_at(fifo, i);
        free(fifo->items);
        *fifo = (struct completion_fifo){items, capacity, 0, fifo->count};
    }
    *fifo_at(fifo, fifo->count++) = completion;
    return true;
}

static inline void fifo_free(struct completion_fifo *fifo)
{
    while (fifo->count > 0)
        free(fifo_pop(fifo).failure);
    free(fifo->items);
}
