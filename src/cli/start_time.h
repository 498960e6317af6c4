/* The flag --at of `weft play` and `weft record`. */
#pragma once

#include <inttypes.h>
#include <mxl/time.h>

#include "base/clock.h"
#include "cli/flags.h"

/* Takes a Unix time that is yet to come, and stores it at the flag's target as TAI nanoseconds. */
static inline bool take_start_time(const struct cli_flag *flag, const char *text)
{
    uint64_t *start_ns = flag->target;
    const uint64_t now = clock_read_ns(CLOCK_REALTIME);
    const uint64_t tai_offset = (mxlGetTime() - now + NS_PER_S / 2) / NS_PER_S * NS_PER_S;

    if (!cli_seconds("--at", text, start_ns))
        return false;
    if (*start_ns <= now)
        return cli_refuse("--at %s has passed; it is now %" PRIu64, text, now / NS_PER_S);
    *start_ns += tai_offset;
    return true;
}
