/*
 * A flow's epochs. An epoch is one unbroken run of one writer's indices, and is named by a random
 * number. It begins where the media does: a writer that has a flow to itself starts one, and starts
 * another if its index steps back. A mirror takes the epoch that comes with its media, so the same
 * grain has the same key on every host, and grains of two sources never have.
 */
#pragma once

#include "flow/mapped.h"

/* Makes an epoch of a random number or a hash. */
static inline uint64_t epoch_from_bits(uint64_t bits)
{
    return bits % WEFT_EPOCH_MAX + 1;
}

static inline bool epoch_is_valid(uint64_t epoch)
{
    return epoch != 0 && epoch <= WEFT_EPOCH_MAX;
}

/* Gives a writer its epoch: a new one if it is alone, or else the one that the flow is in. */
void epoch_join(struct weft_ring *ring, bool is_sole);

/* Notes in the flow's header that media of `epoch` is coming. Needs the ring's lock. */
static inline void epoch_enter(struct weft_ring *ring, uint64_t epoch)
{
    if (SHARED_LOAD(ring->data->weft.epoch) != epoch)
        SHARED_STORE(ring->data->weft.epoch, epoch);
}

/* Empties the ring and takes its head back to just before `key.index`. Needs the ring's lock. */
void epoch_rewind(struct weft_ring *ring, struct weft_slot_key key);
