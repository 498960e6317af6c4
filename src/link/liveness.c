#include "link/liveness.h"

#include <limits.h>

#include "base/clock.h"
#include "base/util.h"

#define PING_INTERVAL (100 * NS_PER_MS)

enum {
    PINGS_UNTIL_SILENT = 2,
    PINGS_UNTIL_UNRESPONSIVE = 3,
    PINGS_UNTIL_STOPPED = 50,
};

static const unsigned pongs_until_blocked[] = {
    [LIVENESS_NO_CHANNEL] = UINT_MAX,
    [LIVENESS_STREAM] = 4,
    [LIVENESS_FABRIC] = 15,
    [LIVENESS_LAST_RESORT] = 50, /* a fabric's first connection can be slow on a busy host */
};

bool liveness_step(struct liveness *liveness, const struct liveness_input *input, uint64_t now)
{
    const unsigned limit = pongs_until_blocked[input->channel];
    const uint64_t interval = PING_INTERVAL + 2 * input->round_trip;
    const bool pong = input->received == LIVENESS_PONG;
    const bool moved = !input->waiting || input->progress != liveness->progress;
    unsigned pongs = moved ? 0 : liveness->pongs + pong;

    switch (liveness->state) {
    case LIVENESS_RESPONSIVE:
        pongs = moved ? 0 : liveness->pongs; /* a PONG that no ping asked for does not count */
        break;
    case LIVENESS_PINGED:
        if (pong)
            liveness->state = LIVENESS_RESPONSIVE;
        break;
    case LIVENESS_SILENT:
        if (input->received && input->waiting && input->channel == LIVENESS_STREAM) {
            /*
             * The network was probably cut. TCP may now pause for longer than a new connection
             * would take, so the missed pings count against the stream, leaving it at least one.
             */
            pongs = MIN(pongs + liveness->pings, limit - 1);
            liveness->state = LIVENESS_RESPONSIVE;
        } else if (input->received || moved) {
            liveness->state = pong ? LIVENESS_RESPONSIVE : LIVENESS_PINGED;
        }
        break;
    case LIVENESS_PEER_STOPPED:
    case LIVENESS_CHANNEL_BLOCKED:
        return false;
    }

    liveness->pongs = pongs;
    liveness->progress = input->progress;
    if (moved || input->received)
        liveness->pings = 0;
    if (moved)
        liveness->ping_at = now + interval;

    if (liveness->pings >= PINGS_UNTIL_STOPPED) {
        liveness->state = LIVENESS_PEER_STOPPED;
    } else if (pongs >= limit) {
        liveness->state = LIVENESS_CHANNEL_BLOCKED;
    } else if (now >= liveness->ping_at) {
        liveness->ping_at = now + interval;
        liveness->state =
            ++liveness->pings < PINGS_UNTIL_SILENT ? LIVENESS_PINGED : LIVENESS_SILENT;
        return true;
    }
    return false;
}

bool liveness_is_unresponsive(const struct liveness *liveness)
{
    return liveness->pings >= PINGS_UNTIL_UNRESPONSIVE;
}
