#include "flow/grains.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "flow/damage.h"
#include "flow/epoch.h"

static struct slot *slot_of(const struct weft_ring *ring, uint64_t index)
{
    return &ring->slots[index % ring->shape.grain_count];
}

bool grains_passed(const struct weft_ring *ring, uint64_t index)
{
    const uint64_t head = ring_head(ring);

    return index < head && head - index >= ring->shape.grain_count;
}

static bool is_visible(const struct weft_ring *ring, uint64_t index)
{
    return index <= ring_head(ring) && !grains_passed(ring, index);
}

static mxlStatus fail_too_late(const struct weft_ring *ring, uint64_t index)
{
    return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE,
                "grain %" PRIu64 " has lost its place in the ring of %" PRIu32
                "; the head is %" PRIu64,
                index, ring->shape.grain_count, ring_head(ring));
}

/* ---- Reading ---- */

/*
 * Past the head nothing is committed, whatever a slot says: the MXL SDK's writers leave the old
 * lap's count in a grain that they have only opened.
 */
static mxlStatus read_grain(const struct weft_ring *ring, uint64_t index, weft_flow_view *view)
{
    if (index > ring_head(ring))
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
    if (!slot_read(slot_of(ring, index), &ring->shape.format, index, view) ||
        grains_passed(ring, index))
        return fail_too_late(ring, index);
    return MXL_STATUS_OK;
}

mxlStatus grains_view(const struct weft_ring *ring, struct weft_ring_position position,
                      uint64_t index, size_t count, weft_flow_view *view)
{
    const mxlStatus status = read_grain(ring, index, view);

    (void)count;
    if (status != MXL_STATUS_OK)
        return status;
    view->generation += position.generation << 32;
    if (view->epoch == 0)
        view->epoch = position.epoch;
    return MXL_STATUS_OK;
}

/*
 * Programs that ask for a whole grain spin or give up if the answer is OK with too few slices, but
 * all of them expect to be too early or too late. A grain at the head may still be mended.
 */
mxlStatus grains_look(const struct weft_ring *ring, void *wanted)
{
    struct grain_request *request = wanted;
    const weft_flow_view *found = &request->found;
    const uint16_t total = ring->shape.format.total_slices;

    const mxlStatus status = read_grain(ring, request->index, &request->found);
    if (status != MXL_STATUS_OK || (found->flags & MXL_GRAIN_FLAG_INVALID) ||
        found->validSlices >= MIN(request->min_slices, total) ||
        (found->lost && (request->takes_gap || request->min_slices < total)))
        return status;
    if (!found->lost || request->index >= ring_head(ring))
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
    return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE, "grain %" PRIu64 " was skipped or lost",
                request->index);
}

void grains_describe(const struct weft_ring *ring, const weft_flow_view *view, mxlGrainInfo *info)
{
    info->version = LAYOUT_GRAIN_VERSION;
    info->size = sizeof *info;
    info->index = view->index;
    info->flags = view->flags | (view->lost ? MXL_GRAIN_FLAG_INVALID : 0);
    info->grainSize = view->grainSize;
    info->totalSlices = ring->shape.format.total_slices;
    info->validSlices = view->receivedSlices;
}

uint8_t *grains_payload(const struct weft_ring *ring, uint64_t index)
{
    return (uint8_t *)slot_of(ring, index)->shared + WEFT_GRAIN_PAYLOAD_OFFSET;
}

/* ---- Writing ---- */

/* What the slot has, whether readers see it or not. */
static weft_flow_view contents(const struct weft_ring *ring, struct slot *slot)
{
    weft_flow_view view;

    if (slot_filler(slot) == SLOT_LANDED)
        return slot_arrived(slot, &ring->shape.format);
    slot_read(slot, &ring->shape.format, slot_index(slot), &view);
    return view;
}

/* The reserved bytes repeat the flags, so that a commit can tell which of them the program added.
 */
static void describe_to_writer(const struct weft_ring *ring, const weft_flow_view *view,
                               mxlGrainInfo *info)
{
    grains_describe(ring, view, info);
    memcpy(info->reserved, &info->flags, sizeof info->flags);
}

void grains_get_info(struct weft_ring *ring, uint64_t index, mxlGrainInfo *info)
{
    const weft_flow_view view = contents(ring, slot_of(ring, index));

    describe_to_writer(ring, &view, info);
}

static bool is_the_networks(struct slot *slot, uint64_t index)
{
    return slot_filler(slot) != SLOT_WRITER && slot->key.index == index;
}

static bool has_landed(struct slot *slot, uint64_t index)
{
    return is_the_networks(slot, index) && slot->filler == SLOT_LANDED;
}

static bool is_out_of_reach(const struct weft_ring *ring, struct slot *slot, uint64_t index)
{
    return grains_passed(ring, index) || slot_is_concealed(slot, index) ||
           (!has_landed(slot, index) && ranges_have(&ring->arrivals, index)) ||
           (slot_filler(slot) != SLOT_WRITER && slot->key.index > index);
}

mxlStatus grains_open(struct weft_ring *ring, uint64_t index, mxlGrainInfo *info)
{
    const struct flow_format *format = &ring->shape.format;
    struct slot *slot = slot_of(ring, index);
    weft_flow_view view;

    if (is_out_of_reach(ring, slot, index))
        return fail_too_late(ring, index);
    if (is_the_networks(slot, index)) {
        view = slot_arrived(slot, format);
    } else if (read_grain(ring, index, &view) == MXL_STATUS_OK && view.epoch == ring->own_epoch) {
        view.lost = false;                   /* a grain that comes late is not invalid */
        view.grainSize = format->grain_size; /* writers take it for the size of their buffer */
    } else {
        slot_reset(slot, format, (struct weft_slot_key){ring->own_epoch, index});
        view = (weft_flow_view){.index = index, .grainSize = format->grain_size};
    }
    describe_to_writer(ring, &view, info);
    return MXL_STATUS_OK;
}

/* Makes a gap of a grain that the head is about to pass, unless its slot has something better. */
static void mark_skipped(struct weft_ring *ring, uint64_t index)
{
    struct slot *slot = slot_of(ring, index);
    const weft_flow_view held = contents(ring, slot);

    /* A head of 0 does not say whether grain 0 was committed, but its header does. */
    if (held.index > index || has_landed(slot, index) ||
        (index == 0 && (held.flags != 0 || held.validSlices > 0)))
        return;
    if (!is_the_networks(slot, index))
        slot_reset(slot, &ring->shape.format, (struct weft_slot_key){ring->own_epoch, index});
    slot_publish_gap(slot);
}

/* Gaps are marked before the head moves and counts are set after it, for the MXL SDK's readers. */
static void advance_head(struct weft_ring *ring, uint64_t index)
{
    const uint64_t head = ring_head(ring);
    if (index <= head)
        return;

    const uint64_t oldest = index - MIN(index, ring->shape.grain_count - 1);
    const uint64_t first = MAX(head == 0 ? 0 : head + 1, oldest);
    for (uint64_t passed = first; passed < index; passed++)
        mark_skipped(ring, passed);
    ring_raise_head(ring, index);
    for (uint64_t passed = first; passed < index; passed++) {
        struct slot *slot = slot_of(ring, passed);
        if (has_landed(slot, passed))
            slot_publish_arrived(slot, &ring->shape.format);
    }
}

/*
 * A program cannot vouch for what the network brought, so its commit only adds flags to that. Real
 * gateways commit every arrival with all slices and no flags.
 */
static void commit_arrival(struct weft_ring *ring, struct slot *slot, const mxlGrainInfo *info)
{
    uint32_t given;

    memcpy(&given, info->reserved, sizeof given);
    advance_head(ring, info->index);
    if (slot->filler != SLOT_LANDED)
        return;
    if (!slot_arrived(slot, &ring->shape.format).lost)
        slot->arrived.flags |= info->flags & ~given;
    slot_publish_arrived(slot, &ring->shape.format);
}

mxlStatus grains_commit(struct weft_ring *ring, const mxlGrainInfo *info)
{
    const struct flow_format *format = &ring->shape.format;
    struct slot *slot = slot_of(ring, info->index);

    if (info->validSlices > format->total_slices)
        return FAIL(MXL_ERR_INVALID_ARG, "validSlices is %u, and a grain has %u", info->validSlices,
                    format->total_slices);
    if (is_out_of_reach(ring, slot, info->index) || slot_index(slot) != info->index)
        return fail_too_late(ring, info->index);

    if (is_the_networks(slot, info->index)) {
        commit_arrival(ring, slot, info);
        return MXL_STATUS_OK;
    }
    epoch_enter(ring, ring->own_epoch);
    advance_head(ring, info->index);
    slot_publish(slot, info->flags, format_grain_size(format, info->grainSize), info->validSlices);
    return MXL_STATUS_OK;
}

/* The same field of the frame before, if it is whole. */
static const uint8_t *last_frame(const struct weft_ring *ring, uint64_t index)
{
    const uint32_t fields = format_fields(&ring->shape.format);
    weft_flow_view view;

    if (fields >= ring->shape.grain_count || index < fields ||
        read_grain(ring, index - fields, &view) != MXL_STATUS_OK ||
        (view.flags & MXL_GRAIN_FLAG_INVALID) || view.validSlices < ring->shape.format.total_slices)
        return NULL;
    return grains_payload(ring, index - fields);
}

/* Shows the grain, and returns whether any of it had to be made up. */
static bool conceal_grain(struct weft_ring *ring, uint64_t index, const uint8_t *slate)
{
    const struct flow_format *format = &ring->shape.format;
    struct slot *slot = slot_of(ring, index);
    const weft_flow_view held = contents(ring, slot);
    const bool is_held = held.index == index;

    if (held.index > index && slot_filler(slot) != SLOT_WRITER)
        return false;
    if (is_held &&
        (held.validSlices == format->total_slices || (held.flags & MXL_GRAIN_FLAG_INVALID))) {
        advance_head(ring, index);
        if (slot->filler == SLOT_LANDED)
            slot_publish_arrived(slot, format);
        return false;
    }
    advance_head(ring, index - 1);
    slot_conceal(slot, format, (struct weft_slot_key){SHARED_LOAD(ring->data->weft.epoch), index},
                 is_held ? held.validSlices : 0, slate);
    ring_raise_head(ring, index);
    return true;
}

uint64_t grains_conceal(struct weft_ring *ring, uint64_t index, const uint8_t *slate, bool repeats)
{
    const uint64_t oldest = index - MIN(index, ring->shape.grain_count - 1);
    uint64_t count = 0;

    for (uint64_t next = MAX(ring_head(ring), oldest); next <= index; next++) {
        const uint8_t *picture = repeats ? last_frame(ring, next) : NULL;
        count += conceal_grain(ring, next, picture ? picture : slate);
    }
    return count;
}

void grains_rewind(struct weft_ring *ring, uint64_t index)
{
    const uint32_t count = ring->shape.grain_count;

    for (uint32_t i = 0; i < count; i++)
        slot_reset(&ring->slots[i], &ring->shape.format,
                   (struct weft_slot_key){ring->own_epoch, 0});
    for (uint64_t passed = index - MIN(index, count); passed < index; passed++)
        mark_skipped(ring, passed);
    SHARED_STORE(ring->data->info.runtime.headIndex, index - MIN(index, 1));
}

/* ---- Filling from the network ---- */

bool weft_ring_prepare_filling(struct weft_ring *ring)
{
    const size_t words = slices_words(ring->shape.format.total_slices);
    const uint32_t count = ring->shape.grain_count;

    pthread_mutex_lock(&ring->lock);
    if (!ring->slice_sets && count > 0)
        ring->slice_sets = calloc(count, 2 * words * sizeof *ring->slice_sets);
    for (uint32_t i = 0; ring->slice_sets && i < count; i++) {
        ring->slots[i].arrived.received.bits = ring->slice_sets + 2 * words * i;
        ring->slots[i].arrived.unverified.bits = ring->slots[i].arrived.received.bits + words;
    }
    const bool is_ready = ring->slice_sets || count == 0;
    pthread_mutex_unlock(&ring->lock);
    return is_ready || FAIL(false, "out of memory");
}

/* Needs the ring's lock. Returns whether the slot had that key already. */
static bool claim(struct weft_ring *ring, struct weft_slot_key key)
{
    damage_probe(ring, key.index);
    ring->is_fed = true;
    epoch_enter(ring, key.epoch);
    return slot_claim(slot_of(ring, key.index), &ring->shape.format, key,
                      is_visible(ring, key.index));
}

static void unlock_and_wake(struct weft_ring *ring, uint64_t index)
{
    const bool is_news = is_visible(ring, index);

    pthread_mutex_unlock(&ring->lock);
    if (is_news) {
        wait_note_write(ring);
        wait_wake_readers(ring);
    }
}

void weft_ring_claim(struct weft_ring *ring, struct weft_slot_key key)
{
    pthread_mutex_lock(&ring->lock);
    ring->has_claims = true;
    claim(ring, key);
    pthread_mutex_unlock(&ring->lock);
}

void weft_ring_drop_claims(struct weft_ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    ring->has_claims = false;
    for (uint32_t i = 0; i < ring->shape.grain_count; i++)
        if (ring->slots[i].filler == SLOT_CLAIMED)
            ring->slots[i].filler = SLOT_WRITER;
    pthread_mutex_unlock(&ring->lock);
}

/* A concealed grain stays as readers have seen it. */
static bool is_concealed(const struct weft_ring *ring, uint64_t index)
{
    return slot_is_concealed(slot_of(ring, index), index);
}

uint32_t weft_ring_copy(struct weft_ring *ring, const struct weft_slices *slices, size_t offset,
                        const void *bytes, size_t size)
{
    const uint64_t index = slices->key.index;
    struct slot *slot = slot_of(ring, index);

    pthread_mutex_lock(&ring->lock);
    if (!is_concealed(ring, index)) {
        claim(ring, slices->key);
        slot_copy(slot, &ring->shape.format, slices, offset, bytes, size, is_visible(ring, index));
    }
    const uint32_t generation = slot->generation;
    pthread_mutex_unlock(&ring->lock);
    return generation;
}

enum weft_landing weft_ring_land(struct weft_ring *ring, const struct weft_slices *slices)
{
    const uint64_t index = slices->key.index;
    struct weft_slices landed = *slices;

    pthread_mutex_lock(&ring->lock);
    if (is_concealed(ring, index)) {
        pthread_mutex_unlock(&ring->lock);
        return WEFT_LANDED_MORE;
    }
    /* If something else has had the slot since the claim, the bytes may be anybody's. */
    if (!claim(ring, slices->key))
        landed.good_end = landed.start;
    ring->landed_end = MAX(ring->landed_end, index);
    ranges_put(&ring->arrivals, index, index + 1, true, 0);
    const enum weft_landing landing =
        slot_land(slot_of(ring, index), &ring->shape.format, &landed, is_visible(ring, index));
    unlock_and_wake(ring, index);
    return landing;
}

enum weft_landing weft_ring_give_up(struct weft_ring *ring, uint64_t index)
{
    struct slot *slot = slot_of(ring, index);
    enum weft_landing landing = WEFT_LANDED_MORE;

    pthread_mutex_lock(&ring->lock);
    if (has_landed(slot, index))
        landing = slot_give_up(slot, &ring->shape.format, is_visible(ring, index));
    unlock_and_wake(ring, index);
    return landing;
}

weft_flow_view weft_ring_contents(struct weft_ring *ring, uint32_t slot)
{
    pthread_mutex_lock(&ring->lock);
    const weft_flow_view view = contents(ring, &ring->slots[slot]);
    pthread_mutex_unlock(&ring->lock);
    return view;
}
