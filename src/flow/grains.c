/*
 * Moves grains through a ring's slots.
 *
 * A reader on the MXL SDK trusts the head and a slot's count of valid slices, and never looks at
 * the slot's index. So the count is set to 0 before a slot's payload is touched, and stays 0 until
 * the head has reached the slot's new grain.
 */
#include "flow/grains.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

static struct slot *slot_of(const struct weft_ring *ring, uint64_t index)
{
    return &ring->slots[index % ring->shape.grain_count];
}

static bool is_empty(struct weft_grain_state grain)
{
    return grain.flags == 0 && grain.valid_slices == 0;
}

/* ---- A slot's header ---- */

/* The three fields are not one word, so it reads until the count falls between equal neighbours. */
static struct weft_grain_state read_header(const struct weft_ring *ring, const struct slot *slot)
{
    const mxlGrainInfo *header = slot->header;
    struct weft_grain_state grain;

    do {
        grain.index = SHARED_LOAD(header->index);
        grain.flags = SHARED_LOAD(header->flags);
        grain.valid_slices = SHARED_LOAD(header->validSlices);
    } while (grain.flags != SHARED_LOAD(header->flags) ||
             grain.index != SHARED_LOAD(header->index));
    grain.valid_slices = MIN(grain.valid_slices, ring->shape.format.total_slices);
    return grain;
}

/* INVALID goes up before the count changes and comes down after, so no mix of the two looks good.
 */
static void show(struct slot *slot, uint32_t flags, uint16_t valid_slices)
{
    if (flags & MXL_GRAIN_FLAG_INVALID)
        SHARED_STORE(slot->header->flags, flags);
    SHARED_STORE(slot->header->validSlices, valid_slices);
    SHARED_STORE(slot->header->flags, flags);
    slot->unseen = false;
    slot->skipped = false;
}

/* Takes the slot's grain from its readers, forgets all about it, and gives the slot to `index`. */
static void withdraw(struct slot *slot, uint64_t index)
{
    show(slot, 0, 0);
    SHARED_STORE(slot->header->index, index);
    shared_before_overwriting();
    slot->claimed = slot->claimed && slot->known.index == index;
    slot->known = (struct weft_grain_state){.index = index};
    slot->landing = 0;
}

/* The header may have been another process's work, of which this one knows nothing. */
static void learn(struct slot *slot, uint64_t index)
{
    if (slot->known.index != index)
        *slot = (struct slot){.header = slot->header, .inode = slot->inode, .known.index = index};
}

/* What the slot has, shown to readers or not. */
static struct weft_grain_state contents(const struct weft_ring *ring, const struct slot *slot)
{
    const struct weft_grain_state shown = read_header(ring, slot);

    return slot->unseen && slot->known.index == shown.index ? slot->known : shown;
}

/* What one who goes on filling the slot starts from. A grain that comes late is not invalid. */
static struct weft_grain_state progress(const struct weft_ring *ring, const struct slot *slot)
{
    struct weft_grain_state grain = contents(ring, slot);

    if (slot->skipped && grain.valid_slices == 0)
        grain.flags = 0;
    return grain;
}

/* ---- Reading ---- */

bool grains_passed(const struct weft_ring *ring, uint64_t index)
{
    const uint64_t head = ring_head(ring);

    return index < head && head - index >= ring->shape.grain_count;
}

static mxlStatus fail_too_late(const struct weft_ring *ring, uint64_t index)
{
    return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE,
                "grain %" PRIu64 " has lost its place in the ring of %" PRIu32
                "; the head is %" PRIu64,
                index, ring->shape.grain_count, ring_head(ring));
}

struct weft_grain_state weft_ring_peek(const struct weft_ring *ring, uint64_t index)
{
    shared_after_reading();
    return read_header(ring, slot_of(ring, index));
}

mxlStatus grains_look(const struct weft_ring *ring, void *wanted)
{
    struct grain_request *request = wanted;
    const uint64_t index = request->index;

    if (index > ring_head(ring))
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;

    struct weft_grain_state grain = weft_ring_peek(ring, index);
    if (grain.index > index || grains_passed(ring, index))
        return fail_too_late(ring, index);
    /* A writer on the SDK leaves the old lap's grain in a slot that it skips. */
    if (grain.index < index)
        grain = (struct weft_grain_state){.index = index, .flags = MXL_GRAIN_FLAG_INVALID};
    if (!(grain.flags & MXL_GRAIN_FLAG_INVALID) &&
        grain.valid_slices < MIN(request->min_slices, ring->shape.format.total_slices))
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
    request->found = grain;
    return MXL_STATUS_OK;
}

/*
 * An info's first reserved bytes number the landing that it reflects, by which a commit tells a
 * caller who means to change the grain from one who has not seen the latest of it.
 */
static void describe(const struct weft_ring *ring, struct weft_grain_state grain, uint32_t landing,
                     mxlGrainInfo *info)
{
    info->version = LAYOUT_GRAIN_VERSION;
    info->size = sizeof *info;
    info->index = grain.index;
    info->flags = grain.flags;
    info->grainSize = ring->shape.format.grain_size;
    info->totalSlices = ring->shape.format.total_slices;
    info->validSlices = grain.valid_slices;
    memcpy(info->reserved, &landing, sizeof landing);
}

void grains_describe(const struct weft_ring *ring, struct weft_grain_state grain,
                     mxlGrainInfo *info)
{
    describe(ring, grain, 0, info);
}

uint8_t *grains_payload(const struct weft_ring *ring, uint64_t index)
{
    return (uint8_t *)slot_of(ring, index)->header + WEFT_GRAIN_PAYLOAD_OFFSET;
}

/* ---- Writing ---- */

void grains_get_info(const struct weft_ring *ring, uint64_t index, mxlGrainInfo *info)
{
    const struct slot *slot = slot_of(ring, index);

    describe(ring, contents(ring, slot), slot->landing, info);
}

static bool is_out_of_reach(const struct weft_ring *ring, const struct slot *slot, uint64_t index)
{
    return grains_passed(ring, index) ||
           ((slot->claimed || slot->unseen) && slot->known.index > index);
}

mxlStatus grains_open(struct weft_ring *ring, uint64_t index, mxlGrainInfo *info)
{
    struct slot *slot = slot_of(ring, index);

    if (is_out_of_reach(ring, slot, index))
        return fail_too_late(ring, index);
    learn(slot, index);
    /* Past the head nothing is committed: a count there is the old lap's, which the SDK leaves. */
    if (SHARED_LOAD(slot->header->index) != index || (index > ring_head(ring) && !slot->unseen))
        withdraw(slot, index);
    describe(ring, progress(ring, slot), slot->landing, info);
    return MXL_STATUS_OK;
}

/* Flags each grain of [first, end) that has nothing, unless its slot has gone to a later one. */
static void flag_skipped(struct weft_ring *ring, uint64_t first, uint64_t end)
{
    for (uint64_t index = first; index < end; index++) {
        struct slot *slot = slot_of(ring, index);
        const struct weft_grain_state held = contents(ring, slot);

        /* A head of 0 does not say whether grain 0 was committed; its count does. */
        if (held.index > index ||
            (held.index == index && (slot->unseen || index == 0) && !is_empty(held)))
            continue;
        withdraw(slot, index);
        show(slot, MXL_GRAIN_FLAG_INVALID, 0);
        slot->skipped = true;
    }
}

static void show_landed(struct weft_ring *ring, uint64_t first, uint64_t end)
{
    for (uint64_t index = first; index < end; index++) {
        struct slot *slot = slot_of(ring, index);

        if (slot->unseen && slot->known.index == index)
            show(slot, slot->known.flags, slot->known.valid_slices);
    }
}

static void advance_head(struct weft_ring *ring, uint64_t index)
{
    const uint64_t head = ring_head(ring);
    if (index <= head)
        return;

    const uint64_t oldest = index - MIN(index, ring->shape.grain_count - 1);
    const uint64_t first = MAX(head == 0 ? 0 : head + 1, oldest);
    flag_skipped(ring, first, index);
    ring_raise_head(ring, index);
    show_landed(ring, first, index);
}

mxlStatus grains_commit(struct weft_ring *ring, const mxlGrainInfo *info)
{
    struct slot *slot = slot_of(ring, info->index);
    uint32_t flags = info->flags;
    uint16_t valid_slices = info->validSlices;

    if (valid_slices > ring->shape.format.total_slices)
        return FAIL(MXL_ERR_INVALID_ARG, "validSlices is %u, and a grain has %u", valid_slices,
                    ring->shape.format.total_slices);
    if (is_out_of_reach(ring, slot, info->index) || SHARED_LOAD(slot->header->index) != info->index)
        return fail_too_late(ring, info->index);

    if (slot->landing != 0 && memcmp(info->reserved, &slot->landing, sizeof slot->landing) != 0) {
        flags |= slot->known.flags & MXL_GRAIN_FLAG_INVALID;
        valid_slices = slot->known.valid_slices;
    }
    advance_head(ring, info->index);
    show(slot, flags, valid_slices);
    return MXL_STATUS_OK;
}

void grains_start_epoch(struct weft_ring *ring, uint64_t index)
{
    for (uint32_t i = 0; i < ring->shape.grain_count; i++) {
        ring->slots[i].claimed = false;
        withdraw(&ring->slots[i], 0);
    }
    flag_skipped(ring, index - MIN(index, ring->shape.grain_count), index);
    SHARED_STORE(ring->data->info.runtime.headIndex, index - MIN(index, 1));
}

/* ---- Filling from the network ---- */

struct weft_grain_state weft_ring_claim(struct weft_ring *ring, uint64_t index)
{
    struct slot *slot = slot_of(ring, index);

    pthread_mutex_lock(&ring->lock);
    learn(slot, index);
    if (SHARED_LOAD(slot->header->index) != index)
        withdraw(slot, index);
    else if (!slot->claimed && index > ring_head(ring))
        SHARED_STORE(slot->header->validSlices, 0); /* the old lap's, as in grains_open */
    slot->claimed = true;
    const struct weft_grain_state grain = progress(ring, slot);
    pthread_mutex_unlock(&ring->lock);
    return grain;
}

void weft_ring_drop_claims(struct weft_ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    for (uint32_t i = 0; i < ring->shape.grain_count; i++)
        ring->slots[i].claimed = false;
    pthread_mutex_unlock(&ring->lock);
}

/* A peer on the SDK's protocol writes the header too. */
static void mend_header(const struct weft_ring *ring, struct slot *slot, uint64_t index)
{
    mxlGrainInfo *header = slot->header;

    SHARED_STORE(header->version, LAYOUT_GRAIN_VERSION);
    SHARED_STORE(header->size, sizeof *header);
    SHARED_STORE(header->grainSize, ring->shape.format.grain_size);
    SHARED_STORE(header->totalSlices, ring->shape.format.total_slices);
    if (SHARED_LOAD(header->index) != index)
        withdraw(slot, index);
}

void weft_ring_land(struct weft_ring *ring, struct weft_grain_state grain)
{
    struct slot *slot = slot_of(ring, grain.index);

    grain.valid_slices = MIN(grain.valid_slices, ring->shape.format.total_slices);
    pthread_mutex_lock(&ring->lock);
    learn(slot, grain.index);
    mend_header(ring, slot, grain.index);
    ring->landings = ring->landings % UINT32_MAX + 1;
    slot->landing = ring->landings;
    slot->known = grain;
    ring->landed_end = MAX(ring->landed_end, grain.index);

    /* Behind the ring, a count would show the SDK's readers this grain as a later lap's. */
    const bool visible = grain.index <= ring_head(ring) && !grains_passed(ring, grain.index);
    show(slot, visible ? grain.flags : 0, visible ? grain.valid_slices : 0);
    slot->unseen = !visible;
    pthread_mutex_unlock(&ring->lock);

    if (visible) {
        wait_note_write(ring);
        wait_wake_readers(ring);
    }
}
