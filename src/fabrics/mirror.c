/* Lands samples in a target's flow, and counts what comes and what does not. */
#include "fabrics/mirror.h"

#include <pthread.h>

#include "base/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, mirror) reservations;

void mirror_init(struct mirror *mirror, struct weft_ring *ring, weft_link_status *status)
{
    *mirror = (struct mirror){.ring = ring, .shape = weft_ring_shape(ring), .status = status};
}

bool mirror_reserve(struct mirror *mirror)
{
    const struct mirror *other;

    pthread_mutex_lock(&lock);
    LIST_FOREACH (other, &reservations, reserved)
        if (other->ring == mirror->ring)
            break;
    if (!other)
        LIST_INSERT_HEAD(&reservations, mirror, reserved);
    pthread_mutex_unlock(&lock);
    return !other || FAIL(false, "another target of the same flow already has an initiator");
}

void mirror_unreserve(struct mirror *mirror)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(mirror, reserved);
    pthread_mutex_unlock(&lock);
}

uint32_t mirror_slots_ahead(const struct mirror *mirror)
{
    return MIN(mirror->shape->grain_count / 4, 2);
}

uint64_t mirror_front(const struct mirror *mirror)
{
    const uint64_t front = weft_ring_front(mirror->ring);

    return mirror->has_newest ? MAX(mirror->newest, front) : front;
}

void mirror_start_run(struct mirror *mirror, uint64_t index)
{
    weft_ring_start_run(mirror->ring, index);
    mirror->has_newest = false;
    mirror->status->new_runs++;
}

static void reach(struct mirror *mirror, uint64_t expected, uint64_t start, uint64_t end)
{
    if (mirror->has_newest && start > expected)
        mirror->status->lost += start - expected;
    if (!mirror->has_newest || end > mirror->newest)
        mirror->newest = end;
    mirror->has_newest = true;
}

void mirror_reach_grain(struct mirror *mirror, uint64_t index)
{
    reach(mirror, mirror->newest + 1, index, index);
}

uint32_t mirror_openable(const struct mirror *mirror, uint64_t end, uint32_t count)
{
    /* Samples that have landed push the head up, though one that is still 0 does not show it. */
    const uint64_t span = mirror->shape->span, front = weft_ring_front(mirror->ring);
    const uint64_t shown = weft_ring_head(mirror->ring),
                   head = MAX(shown, front - MIN(front, span));

    return (uint32_t)MIN(count, span - MIN(span, head - MIN(head, end)));
}

bool mirror_land_samples(struct mirror *mirror, uint64_t end, uint32_t count, const uint8_t *block)
{
    weft_link_status *status = mirror->status;
    mxlMutableWrappedMultiBufferSlice window;
    uint32_t fresh = count;

    if (!block) {
        const uint64_t filled = mirror_front(mirror);
        fresh = (uint32_t)MIN(count, end - MIN(end, filled));
    }
    /* An empty part can be too late as well, and what it leaps over must be silenced. */
    if (mirror_openable(mirror, end, MAX(count, 1)) < MAX(count, 1) ||
        weft_ring_land_samples(mirror->ring, end, fresh, &window) != MXL_STATUS_OK) {
        status->lost += count;
        return false;
    }
    samples_scatter(&window, block);

    reach(mirror, mirror->newest, end - count, end);
    status->bytes += block ? count * format_sample_frame_size(&mirror->shape->format) : 0;
    *(block ? &status->units : &status->flagged) += count;
    return true;
}

void mirror_count_arrival(struct mirror *mirror, uint64_t index)
{
    mirror->status->transfers++;
    mirror->status->last_index = index;
}
