/*
 * The queue of an event flow. Statuses are those of the calls in mxl/flow.h.
 *
 * Entry i lies in slot i % count. The slot's tag is a seqlock that also says which entry that is:
 *
 *     all ones    the slot is empty
 *     2i          entry i is being written
 *     2i + 1      entry i is there
 *     2(i + 1)    index i is a gap: its entry was lost on the way to this mirror
 *
 * Only Weft writes the last. To the MXL SDK's readers it says that a later entry has taken the
 * slot, so they report a loss and go on, as ours do. The head is always an entry, and never a gap.
 */
#pragma once

#include "base/util.h"
#include "flow/wait.h"

#define EVENT_TAG_EMPTY UINT64_MAX
#define EVENT_INDEX_MAX ((UINT64_MAX >> 1) - 1)

static inline struct layout_event *events_slot(const struct weft_ring *ring, uint64_t index)
{
    return layout_event_at(ring->events.file, ring->shape.format.grain_size,
                           (uint32_t)(index % ring->shape.span));
}

/* Just past the newest entry. An empty flow's head is MXL_UNDEFINED_INDEX, which makes this 0. */
static inline uint64_t events_end(const struct weft_ring *ring)
{
    return MIN(ring_head(ring) + 1, EVENT_INDEX_MAX + 1);
}

/* The oldest index that the ring has a slot for. */
static inline uint64_t events_oldest(const struct weft_ring *ring)
{
    return weft_ring_event_range(ring).first;
}

/* The first index from `index` on that is not known to be overwritten or a gap. */
uint64_t events_skip_lost(const struct weft_ring *ring, uint64_t index);

/* Copies an entry without waiting. `payload` may be NULL. A failure leaves garbage in both. */
mxlStatus events_read(const struct weft_ring *ring, uint64_t index, struct weft_event *event,
                      uint8_t *payload);

/* The same with a wait. A flow that has been removed can be read to its end. */
mxlStatus events_wait(const struct weft_ring *ring, uint64_t index, uint64_t timeout_ns,
                      struct weft_event *event, uint8_t *payload);

/* ---- A writer's calls ---- */

/* Takes up the queue where the last writer left it, even if that one died during a commit. */
void events_join(struct weft_ring *ring, bool is_sole);

/* Checks an entry of the ring's own writer, and appends it. Needs the ring's lock. */
mxlStatus events_commit(struct weft_ring *ring, const mxlEventInfo *info, const uint8_t *payload);

/* Appends `gap` lost indices and then a sound entry. Needs the ring's lock, and wakes nobody. */
mxlStatus events_append(struct weft_ring *ring, uint64_t gap, struct weft_slot_key key,
                        const mxlEventInfo *info, const uint8_t *payload);
