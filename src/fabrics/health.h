/*
 * Decides whether an initiator's progress calls should wait for a target, so that one slow target
 * does not hold up the others. It reads no clock of its own, and never ends a link: link/liveness.h
 * does that.
 *
 * A new target is healthy until its first attempt fails or a second has passed. A connected target
 * is healthy until it has had work pending, without progress, for a third of the ring's duration.
 * Both times grow with the round trip.
 */
#pragma once

#include <stdbool.h>

#include "link/link.h"

enum health_state {
    HEALTH_NEW,
    HEALTH_DOWN,
    HEALTH_UP,
    HEALTH_STALLED,
};

struct health {
    enum health_state state;
    uint64_t stall_timeout; /* a third of the ring's duration */
    uint64_t round_trip;    /* the owner keeps this up to date */
    uint64_t progress;
    uint64_t deadline; /* when the state would time out on a local link; 0 if no timer runs */
};

static inline bool health_is_good(const struct health *health)
{
    return health->state == HEALTH_NEW || health->state == HEALTH_UP;
}

/* Whether transfers are queued for the target. If not, they are counted as lost. */
static inline bool health_takes_work(const struct health *health)
{
    return health->state != HEALTH_DOWN;
}

static inline void health_set(struct health *health, enum health_state state)
{
    health->state = state;
    health->deadline = 0;
}

/* When the state times out, or CLOCK_NEVER. */
static inline uint64_t health_deadline(const struct health *health)
{
    const uint64_t trips = health->state == HEALTH_NEW ? 2 * LINK_HANDSHAKE_TRIPS : 1;

    return health->deadline ? health->deadline + trips * health->round_trip : CLOCK_NEVER;
}

/* `progress` is a number that changes whenever the link makes progress. */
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
    else if (now >= health_deadline(health))
        health_set(health, connected ? HEALTH_STALLED : HEALTH_DOWN);
}
