/* When to commit: at the media's own time, and after a hold-up at no more than twice its speed. */
#ifndef WEFT_CLIENT_PACER_H
#define WEFT_CLIENT_PACER_H

#include <stdint.h>

#include "base/clock.h"

/*
 * Players start on a multiple of this. An audio ring does not say where its samples begin, so this
 * is how a follower tells a clip's opening silence from the silence of a new ring.
 */
#define PACER_GRID_NS (200 * NS_PER_MS)

/* Starts zeroed. All times are TAI. */
struct pacer {
    uint64_t last_due, last_release;
};

static inline uint64_t pacer_grid_at_or_after(uint64_t time)
{
    return (time + PACER_GRID_NS - 1) / PACER_GRID_NS * PACER_GRID_NS;
}

/*
 * Returns when to commit media that is `due`. A burst at full speed would lap the readers of a
 * short ring, and the more so when they were held up too.
 */
static inline uint64_t pacer_release_time(struct pacer *pacer, uint64_t due, uint64_t now)
{
    /* Sleeps overshoot, so commits that are closer together than this may go in a bunch. */
    const uint64_t slack = 2 * NS_PER_MS;
    uint64_t release = pacer->last_release + (due - pacer->last_due) / 2;

    if (release < due)
        release = due;
    if (release + slack < now)
        release = now - slack;
    *pacer = (struct pacer){.last_due = due, .last_release = release};
    return release;
}

#endif
