/* Questions and copies of a weft_link_status, for the library and the service alike. */
#pragma once

#include <stddef.h>
#include <string.h>
#include <weft/fabrics.h>

static inline bool link_state_is_up(weft_link_state state)
{
    return state == WEFT_LINK_CONNECTED || state == WEFT_LINK_STALLED;
}

/*
 * A status is copied for each grain, and most of it is the unused ends of its texts. With many
 * flows those are not in the cache, so this leaves them as they are.
 */
static inline void link_status_copy(weft_link_status *to, const weft_link_status *from)
{
    const size_t numbers = offsetof(weft_link_status, transfers);

    to->state = from->state;
    to->path = from->path;
    memcpy(to->provider, from->provider, strlen(from->provider) + 1);
    memcpy(to->peer, from->peer, strlen(from->peer) + 1);
    memcpy(to->reason, from->reason, strlen(from->reason) + 1);
    memcpy(to->choice, from->choice, strlen(from->choice) + 1);
    memcpy((char *)to + numbers, (const char *)from + numbers, sizeof *to - numbers);
}

/* The counts that belong to the flow, whichever of its paths brought the media. */
static inline void link_status_copy_totals(weft_link_status *to, const weft_link_status *from)
{
    to->transfers = from->transfers;
    to->bytes = from->bytes;
    to->units = from->units;
    to->lost = from->lost;
    to->flagged = from->flagged;
    to->new_runs = from->new_runs;
    to->last_index = from->last_index;
}
