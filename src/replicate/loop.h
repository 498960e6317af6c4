/*
 * The state of the control loop, which is passed to every update function.
 *
 * The control loop runs on the main thread. Each round updates every catalog, subscription and
 * puller. A round runs every TICK_NS, and sooner if one of them asks for it. Only media moves on
 * other threads: see replicate/workers.h.
 */
#pragma once

#include <stdbool.h>

#include "replicate/limits.h"

/* Requests wait while a round runs, so a round may spend only this long on setting links up. */
#define SETUP_BUDGET_NS (50 * NS_PER_MS)

/* Writes one line of the service's log. */
typedef void log_function(const char *format, ...) PRINTF_LIKE(1, 2);

struct control_loop {
    struct workers *workers;
    log_function *log;
    uint64_t now;        /* when this round began */
    uint64_t busy_since; /* when its slow work began, or 0 */
    bool is_tick;        /* this is the regular round, not an extra one */
    bool run_again;      /* set this to get another round before the next tick */
    uint64_t wake_at;    /* or this, to get one at that time; 0 for none */
};

static inline void loop_wake_in(struct control_loop *loop, uint64_t ns)
{
    if (loop->wake_at == 0 || loop->now + ns < loop->wake_at)
        loop->wake_at = loop->now + ns;
}

/* Call this before slow work. If it returns false, leave the work: another round comes at once. */
static inline bool loop_has_time(struct control_loop *loop)
{
    if (loop->busy_since == 0)
        loop->busy_since = clock_now_ns();

    const bool has_time = clock_now_ns() - loop->busy_since < SETUP_BUDGET_NS;
    loop->run_again |= !has_time;
    return has_time;
}
