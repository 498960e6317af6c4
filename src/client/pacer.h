/*
 * Decides when a player commits. Media is normally committed at the time of its index. After a
 * delay, the player catches up at no more than twice the normal speed.
 */
#pragma once

#include <stdint.h>

#include "base/clock.h"

/*
 * Players start on a multiple of this time, or at the frame nearest to it. A follower of a flow
 * that does not record where its samples begin uses that to tell silence from an unwritten ring.
 */
#define PACER_GRID_NS (200 * NS_PER_MS)

/* A pacer starts as all zeros. All times are TAI. */
struct pacer {
    uint64_t last_due, last_release;
};

static inline uint64_t pacer_grid_at_or_after(uint64_t time)
{
    return (time + PACER_GRID_NS - 1) / PACER_GRID_NS * PACER_GRID_NS;
}

/*
 * Returns the time at which to commit media that is due at `due`. Catching up in one burst would
 * overrun the readers of a short ring, especially if they were delayed too.
 */
static inline uint64_t pacer_release_time(struct pacer *pacer, uint64_t due, uint64_t now)
{
    /* Sleeps overshoot, so commits that are due within this time of each other may go together. */
    const uint64_t slack = 2 * NS_PER_MS;
    uint64_t release = pacer->last_release + (due - pacer->last_due) / 2;

    if (release < due)
        release = due;
    if (release + slack < now)
        release = now - slack;
    *pacer = (struct pacer){.last_due = due, .last_release = release};
    return release;
}
