/*
 * Finds out that a file of an open flow has been cut short, or has gone. Such a ring is damaged for
 * good, and every call on it fails. base/guard.h says what becomes of its mappings.
 */
#pragma once

#include "flow/mapped.h"

void damage_set_error(const struct weft_ring *ring);

/* MXL_ERR_FLOW_INVALID and a last error if the ring is known to be damaged, and else `status`. */
static inline mxlStatus damage_or(const struct weft_ring *ring, mxlStatus status)
{
    if (!guard_is_damaged(&ring->guard))
        return status;
    damage_set_error(ring);
    return MXL_ERR_FLOW_INVALID;
}

/* Looks at the header's file and some of the media's, in turn. Returns as damage_or(). */
mxlStatus damage_search(struct weft_ring *ring, bool is_writer);

/* As guard_probe(), for the file that holds `index`. The ring's first mapping is its header. */
static inline void damage_probe(const struct weft_ring *ring, uint64_t index)
{
    if (ring->guard.count > 0)
        guard_probe(&ring->guard, 1 + index % ring->media.count);
}
