/*
 * Moves samples through the rings of an audio flow.
 *
 * Readers may look at the half of a ring that lies behind the head, so nothing is ever written more
 * than half a ring ahead of it. A head of 0 shows nothing, and is exempt. A sample that is lost is
 * recorded as a gap before the head passes it, and stays one until it has been written.
 *
 * When another epoch carries on from the head, the last one's samples stay readable, and no view
 * spans the two. Any older epoch's become a gap.
 */
#include "flow/samples.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "flow/epoch.h"
#include "flow/gaps.h"

static uint64_t minus(uint64_t a, uint64_t b)
{
    return a - MIN(a, b);
}

static bool is_behind(const struct weft_ring *ring, uint64_t head, struct sample_range range)
{
    return range.index <= head && (range.count > samples_reach(ring) ||
                                   head - range.index > samples_reach(ring) - range.count);
}

static mxlStatus fail_too_late(const struct weft_ring *ring, struct sample_range range)
{
    return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE,
                "the %zu samples before %" PRIu64 " are not all among the %zu before the head, "
                "%" PRIu64,
                range.count, range.index, samples_reach(ring), ring_head(ring));
}

mxlStatus samples_look(const struct weft_ring *ring, void *wanted)
{
    const struct sample_range *range = wanted;

    shared_after_reading();
    const uint64_t head = ring_head(ring);
    if (range->index > head)
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
    if (range->count > range->index || is_behind(ring, head, *range))
        return fail_too_late(ring, *range);
    return MXL_STATUS_OK;
}

mxlStatus samples_view(const struct weft_ring *ring, struct weft_ring_position position,
                       uint64_t index, size_t count, weft_flow_view *view)
{
    const uint64_t first = minus(index, count);
    uint64_t end = MIN(index, position.head);

    if (first >= end)
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
    /* enter_epoch() stores these in the opposite order. */
    const uint64_t epoch_start = SHARED_LOAD(ring->data->weft.epoch_start);
    const uint64_t previous_epoch = SHARED_LOAD(ring->data->weft.previous_epoch);
    if (first < epoch_start && position.epoch == SHARED_LOAD(ring->data->weft.epoch)) {
        position.epoch = previous_epoch;
        end = MIN(end, epoch_start);
    }
    /* A gap is forgotten once it has left the ring, so the head is read again after the list. */
    const bool is_lost = gaps_find(ring, first, &end);
    if (count > index || first < minus(MAX(position.head, ring_head(ring)), samples_reach(ring)))
        return fail_too_late(ring, (struct sample_range){index, count});
    *view = (weft_flow_view){.epoch = position.epoch,
                             .generation = position.generation,
                             .index = end,
                             .count = (uint32_t)(end - first),
                             .lost = is_lost};
    return MXL_STATUS_OK;
}

mxlMutableWrappedMultiBufferSlice samples_window(const struct weft_ring *ring,
                                                 struct sample_range range)
{
    const size_t length = ring->shape.buffer_length, size = ring->shape.format.sample_size;
    const size_t end = range.index % length;
    const size_t start = end >= range.count ? end - range.count : end + length - range.count;
    const size_t before_wrap = MIN(range.count, length - start);

    return (mxlMutableWrappedMultiBufferSlice){
        .base.fragments = {{ring->channels + start * size, before_wrap * size},
                           {ring->channels, (range.count - before_wrap) * size}},
        .stride = length * size,
        .count = ring->shape.format.channel_count,
    };
}

/* Zeroes the samples [first, end), or as many of the last of them as the ring holds. */
static void silence(struct weft_ring *ring, uint64_t first, uint64_t end)
{
    if (first >= end)
        return;

    const struct sample_range range = {end, MIN(end - first, ring->shape.buffer_length)};
    const mxlMutableWrappedMultiBufferSlice window = samples_window(ring, range);
    for (size_t channel = 0; channel < window.count; channel++)
        for (size_t i = 0; i < COUNT_OF(window.base.fragments); i++)
            memset((uint8_t *)window.base.fragments[i].pointer + channel * window.stride, 0,
                   window.base.fragments[i].size);
}

/*
 * Takes the head up to `goal` over silence, which starts at `written`. Each step zeroes only the
 * half that readers cannot see, and then shows it. Returns where the silence now ends.
 */
static uint64_t skip_to(struct weft_ring *ring, uint64_t written, uint64_t goal)
{
    const uint64_t gap_start = written;

    for (uint64_t head = ring_head(ring); head < goal; head = ring_head(ring)) {
        const bool all_silent = written - gap_start >= ring->shape.buffer_length;
        const uint64_t next = all_silent ? goal : head + MIN(goal - head, samples_reach(ring));

        if (!all_silent)
            silence(ring, written, next);
        written = MAX(written, next);
        ring_raise_head(ring, next);
        shared_before_overwriting();
    }
    wait_wake_readers(ring);
    return written;
}

/* The lowest head that hides all that the network has overwritten. */
static uint64_t lowest_head(const struct weft_ring *ring)
{
    return minus(ring->landed_end, samples_reach(ring));
}

bool samples_passed(const struct weft_ring *ring, struct sample_range range)
{
    const uint64_t head = ring_head(ring);

    return range.count <= samples_reach(ring) &&
           is_behind(ring, MAX(head, lowest_head(ring)), range);
}

/* A short block lies in many channels, each too short for the processor to see it coming. */
static void prefetch(const mxlMutableWrappedMultiBufferSlice *window)
{
    const uint8_t *channel = window->base.fragments[0].pointer;
    const size_t size = MIN(window->base.fragments[0].size, 256);

    for (size_t i = 0; i < window->count; i++, channel += window->stride)
        for (size_t at = 0; at < size; at += 64)
            __builtin_prefetch(channel + at, 1, 2);
}

/* Just past the samples that the ring has, whether readers see them yet or not. */
static uint64_t front(const struct weft_ring *ring)
{
    return MAX(ring_head(ring), ring->landed_end);
}

static mxlStatus make_room(struct weft_ring *ring, struct sample_range range,
                           mxlMutableWrappedMultiBufferSlice *window)
{
    if (range.count > samples_reach(ring))
        return FAIL(MXL_ERR_INVALID_ARG, "%zu samples are more than the %zu that fit at once",
                    range.count, samples_reach(ring));
    if (samples_passed(ring, range))
        return fail_too_late(ring, range);

    const uint64_t head = ring_head(ring);
    const uint64_t needed_head = minus(range.index, samples_reach(ring));
    uint64_t written = front(ring);
    gaps_mark(ring, written, minus(range.index, range.count), true);
    if (head != 0 && head < needed_head)
        written = skip_to(ring, written, needed_head);
    silence(ring, written, minus(range.index, range.count));
    *window = samples_window(ring, range);
    prefetch(window);
    return MXL_STATUS_OK;
}

mxlStatus samples_open(struct weft_ring *ring, struct sample_range range,
                       mxlMutableWrappedMultiBufferSlice *window)
{
    /* To commit it would take the head up again, and leave the new epoch behind the ring. */
    if (range.index > front(ring) && ranges_have(&ring->arrivals, range.index - 1))
        return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE,
                    "the flow's index has gone back since %" PRIu64 " arrived", range.index);
    return make_room(ring, range, window);
}

/* Notes that the samples from `start` on are of `epoch`. */
static void enter_epoch(struct weft_ring *ring, uint64_t epoch, uint64_t start)
{
    struct layout_flow *flow = &ring->data->weft;

    if (SHARED_LOAD(flow->epoch) == epoch)
        return;
    gaps_mark(ring, 0, MIN(SHARED_LOAD(flow->epoch_start), start), true);
    SHARED_STORE(flow->previous_epoch, SHARED_LOAD(flow->epoch));
    SHARED_STORE(flow->epoch_start, start);
    epoch_enter(ring, epoch);
}

/* A program cannot vouch for what the network brought, so its commit closes no gap in that. */
void samples_commit(struct weft_ring *ring, struct sample_range range)
{
    const uint64_t first = MAX(minus(range.index, range.count), ring->landed_end);

    if (first < range.index && !ranges_have(&ring->arrivals, range.index - 1)) {
        enter_epoch(ring, ring->own_epoch, first);
        gaps_mark(ring, first, range.index, false);
    }
    ring_raise_head(ring, MAX(range.index, lowest_head(ring)));
}

uint64_t samples_conceal(struct weft_ring *ring, uint64_t index)
{
    const uint64_t count = minus(index, front(ring));
    mxlMutableWrappedMultiBufferSlice window;

    /* To open an empty range makes a gap of all that it skips. */
    if (count > 0)
        make_room(ring, (struct sample_range){index, 0}, &window);
    ring_raise_head(ring, MAX(index, lowest_head(ring)));
    return count;
}

/* The head is 0 meanwhile, so that no reader takes the zeros for samples, nor old samples for new.
 */
void samples_rewind(struct weft_ring *ring, uint64_t index)
{
    SHARED_STORE(ring->data->info.runtime.headIndex, 0);
    shared_before_overwriting();
    silence(ring, 0, ring->shape.buffer_length);
    gaps_mark(ring, 0, index, true);
    gaps_mark(ring, index, UINT64_MAX, false);
    SHARED_STORE(ring->data->weft.epoch_start, 0);
    SHARED_STORE(ring->data->info.runtime.headIndex, index);
}

/* ---- Filling from the network ---- */

/* Copies the samples [first, end) of a block that holds `whole`. */
static void copy_in(struct weft_ring *ring, struct sample_range whole, const uint8_t *block,
                    uint64_t first, uint64_t end)
{
    const size_t sample_size = ring->shape.format.sample_size;
    const mxlMutableWrappedMultiBufferSlice window =
        samples_window(ring, (struct sample_range){end, end - first});
    const mxlMutableBufferSlice *parts = window.base.fragments;

    block += (first - (whole.index - whole.count)) * sample_size;
    for (size_t channel = 0; channel < window.count;
         channel++, block += whole.count * sample_size) {
        memcpy((uint8_t *)parts[0].pointer + channel * window.stride, block, parts[0].size);
        if (parts[1].size > 0)
            memcpy((uint8_t *)parts[1].pointer + channel * window.stride, block + parts[0].size,
                   parts[1].size);
    }
    gaps_mark(ring, first, end, false);
}

/* Behind the head, only gaps take new samples; and no epoch takes the place of an earlier one. */
static void fill(struct weft_ring *ring, struct sample_range range, const uint8_t *block)
{
    const uint64_t published = MIN(range.index, ring_head(ring));
    uint64_t first = MAX(range.index - range.count, SHARED_LOAD(ring->data->weft.epoch_start));

    for (uint64_t end; first < published; first = end) {
        end = published;
        if (gaps_find(ring, first, &end))
            copy_in(ring, range, block, first, end);
    }
    if (first < range.index)
        copy_in(ring, range, block, first, range.index);
}

bool weft_ring_land_samples(struct weft_ring *ring, struct weft_slot_key key, size_t count,
                            const uint8_t *block)
{
    /* To open an empty range makes a gap of all that it skips. */
    const struct sample_range range = {key.index, block ? count : 0};
    mxlMutableWrappedMultiBufferSlice window;

    pthread_mutex_lock(&ring->lock);
    ring->is_fed = true;
    const uint64_t start = front(ring);
    const bool fits =
        range.count <= range.index && make_room(ring, range, &window) == MXL_STATUS_OK;
    if (fits && (key.index > start || key.epoch == SHARED_LOAD(ring->data->weft.epoch))) {
        enter_epoch(ring, key.epoch, start);
        if (block)
            fill(ring, range, block);
        ring->landed_end = MAX(ring->landed_end, key.index);
    }
    if (fits)
        ranges_put(&ring->arrivals, minus(key.index, count), key.index, true, 0);
    pthread_mutex_unlock(&ring->lock);
    return fits;
}

bool weft_ring_landed_samples(struct weft_ring *ring, uint64_t first, uint64_t *end)
{
    pthread_mutex_lock(&ring->lock);
    const uint64_t oldest = minus(front(ring), samples_reach(ring));
    bool has_landed = false;

    if (first < oldest) {
        *end = MIN(*end, oldest);
    } else if (first < ring->landed_end) {
        *end = MIN(*end, ring->landed_end);
        has_landed = !gaps_find(ring, first, end);
    }
    pthread_mutex_unlock(&ring->lock);
    return has_landed;
}
