/* Copies events into and out of their slots. */
#include "flow/events.h"

#include <inttypes.h>
#include <string.h>

#include <mxl/time.h>

#include "base/error.h"
#include "flow/damage.h"
#include "flow/epoch.h"

static uint64_t tag_of_entry(uint64_t index)
{
    return 2 * index + 1;
}

static bool is_sound(const struct weft_ring *ring, const mxlEventInfo *info)
{
    return info->version == LAYOUT_EVENT_VERSION && info->size == sizeof *info &&
           info->flags == 0 && info->eventSize <= ring->shape.format.grain_size;
}

/* ---- Reading ---- */

static mxlStatus find(const struct weft_ring *ring, uint64_t index)
{
    /* The head moves after the tag, so an entry that it has passed is either there or lost. */
    const uint64_t end = events_end(ring), tag = SHARED_LOAD(events_slot(ring, index)->tag);

    if (index > EVENT_INDEX_MAX)
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
    if (tag == tag_of_entry(index))
        return MXL_STATUS_OK;
    return index < end ? MXL_ERR_OUT_OF_RANGE_TOO_LATE : MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
}

uint64_t events_skip_lost(const struct weft_ring *ring, uint64_t index)
{
    const uint64_t oldest = events_oldest(ring), limit = oldest + ring->shape.span;

    index = MAX(index, oldest);
    while (index < limit && find(ring, index) == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
        index++;
    return index;
}

mxlStatus events_read(const struct weft_ring *ring, uint64_t index, struct weft_event *event,
                      uint8_t *payload)
{
    const struct layout_event *slot = events_slot(ring, index);
    const mxlStatus status = find(ring, index);

    if (status != MXL_STATUS_OK)
        return damage_or(ring, status);
    const struct layout_event_origin origin = slot->weft;
    event->info = slot->info;
    shared_after_reading(); /* so that the size is read once */
    if (payload)
        memcpy(payload, slot + 1, MIN(event->info.eventSize, ring->shape.format.grain_size));
    shared_after_reading();
    damage_probe(ring, index);
    if (SHARED_LOAD(slot->tag) != tag_of_entry(index) || guard_is_damaged(&ring->guard))
        return damage_or(ring, MXL_ERR_OUT_OF_RANGE_TOO_LATE);
    if (!is_sound(ring, &event->info))
        return FAIL(MXL_ERR_FLOW_INVALID, "event %" PRIu64 " of %s is damaged", index,
                    ring->data_path);

    const bool is_ours = origin.index == index && epoch_is_valid(origin.epoch);
    event->info.index = index;
    event->key = is_ours ? (struct weft_slot_key){origin.epoch, origin.sequence}
                         : (struct weft_slot_key){ring->events.file_epoch, index};
    event->committed_at = is_ours ? origin.committed_at : 0;
    return MXL_STATUS_OK;
}

struct weft_event_range weft_ring_event_range(const struct weft_ring *ring)
{
    const uint64_t end = events_end(ring);

    return (struct weft_event_range){end - MIN(end, ring->shape.span), end};
}

bool weft_ring_read_event(const struct weft_ring *ring, uint64_t index, struct weft_event *event,
                          uint8_t *payload)
{
    return events_read(ring, index, event, payload) == MXL_STATUS_OK;
}

struct event_request {
    uint64_t index;
    struct weft_event *event;
    uint8_t *payload;
    mxlStatus status;
};

/* A loss is an answer too, which the flow's removal must not replace: later entries are there. */
static mxlStatus look(const struct weft_ring *ring, void *wanted)
{
    struct event_request *request = wanted;

    request->status = events_read(ring, request->index, request->event, request->payload);
    return request->status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY ? request->status : MXL_STATUS_OK;
}

mxlStatus events_wait(const struct weft_ring *ring, uint64_t index, uint64_t timeout_ns,
                      struct weft_event *event, uint8_t *payload)
{
    struct event_request request = {.index = index, .event = event};

    request.payload = payload;
    const mxlStatus status =
        wait_for(ring, &(struct wait){.timeout_ns = timeout_ns}, look, &request);
    if (status != MXL_STATUS_OK)
        return status;
    if (request.status == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
        return FAIL(request.status, "event %" PRIu64 " was overwritten, or lost on its way here",
                    index);
    return request.status;
}

/* ---- Writing ---- */

/* Moves the head to an entry that a dead writer finished, and frees any slot that it did not. */
static void recover(struct weft_ring *ring)
{
    uint64_t end = events_end(ring);

    for (uint32_t i = 0; i < ring->shape.span; i++) {
        const uint64_t tag = SHARED_LOAD(events_slot(ring, i)->tag);
        if (tag != EVENT_TAG_EMPTY && tag % 2 == 1 && tag / 2 % ring->shape.span == i)
            end = MAX(end, tag / 2 + 1);
    }
    for (uint32_t i = 0; i < ring->shape.span; i++)
        if (SHARED_LOAD(events_slot(ring, i)->tag) / 2 >= end)
            SHARED_STORE(events_slot(ring, i)->tag, EVENT_TAG_EMPTY);
    if (end != events_end(ring)) {
        SHARED_STORE(ring->data->info.runtime.headIndex, end - 1);
        wait_wake_readers(ring);
    }
}

/* The indices go on from one writer to the next, so the epoch lasts as long as the flow. */
void events_join(struct weft_ring *ring, bool is_sole)
{
    if (SHARED_LOAD(ring->data->weft.epoch) == 0)
        SHARED_STORE(ring->data->weft.epoch,
                     events_end(ring) == 0 ? weft_ring_new_epoch() : ring->events.file_epoch);
    ring->own_epoch = SHARED_LOAD(ring->data->weft.epoch);
    if (is_sole)
        recover(ring);
}

/* Takes the slot from readers, and from any other writer. */
static bool claim(struct layout_event *slot, uint64_t index)
{
    uint64_t tag = SHARED_LOAD(slot->tag);

    return (tag == EVENT_TAG_EMPTY || tag / 2 < index) &&
           __atomic_compare_exchange_n(&slot->tag, &tag, 2 * index, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

static mxlStatus put(struct weft_ring *ring, uint64_t index, struct weft_slot_key key,
                     const mxlEventInfo *info, const uint8_t *payload)
{
    struct layout_event *slot = events_slot(ring, index);
    const uint64_t now = mxlGetTime();

    if (!claim(slot, index))
        return FAIL(MXL_ERR_FLOW_INVALID, "another writer has taken the place of event %" PRIu64,
                    index);
    shared_before_overwriting();
    slot->weft = (struct layout_event_origin){index, key.epoch, key.index, now};
    slot->info = *info;
    slot->info.index = index;
    memcpy(slot + 1, payload, info->eventSize);
    SHARED_STORE(slot->tag, tag_of_entry(index));
    SHARED_STORE(ring->data->info.runtime.lastWriteTime, now);
    SHARED_STORE(ring->data->info.runtime.headIndex, index);
    return damage_or(ring, MXL_STATUS_OK);
}

static mxlStatus fail_used_up(void)
{
    return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE, "the flow has used up its indices");
}

mxlStatus events_append(struct weft_ring *ring, uint64_t gap, struct weft_slot_key key,
                        const mxlEventInfo *info, const uint8_t *payload)
{
    const uint64_t end = events_end(ring), index = end + gap;

    if (gap > EVENT_INDEX_MAX || index > EVENT_INDEX_MAX)
        return fail_used_up();
    for (uint64_t lost = index - MIN(gap, ring->shape.span - 1); lost < index; lost++)
        SHARED_STORE(events_slot(ring, lost)->tag, 2 * (lost + 1));
    return put(ring, index, key, info, payload);
}

mxlStatus events_commit(struct weft_ring *ring, const mxlEventInfo *info, const uint8_t *payload)
{
    const uint64_t index = events_end(ring);
    const uint64_t earliest = index > 0 ? events_slot(ring, index - 1)->info.timestamp : 0;

    if (info->eventSize > ring->shape.format.grain_size)
        return FAIL(MXL_ERR_INVALID_ARG,
                    "eventSize is %" PRIu32 ", and an entry holds %" PRIu32
                    " bytes; split the event into fragments",
                    info->eventSize, ring->shape.format.grain_size);
    if (!is_sound(ring, info))
        return FAIL(MXL_ERR_INVALID_ARG, "the event's version, size or flags have been changed");
    if (info->timestamp < earliest)
        return FAIL(MXL_ERR_INVALID_ARG,
                    "the timestamp %" PRIu64 " is earlier than the last event's, %" PRIu64,
                    info->timestamp, earliest);
    if (index > EVENT_INDEX_MAX)
        return fail_used_up();
    return put(ring, index, (struct weft_slot_key){ring->own_epoch, index}, info, payload);
}
