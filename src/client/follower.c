/* Keeps a reader's place in a flow, through skips, laps and steps back. */
#include "client/follower.h"

#include <mxl/time.h>
#include <stdatomic.h>
#include <string.h>

#include "base/util.h"
#include "client/pacer.h"

/* Samples that have piled up go in pieces this long, unless the writer's own are longer. */
#define BLOCK_NS (10 * NS_PER_MS)

static bool is_audio(const struct follower *follower)
{
    return format_is_audio(&follower->flow->format);
}

static mxlStatus peek_grain(const struct follower *follower, uint64_t index, mxlGrainInfo *grain)
{
    uint8_t *payload;

    return mxlFlowReaderGetGrainSliceNonBlocking(follower->flow->reader, index,
                                                 MXL_GRAIN_VALID_SLICES_ANY, grain, &payload);
}

/* The oldest of the last `span` grains that has media, or else the head. */
static uint64_t oldest_grain(const struct follower *follower, uint64_t span, bool *at_edge)
{
    mxlGrainInfo grain;

    *at_edge = follower->head >= span;
    for (uint64_t index = follower->head - MIN(span - 1, follower->head); index < follower->head;
         index++) {
        const mxlStatus status = peek_grain(follower, index, &grain);
        if (status == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
            continue;
        if (status == MXL_STATUS_OK && grain.validSlices > 0 &&
            !(grain.flags & MXL_GRAIN_FLAG_INVALID))
            return index;
        *at_edge = false;
    }
    *at_edge = false;
    return follower->head;
}

/* How many samples at the start of a window have no bit set in any channel. */
static uint64_t leading_silence(const struct format *format,
                                const mxlWrappedMultiBufferSlice *window)
{
    const size_t size = format_sample_size(format);
    uint64_t silent = 0;

    for (size_t part = 0; part < 2; part++) {
        const mxlBufferSlice fragment = window->base.fragments[part];
        for (size_t at = 0; at < fragment.size; at += size, silent++)
            for (size_t channel = 0; channel < window->count; channel++)
                if (memcmp((const uint8_t *)fragment.pointer + channel * window->stride + at,
                           &(uint64_t){0}, size) != 0)
                    return silent;
    }
    return silent;
}

/*
 * Where audio began within the last `span` samples: at the point of the players' grid before its
 * first sound, or else at that sound, or one batch before the head.
 */
static uint64_t oldest_sample(struct follower *follower, uint64_t span, bool *at_edge)
{
    const struct format *format = &follower->flow->format;
    mxlWrappedMultiBufferSlice window;

    /* A commit meanwhile takes the oldest samples out of reach. */
    for (span = MIN(span, follower->head); span > 0; span -= MIN(span, follower->block))
        if (mxlFlowReaderGetSamplesNonBlocking(follower->flow->reader, follower->head, span,
                                               &window) == MXL_STATUS_OK)
            break;
    const uint64_t edge = follower->head - span;
    const uint64_t sound = span ? edge + leading_silence(format, &window) : edge;
    const uint64_t before_next =
        mxlIndexToTimestamp(&format->rate, sound) + mxlIndexToTimestamp(&format->rate, 1) / 2;
    const uint64_t grid =
        mxlTimestampToIndex(&format->rate, before_next - before_next % PACER_GRID_NS);

    *at_edge = sound == edge && grid != edge;
    if (grid >= edge && grid <= sound)
        return grid;
    return MIN(sound, follower->head - MIN(format->batch, span));
}

/* Moves to the oldest media that it can hope to read before the writer comes round. */
static void relocate(struct follower *follower)
{
    const bool seeks_start = follower->wants_start && !follower->started;
    const uint64_t span = seeks_start ? follower->reach : (follower->reach + 1) / 2;
    bool at_edge;

    follower->head = flow_head(follower->flow);
    follower->slices = 0;
    follower->next = is_audio(follower) ? oldest_sample(follower, span, &at_edge)
                                        : oldest_grain(follower, span, &at_edge);
    follower->lost_start |= seeks_start && at_edge;
}

void follower_start(struct follower *follower, const struct read_flow *flow, bool from_start)
{
    mxlFlowConfigInfo config = {0};
    mxlGrainInfo grain;
    size_t reach = 0;

    mxlFlowReaderGetConfigInfo(flow->reader, &config);
    *follower = (struct follower){.flow = flow, .reach = config.discrete.grainCount};
    if (is_audio(follower)) {
        mxlFlowReaderGetMaxReadLengthSamples(flow->reader, &reach);
        const uint64_t block = mxlTimestampToIndex(&flow->format.rate, BLOCK_NS);
        follower->reach = reach;
        follower->block = MAX(MIN(MAX(block, flow->format.batch), reach), 1);
    }
    follower->next = follower->head = flow_head(follower->flow);
    follower->wants_start = from_start || follower->head == 0;
    if (follower->head == 0)
        return;
    if (from_start)
        relocate(follower);
    else if (!is_audio(follower) && peek_grain(follower, follower->head, &grain) == MXL_STATUS_OK &&
             grain.validSlices == grain.totalSlices)
        follower->next++;
}

static void finish_grain(struct follower *follower)
{
    follower->next++;
    follower->slices = 0;
}

static mxlStatus next_slices(struct follower *follower, uint64_t timeout_ns, struct piece *piece,
                             enum follow_event *event)
{
    const bool passed = follower->head > follower->next;
    mxlGrainInfo grain;
    uint8_t *payload;

    /* A wait for slices does not end when the writer leaves the grain for the next. */
    if (follower->slices > 0)
        timeout_ns = MIN(timeout_ns, mxlIndexToTimestamp(&follower->flow->format.rate, 1));
    const mxlStatus status =
        mxlFlowReaderGetGrainSlice(follower->flow->reader, follower->next, follower->slices + 1,
                                   passed ? 0 : timeout_ns, &grain, &payload);
    piece->count = 1;
    if (passed && follower->head - follower->next < follower->reach &&
        (status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY || status == MXL_ERR_FLOW_INVALID)) {
        *event = FOLLOW_GAP;
        finish_grain(follower);
        return MXL_STATUS_OK;
    }
    if (status != MXL_STATUS_OK)
        return status;

    *event = grain.flags & MXL_GRAIN_FLAG_INVALID ? FOLLOW_INVALID : FOLLOW_MEDIA;
    piece->from_slice = follower->slices;
    piece->to_slice = follower->slices = MIN(grain.validSlices, grain.totalSlices);
    piece->total_slices = grain.totalSlices;
    piece->grain_size = grain.grainSize;
    piece->payload = payload;
    if (*event == FOLLOW_INVALID || piece->to_slice == grain.totalSlices)
        finish_grain(follower);
    return MXL_STATUS_OK;
}

static mxlStatus next_samples(struct follower *follower, uint64_t timeout_ns, struct piece *piece)
{
    mxlFlowReader reader = follower->flow->reader;
    mxlStatus status;

    if (follower->head <= follower->next) {
        status = mxlFlowReaderGetSamples(reader, follower->next + 1, 1, timeout_ns, &piece->window);
        if (status != MXL_STATUS_OK)
            return status;
        const uint64_t head = flow_head(follower->flow);
        follower->head = MAX(head, follower->next + 1);
    }
    piece->count = MIN(follower->head - follower->next, follower->block);
    status = mxlFlowReaderGetSamplesNonBlocking(reader, follower->next + piece->count, piece->count,
                                                &piece->window);
    if (status == MXL_STATUS_OK)
        follower->next += piece->count;
    return status;
}

static enum follow_event skip_ahead(struct follower *follower, struct piece *piece)
{
    relocate(follower);
    /* Moving on by at least one keeps a slot that is never readable from holding it for ever. */
    follower->next = MAX(follower->next, piece->index + 1);
    piece->count = follower->next - piece->index;
    return follower->started ? FOLLOW_GAP : FOLLOW_NOTHING;
}

/* An audio head lies past its last sample, and any other on its last grain. */
static bool has_yielded_all(const struct follower *follower)
{
    return follower->head == 0 || follower->next >= follower->head + !is_audio(follower);
}

static enum follow_event look(struct follower *follower, uint64_t timeout_ns, struct piece *piece)
{
    const uint64_t head = flow_head(follower->flow);
    enum follow_event event = FOLLOW_MEDIA;

    if (head < follower->head) {
        relocate(follower);
        *piece = (struct piece){.index = follower->next};
        return FOLLOW_NEW_RUN;
    }
    follower->head = head;
    *piece = (struct piece){.index = follower->next};
    if (!follower->started && head > follower->next + follower->reach)
        return skip_ahead(follower, piece);

    switch (is_audio(follower) ? next_samples(follower, timeout_ns, piece)
                               : next_slices(follower, timeout_ns, piece, &event)) {
    case MXL_STATUS_OK:
        follower->started |= event == FOLLOW_MEDIA;
        return event;
    case MXL_ERR_OUT_OF_RANGE_TOO_EARLY:
        return FOLLOW_NOTHING;
    case MXL_ERR_OUT_OF_RANGE_TOO_LATE:
        return skip_ahead(follower, piece);
    case MXL_ERR_FLOW_INVALID:
        /* The writer's last commits may have come after this call's look at the head. */
        if (flow_head(follower->flow) != head)
            return FOLLOW_NOTHING;
        /* Once a flow has gone, this status also stands for what is too old or unfinished. */
        return has_yielded_all(follower) ? FOLLOW_ENDED : skip_ahead(follower, piece);
    default:
        return FOLLOW_FAILED;
    }
}

enum follow_event follower_next(struct follower *follower, uint64_t timeout_ns, struct piece *piece)
{
    const enum follow_event event = look(follower, timeout_ns, piece);

    /* A look that only found its place, or a new head, has left media to yield. */
    if (event == FOLLOW_NOTHING &&
        (follower->next != piece->index || flow_head(follower->flow) != follower->head))
        return look(follower, 0, piece);
    return event;
}

bool follower_still_holds(const struct follower *follower, const struct piece *piece)
{
    mxlWrappedMultiBufferSlice window;
    mxlGrainInfo grain;

    /* Orders the caller's reads of the media before this look at the ring. */
    atomic_thread_fence(memory_order_acquire);
    if (is_audio(follower))
        return mxlFlowReaderGetSamplesNonBlocking(follower->flow->reader,
                                                  piece->index + piece->count, piece->count,
                                                  &window) == MXL_STATUS_OK;
    return peek_grain(follower, piece->index, &grain) == MXL_STATUS_OK &&
           grain.validSlices >= piece->to_slice && !(grain.flags & MXL_GRAIN_FLAG_INVALID);
}
