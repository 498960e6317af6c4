/*
 * What the parts of the service share. All of them run on the main thread, which answers requests
 * and tends each part every TICK_NS. Only media moves on other threads: see service/workers.h.
 */
#ifndef WEFT_SERVICE_LOOP_H
#define WEFT_SERVICE_LOOP_H

#include "service/limits.h"
#include "service/relay.h"

/* How long one round of tending may spend on setting links up, while requests wait. */
#define SETTING_UP_NS (50 * NS_PER_MS)

struct loop {
    struct workers *workers;
    void *transfers; /* libcurl's multi handle, once there is a pull */
    relay_say *say;
    uint64_t now;        /* when this round of tending began */
    uint64_t busy_since; /* when its slow work began, or 0 */
    bool is_tick;        /* it is the regular one */
    bool hurry;          /* tend again without waiting for the tick */
};

/* Ask before slow work. If there is no time, the next round comes at once. */
static inline bool loop_has_time(struct loop *loop)
{
    if (loop->busy_since == 0)
        loop->busy_since = clock_now_ns();

    const bool has_time = clock_now_ns() - loop->busy_since < SETTING_UP_NS;
    loop->hurry |= !has_time;
    return has_time;
}

#endif
