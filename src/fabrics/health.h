/*
 * Whether an initiator's progress calls should wait for a target. It reads no clock of its own.
 *
 * A new target is healthy until its first attempt fails or a second has passed. A connected one is,
 * until it has had work pending and made no progress for a third of the ring's duration.
 */
#ifndef WEFT_FABRICS_HEALTH_H
#define WEFT_FABRICS_HEALTH_H

#include <stdbool.h>

#include "base/clock.h"

enum health_state {
    HEALTH_NEW,
    HEALTH_DOWN,
    HEALTH_UP,
    HEALTH_STALLED,
};

struct health {
    enum health_state state;
    uint64_t stall_timeout; /* a third of the ring's duration */
    uint64_t progress;
    uint64_t deadline; /* of a state that runs out; 0 until its time has begun */
};

static inline bool health_is_good(const struct health *health)
{
    return health->state == HEALTH_NEW || health->state == HEALTH_UP;
}

/* Whether transfers queue for it. */
static inline bool health_takes_work(const struct health *health)
{
    return health->state != HEALTH_DOWN;
}

static inline void health_set(struct health *health, enum health_state state)
{
    health->state = state;
    health->deadline = 0;
}

/* `progress` is a number that changes whenever the link gets anywhere. */
static inline void health_update(struct health *health, bool pending, uint64_t progress,
                                 uint64_t now)
{
    const bool connected = health->state == HEALTH_UP || health->state == HEALTH_STALLED;

    if (connected && (!pending || progress != health->progress))
        health_set(health, HEALTH_UP);
    health->progress = progress;

    if (health->state == HEALTH_NEW && health->deadline == 0)
        health->deadline = now + NS_PER_S;
    else if (health->state == HEALTH_UP && health->deadline == 0 && pending)
        health->deadline = now + health->stall_timeout;
    else if (health->deadline != 0 && now >= health->deadline)
        health_set(health, connected ? HEALTH_STALLED : HEALTH_DOWN);
}

#endif
