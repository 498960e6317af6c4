#include "flow/slot.h"

#include <string.h>

#include "base/util.h"

#define INVALID MXL_GRAIN_FLAG_INVALID

/* ---- Reading ---- */

uint64_t slot_index(const struct slot *slot)
{
    return SHARED_LOAD(slot->shared->info.index);
}

/*
 * The fields are not one word. A reset increments the generation after it has cleared the count and
 * before it changes the key, so a count that is read between two equal generations belongs to the
 * key that is read after it. Other libraries' writers have no generation, but do change the index.
 */
bool slot_read(const struct slot *slot, const struct flow_format *format, uint64_t index,
               weft_flow_view *view)
{
    const mxlGrainInfo *info = &slot->shared->info;
    const struct layout_slot *own = &slot->shared->weft;
    uint64_t held, own_index;
    uint32_t gap;

    *view = (weft_flow_view){.index = index};
    do {
        view->generation = SHARED_LOAD(own->generation);
        held = SHARED_LOAD(info->index);
        view->flags = SHARED_LOAD(info->flags);
        view->validSlices = SHARED_LOAD(info->validSlices);
        view->grainSize = SHARED_LOAD(info->grainSize);
        gap = SHARED_LOAD(own->gap);
        own_index = SHARED_LOAD(own->index);
        view->epoch = SHARED_LOAD(own->epoch);
    } while (view->flags != SHARED_LOAD(info->flags) || held != SHARED_LOAD(info->index) ||
             view->generation != SHARED_LOAD(own->generation));

    /* A writer on the MXL SDK leaves the old lap's grain in a slot that it skips. */
    if (held != index) {
        *view = (weft_flow_view){.index = index, .generation = view->generation, .lost = true};
        gap = 0;
    } else if (own_index != index) {
        view->epoch = 0;
        gap = 0;
    }
    view->grainSize = format_grain_size(format, held == index ? view->grainSize : UINT32_MAX);
    view->receivedSlices = view->validSlices = MIN(view->validSlices, format->total_slices);
    view->concealed = gap & LAYOUT_CONCEALED;
    if ((gap & LAYOUT_GAP) && view->validSlices < format->total_slices &&
        !(view->flags & INVALID)) {
        view->lost = true;
        view->receivedSlices = MIN((uint16_t)gap, format->total_slices);
    }
    return held <= index;
}

bool slot_is_concealed(const struct slot *slot, uint64_t index)
{
    return (SHARED_LOAD(slot->shared->weft.gap) & LAYOUT_CONCEALED) && slot_index(slot) == index &&
           SHARED_LOAD(slot->shared->weft.index) == index;
}

/* ---- Writing ---- */

static uint8_t *payload_of(const struct slot *slot)
{
    return (uint8_t *)slot->shared + WEFT_GRAIN_PAYLOAD_OFFSET;
}

/* Tells every reader that is under way that the bytes it is reading may change. */
static void next_generation(struct slot *slot)
{
    slot->generation = __atomic_add_fetch(&slot->shared->weft.generation, 1, __ATOMIC_RELEASE);
    shared_before_overwriting();
}

/* INVALID goes up before the count changes and comes down after it, so no mix of the two looks
 * good. */
static void show(struct slot *slot, uint32_t flags, uint16_t valid_slices, uint32_t gap)
{
    mxlGrainInfo *info = &slot->shared->info;

    if (flags & INVALID)
        SHARED_STORE(info->flags, flags);
    SHARED_STORE(slot->shared->weft.gap, gap);
    SHARED_STORE(info->validSlices, valid_slices);
    SHARED_STORE(info->flags, flags);
}

static void publish(struct slot *slot, uint32_t flags, uint32_t size, uint16_t valid_slices,
                    uint32_t gap)
{
    const bool takes_back = valid_slices < SHARED_LOAD(slot->shared->info.validSlices);

    SHARED_STORE(slot->shared->info.grainSize, size);
    show(slot, flags, valid_slices, gap);
    if (takes_back)
        next_generation(slot);
}

void slot_reset(struct slot *slot, const struct flow_format *format, struct weft_slot_key key)
{
    mxlGrainInfo *info = &slot->shared->info;

    show(slot, 0, 0, 0);
    next_generation(slot);
    SHARED_STORE(slot->shared->weft.epoch, key.epoch);
    SHARED_STORE(slot->shared->weft.index, key.index);
    SHARED_STORE(info->index, key.index);
    /* With large pages, a peer on the MXL SDK's protocol writes over the whole header. */
    SHARED_STORE(info->version, LAYOUT_GRAIN_VERSION);
    SHARED_STORE(info->size, sizeof *info);
    SHARED_STORE(info->grainSize, format->grain_size);
    SHARED_STORE(info->totalSlices, format->total_slices);
    shared_before_overwriting();
    slot->filler = SLOT_WRITER;
}

void slot_publish(struct slot *slot, uint32_t flags, uint32_t size, uint16_t valid_slices)
{
    publish(slot, flags, size, valid_slices, 0);
}

void slot_publish_gap(struct slot *slot)
{
    show(slot, 0, 0, LAYOUT_GAP);
}

void slot_conceal(struct slot *slot, const struct flow_format *format, struct weft_slot_key key,
                  uint16_t good_slices, const uint8_t *slate)
{
    size_t plane_start = 0;

    if (good_slices == 0)
        slot_reset(slot, format, key);
    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++) {
        const size_t slice = format->slice_sizes[plane], from = plane_start + slice * good_slices;

        plane_start += slice * format->total_slices;
        memcpy(payload_of(slot) + from, slate + from, plane_start - from);
    }
    publish(slot, 0, format->grain_size, format->total_slices, LAYOUT_CONCEALED);
    slot->filler = SLOT_WRITER;
}

/* ---- Filling from the network ---- */

enum slot_filler slot_filler(struct slot *slot)
{
    if (slot->filler != SLOT_WRITER &&
        (SHARED_LOAD(slot->shared->weft.generation) != slot->generation ||
         slot_index(slot) != slot->key.index))
        slot->filler = SLOT_WRITER;
    return slot->filler;
}

bool slot_claim(struct slot *slot, const struct flow_format *format, struct weft_slot_key key,
                bool is_visible)
{
    weft_flow_view shown;

    if (slot_filler(slot) != SLOT_WRITER && slot->key.epoch == key.epoch &&
        slot->key.index == key.index)
        return true;

    /* An earlier process may have published some of this very grain. */
    const bool has_key =
        is_visible && slot_read(slot, format, key.index, &shown) && shown.epoch == key.epoch;
    if (!has_key) {
        slot_reset(slot, format, key);
        shown = (weft_flow_view){.generation = slot->generation, .grainSize = format->grain_size};
    }
    slot->filler = shown.validSlices > 0 || shown.flags != 0 ? SLOT_LANDED : SLOT_CLAIMED;
    slot->key = key;
    slot->generation = (uint32_t)shown.generation;
    slot->arrived.flags = shown.flags;
    slot->arrived.size = shown.grainSize;
    slot->arrived.committed = shown.validSlices;
    slot->arrived.is_counted = false;
    slices_reset(&slot->arrived.unverified, 0);
    slices_reset(&slot->arrived.received, shown.validSlices);
    return has_key;
}

weft_flow_view slot_arrived(const struct slot *slot, const struct flow_format *format)
{
    const uint16_t total = format->total_slices;
    const uint16_t received = slot->arrived.received.prefix;
    const uint16_t unverified = slices_find(&slot->arrived.unverified, 0, total, true);
    weft_flow_view view = {.epoch = slot->key.epoch,
                           .index = slot->key.index,
                           .flags = slot->arrived.flags,
                           .grainSize = slot->arrived.size,
                           .validSlices = MIN(received, unverified),
                           .receivedSlices = received,
                           .lost = unverified < total};

    /* A grain that its own writer flagged is shown as committed, if all of that has come. */
    if (view.flags & INVALID) {
        view.lost = received < slot->arrived.committed;
        view.validSlices = view.lost ? 0 : received;
        view.flags &= view.lost ? ~(uint32_t)INVALID : UINT32_MAX;
    }
    return view;
}

void slot_publish_arrived(struct slot *slot, const struct flow_format *format)
{
    const weft_flow_view view = slot_arrived(slot, format);

    publish(slot, view.flags, view.grainSize, view.validSlices,
            view.lost ? LAYOUT_GAP | view.receivedSlices : 0);
}

/* Leaves out the slices that have landed, which readers may see. */
static void copy_missing(const struct slot *slot, const struct flow_format *format, size_t offset,
                         const uint8_t *bytes, size_t size)
{
    const size_t end = offset + size;
    size_t plane = 0, plane_start = 0;

    for (; plane + 1 < MXL_MAX_PLANES_PER_GRAIN &&
           offset >= plane_start + (size_t)format->slice_sizes[plane] * format->total_slices;
         plane++)
        plane_start += (size_t)format->slice_sizes[plane] * format->total_slices;

    const size_t slice_size = format->slice_sizes[plane];
    for (size_t at = offset, next; at < end; at = next) {
        const uint16_t slice = (uint16_t)((at - plane_start) / slice_size);
        const bool has_landed = slices_any(&slot->arrived.received, slice, slice + 1);
        const uint16_t run_end =
            slices_find(&slot->arrived.received, slice, format->total_slices, !has_landed);

        next = MIN(end, plane_start + slice_size * run_end);
        if (!has_landed)
            memcpy(payload_of(slot) + at, bytes + (at - offset), next - at);
    }
}

void slot_copy(struct slot *slot, const struct flow_format *format,
               const struct weft_slices *slices, size_t offset, const void *bytes, size_t size,
               bool is_visible)
{
    uint8_t *place = payload_of(slot) + offset;

    if (slices->is_redundant) {
        copy_missing(slot, format, offset, bytes, size);
        return;
    }
    if (slices_any(&slot->arrived.received, slices->start, slices->end)) {
        if (memcmp(place, bytes, size) == 0)
            return;
        /*
         * Unverified slices are expected to change. If good ones do, the source's writer has begun
         * the grain again, and what came after them is stale too.
         */
        if (slices_any(&slot->arrived.unverified, slices->start, slices->end))
            slices_add(&slot->arrived.unverified, slices->start, slices->end);
        else
            slices_remove(&slot->arrived.received, slices->start, format->total_slices);
        if (is_visible)
            slot_publish_arrived(slot, format);
    }
    memcpy(place, bytes, size);
}

static enum weft_landing settle(struct slot *slot, const struct flow_format *format,
                                bool is_visible)
{
    const weft_flow_view view = slot_arrived(slot, format);
    const bool is_flagged = view.lost || (view.flags & INVALID);

    slot->filler = SLOT_LANDED;
    if (is_visible)
        slot_publish_arrived(slot, format);
    if (slot->arrived.is_counted || (!is_flagged && view.validSlices < format->total_slices))
        return WEFT_LANDED_MORE;
    slot->arrived.is_counted = true;
    return is_flagged ? WEFT_LANDED_FLAGGED : WEFT_LANDED_WHOLE;
}

/* The mark goes when the first missing slice arrives after all. */
static void mark_missing(struct slot *slot, uint16_t before)
{
    const uint16_t missing = slot->arrived.received.prefix;

    if (missing < before)
        slices_add(&slot->arrived.unverified, missing, missing + 1);
}

enum weft_landing slot_land(struct slot *slot, const struct flow_format *format,
                            const struct weft_slices *slices, bool is_visible)
{
    slices_add(&slot->arrived.received, slices->start, slices->end);
    slices_remove(&slot->arrived.unverified, slices->start, slices->good_end);
    slices_add(&slot->arrived.unverified, slices->good_end, slices->end);
    if (slices->follows_loss)
        mark_missing(slot, slices->start);
    if (slices->is_lost)
        mark_missing(slot, format->total_slices);
    /* A source that has lost a grain knows nothing of how it was committed, beyond its good slices.
     */
    if (!slices->is_lost || slices->good_end > slices->start) {
        slot->arrived.flags = slices->flags;
        slot->arrived.size = format_grain_size(format, slices->size);
        slot->arrived.committed = slices->committed;
    }
    return settle(slot, format, is_visible);
}

enum weft_landing slot_give_up(struct slot *slot, const struct flow_format *format, bool is_visible)
{
    mark_missing(slot, format->total_slices);
    return settle(slot, format, is_visible);
}
