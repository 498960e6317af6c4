/* Lands samples in a target's flow, and counts what comes and what does not. */
#include "fabrics/inbox.h"

#include <pthread.h>

#include "base/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, inbox) reservations;

bool inbox_init(struct inbox *inbox, struct weft_ring *ring, weft_link_status *status)
{
    *inbox = (struct inbox){.ring = ring,
                            .shape = weft_ring_shape(ring),
                            .status = status,
                            .events.deadline = UINT64_MAX};
    if (inbox->shape->storage != STORAGE_EVENTS)
        inbox->newest = weft_ring_head(ring);
    return weft_ring_prepare_filling(ring);
}

bool inbox_reserve(struct inbox *inbox)
{
    const struct inbox *other;

    pthread_mutex_lock(&lock);
    LIST_FOREACH (other, &reservations, reserved)
        if (other->ring == inbox->ring && !(other->is_path && inbox->is_path))
            break;
    if (!other)
        LIST_INSERT_HEAD(&reservations, inbox, reserved);
    pthread_mutex_unlock(&lock);
    return !other || FAIL(false, "another target of the same flow already has an initiator");
}

void inbox_unreserve(struct inbox *inbox)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(inbox, reserved);
    pthread_mutex_unlock(&lock);
}

uint64_t inbox_front(const struct inbox *inbox)
{
    const uint64_t front = weft_ring_front(inbox->ring);

    return inbox->has_newest ? MAX(inbox->newest, front) : front;
}

bool inbox_is_behind(const struct inbox *inbox, uint64_t first)
{
    return is_behind_ring(inbox->shape, inbox->shape->span, inbox_front(inbox), first);
}

void inbox_rewind(struct inbox *inbox, struct weft_slot_key key)
{
    weft_ring_rewind(inbox->ring, key);
    inbox->has_newest = false;
    inbox->newest = 0;
    inbox->status->new_runs++;
}

static void reach(struct inbox *inbox, uint64_t expected, uint64_t start, uint64_t end)
{
    /* Until something lands, `newest` is where an earlier target of the flow stopped, or 0. */
    if ((inbox->has_newest || inbox->newest != 0) && start > expected)
        inbox->status->lost += start - expected;
    if (!inbox->has_newest || end > inbox->newest)
        inbox->newest = end;
    inbox->has_newest = true;
}

static void count_grain(struct inbox *inbox, enum weft_landing landing)
{
    inbox->status->units += landing == WEFT_LANDED_WHOLE;
    inbox->status->flagged += landing == WEFT_LANDED_FLAGGED;
}

void inbox_land_slices(struct inbox *inbox, const struct weft_slices *slices)
{
    count_grain(inbox, weft_ring_land(inbox->ring, slices));
    reach(inbox, inbox->newest + 1, slices->key.index, slices->key.index);
    inbox->status->bytes += slices_size(inbox->shape, slices->start, slices->end);
}

void inbox_count_slices(struct inbox *inbox, const struct weft_slices *slices, bool is_last)
{
    const bool is_flagged = slices->is_lost || (slices->flags & MXL_GRAIN_FLAG_INVALID);

    count_grain(inbox, is_flagged ? WEFT_LANDED_FLAGGED
                       : is_last  ? WEFT_LANDED_WHOLE
                                  : WEFT_LANDED_MORE);
    reach(inbox, inbox->newest + 1, slices->key.index, slices->key.index);
    inbox->status->bytes += slices_size(inbox->shape, slices->start, slices->end);
}

void inbox_resume(struct inbox *inbox, uint64_t newest)
{
    inbox->has_newest = false;
    inbox->newest = newest;
}

void inbox_give_up(struct inbox *inbox, uint64_t index)
{
    count_grain(inbox, weft_ring_give_up(inbox->ring, index));
}

uint32_t inbox_openable(const struct inbox *inbox, uint64_t end, uint32_t count)
{
    /* Samples that have landed push the head up, though one that is still 0 does not show it. */
    const uint64_t span = inbox->shape->span, front = weft_ring_front(inbox->ring);
    const uint64_t shown = weft_ring_head(inbox->ring), head = MAX(shown, front - MIN(front, span));

    return (uint32_t)MIN(count, span - MIN(span, head - MIN(head, end)));
}

void inbox_count_samples(struct inbox *inbox, uint64_t end, uint32_t count, bool is_lost)
{
    weft_link_status *status = inbox->status;

    reach(inbox, inbox->newest, end - count, end);
    status->bytes += is_lost ? 0 : count * format_sample_frame_size(&inbox->shape->format);
    *(is_lost ? &status->flagged : &status->units) += count;
}

bool inbox_land_samples(struct inbox *inbox, struct weft_slot_key key, uint32_t count,
                        const uint8_t *block)
{
    const uint64_t end = key.index;

    /* An empty part can be too late as well, and what it leaps over must be silenced. */
    if (inbox_openable(inbox, end, MAX(count, 1)) < MAX(count, 1) ||
        !weft_ring_land_samples(inbox->ring, key, count, block)) {
        inbox->status->lost += count;
        return false;
    }

    inbox_count_samples(inbox, end, count, !block);
    return true;
}

void inbox_count_arrival(struct inbox *inbox, uint64_t index)
{
    inbox->status->transfers++;
    inbox->status->last_index = index;
}
