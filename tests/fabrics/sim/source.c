/*
 * The writers of the sources. One on Weft uses the API. One on the SDK is a stand-in that stores
 * what the SDK's library does: no epoch and no gaps, and only an index when it opens a grain.
 */
#include "support/test.h"

#include "fabrics/sim/world.h"
#include "flow/mapped.h"

static void begin_take(struct source *source)
{
    source->take = ++world.takes;
    source->epoch = source->host.ring->own_epoch;
    totals.takes++;
}

/* Weft's writer begins an epoch by itself, when it opens an index behind its ring. */
static void follow_epoch(struct source *source)
{
    if (source->epoch != source->host.ring->own_epoch)
        begin_take(source);
}

static uint64_t *head_of(const struct source *source)
{
    return &source->host.ring->data->info.runtime.headIndex;
}

/* The head that the initiator saw last. */
static uint64_t seen_head(const struct source *source)
{
    return source->host.read_ring->observer.head;
}

/* It is a documented limit that nobody can see an SDK writer step back and catch up again. */
static bool would_hide_step(const struct source *source, uint64_t index)
{
    return source->is_on_sdk && *head_of(source) < seen_head(source) && index >= seen_head(source);
}

/* ---- Grains ---- */

static mxlGrainInfo *header_of(const struct source *source, uint64_t index)
{
    return (mxlGrainInfo *)weft_ring_slot(source->host.ring, index % source->host.shape->span);
}

static void open_grain(struct source *source, uint64_t index)
{
    if (would_hide_step(source, index))
        return;
    source->index = index;
    source->committed = 0;
    if (source->is_on_sdk) {
        header_of(source, index)->index = index;
        source->payload = (uint8_t *)header_of(source, index) + WEFT_GRAIN_PAYLOAD_OFFSET;
        return;
    }
    assert_int_equal(
        mxlFlowWriterOpenGrain(source->host.writer, index, &source->grain, &source->payload), 0);
    follow_epoch(source);
}

static void commit_as_sdk(struct source *source, uint32_t flags)
{
    *head_of(source) = source->index;
    header_of(source, source->index)->flags = flags;
    header_of(source, source->index)->validSlices = source->committed;

    for (uint64_t index = source->index - source->host.shape->span + 1; index < source->index;
         index++) {
        const mxlGrainInfo *header = header_of(source, index);
        const uint8_t *payload = (const uint8_t *)header + WEFT_GRAIN_PAYLOAD_OFFSET;
        if (header->index == index && header->flags == 0 &&
            media_take_of_slices(payload, index, 1) != source->take)
            world.excuses |= EXCUSE_OLD_MEDIA;
    }
}

static void commit_slices(struct source *source, uint16_t end, uint32_t flags)
{
    if (flags == 0)
        media_fill_slices(source->payload, source->index, source->take, source->committed, end);
    source->committed = source->grain.validSlices = end;
    source->grain.flags = flags;
    if (source->is_on_sdk)
        commit_as_sdk(source, flags);
    else
        assert_int_equal(mxlFlowWriterCommitGrain(source->host.writer, &source->grain), 0);
    if (end == world.total)
        source->payload = NULL;
}

static void write_more(struct source *source)
{
    const uint16_t least = source->committed + world.total / WORLD_PARTS;

    if (source->committed == 0 && may_be_flagged(source->index))
        commit_slices(source, world.total, MXL_GRAIN_FLAG_INVALID);
    else
        commit_slices(source, one_in(2) ? world.total : least + any_slice(world.total - least), 0);
}

/* ---- Samples ---- */

static void write_samples(struct source *source, uint64_t first, size_t count)
{
    const uint64_t end = first + count;
    mxlMutableWrappedMultiBufferSlice window;

    if (would_hide_step(source, end))
        return;
    if (source->is_on_sdk) {
        /* What the SDK leaves in samples that it skips is the source's own fault. */
        media_fill_samples(&source->host,
                           first == source->index ? first : end - source->host.shape->span, end,
                           source->take);
        *head_of(source) = end;
    } else {
        assert_int_equal(mxlFlowWriterOpenSamples(source->host.writer, end, count, &window), 0);
        follow_epoch(source);
        media_fill_samples(&source->host, first, end, source->take);
        assert_int_equal(mxlFlowWriterCommitSamples(source->host.writer), 0);
    }
    source->index = end;
}

/* ---- Either ---- */

static void write_after(struct source *source, uint64_t index)
{
    if (is_audio())
        write_samples(source, index, 1 + below(source->host.shape->span / (one_in(8) ? 1 : 8)));
    else
        open_grain(source, index + 1);
}

static uint64_t units(uint64_t grains)
{
    return is_audio() ? grains * 50 : grains;
}

static void step_back(struct source *source)
{
    const uint64_t span = source->host.shape->span, step = units(1 + below(one_in(4) ? 1000 : 12));
    const uint64_t head = *head_of(source);

    /* Samples that are written again in the ring are a documented limit, as they are for the SDK.
     */
    if (!source->is_on_sdk) {
        write_after(source, head - step - (is_audio() ? 2 * span : 0));
    } else if (seen_head(source) != 0) {
        begin_take(source);
        write_after(source, MIN(head, seen_head(source)) - 2 * span - step);
    }
}

/* Another process becomes the writer, and may begin with a grain that the last one had. */
static void restart(struct source *source)
{
    source->host.ring->own_epoch = weft_ring_new_epoch();
    write_after(source, *head_of(source) - (is_audio() ? 0 : below(3)));
}

void source_act(struct source *source)
{
    const uint64_t other = world.sources[source == world.sources].index;
    /* A grain that the SDK has only opened looks committed once the head has passed it. */
    const bool may_move = !source->payload || source->committed > 0 || !source->is_on_sdk;

    if (may_move && one_in(60))
        step_back(source);
    else if (!source->is_on_sdk && one_in(60))
        restart(source);
    else if (may_move && one_in(20))
        write_after(source, MAX(source->index, *head_of(source)) + units(below(12)));
    else if (may_move && other > MAX(source->index, *head_of(source)) && one_in(4))
        write_after(source, other - !is_audio());
    else if (source->payload)
        write_more(source);
    else
        write_after(source, source->index);
    if (source->payload && one_in(2))
        write_more(source);
}

void source_write_live(struct source *source)
{
    weft_ring_position(source->host.read_ring);
    if (is_audio()) {
        write_samples(source, source->index, source->host.shape->span / 8);
        return;
    }
    if (source->payload)
        write_more(source);
    weft_ring_position(source->host.read_ring);
    open_grain(source, *head_of(source) + 1);
    commit_slices(source, world.total, 0);
}

void source_start(struct source *source)
{
    if (source->is_on_sdk)
        source->host.ring->data->weft.epoch = 0;
    begin_take(source);
    write_after(source, FIRST);
    if (source->payload)
        write_more(source);
}
