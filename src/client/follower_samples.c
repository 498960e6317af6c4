/* Follows a continuous flow, which is audio, one block of samples at a time. */
#include <mxl/time.h>
#include <string.h>

#include "base/util.h"
#include "client/follower_ops.h"
#include "client/pacer.h"

/* A backlog of samples is returned in blocks of this length, or of the writer's batch if longer. */
#define BLOCK_NS (10 * NS_PER_MS)

static void init(struct follower *follower)
{
    const struct flow_info *info = &follower->flow->info;
    const uint64_t block = mxlTimestampToIndex(&info->format.rate, BLOCK_NS);
    size_t reach = 0;

    mxlFlowReaderGetMaxReadLengthSamples(follower->flow->reader, &reach);
    follower->reach = reach;
    follower->block = MAX(MIN(MAX(block, info->batch), reach), 1);
}

/* How many samples at the start of a window have no bit set in any channel. */
static uint64_t leading_silence(const struct flow_info *info,
                                const mxlWrappedMultiBufferSlice *window)
{
    const size_t size = info->format.sample_size;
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
 * A writer on the MXL SDK or Weft 0.1 does not record where its samples begin, so this estimates it
 * from the first sample that is not silent. `weft play` started on a multiple of PACER_GRID_NS, so
 * the last such time before that sample is used, if it is within `span`. Otherwise the result is
 * that sample, or one batch before the head if that is earlier.
 */
static uint64_t estimate_start(const struct follower *follower, uint64_t span,
                               const mxlWrappedMultiBufferSlice *window, bool *at_edge)
{
    const struct flow_info *info = &follower->flow->info;
    const uint64_t edge = follower->head - span, sound = edge + leading_silence(info, window);
    const uint64_t before_next = mxlIndexToTimestamp(&info->format.rate, sound) +
                                 mxlIndexToTimestamp(&info->format.rate, 1) / 2;
    const uint64_t grid =
        mxlTimestampToIndex(&info->format.rate, before_next - before_next % PACER_GRID_NS);

    *at_edge = sound == edge && grid != edge;
    if (grid >= edge && grid <= sound)
        return grid;
    return MIN(sound, follower->head - MIN(info->batch, span));
}

/* What precedes a flow's first sample is a gap, so the samples begin where that ends. */
static uint64_t oldest_sample(const struct follower *follower, uint64_t span, bool *at_edge)
{
    mxlFlowReader reader = follower->flow->reader;
    mxlWrappedMultiBufferSlice window;
    weft_flow_view view;

    *at_edge = false;
    /* A concurrent commit can push the oldest samples out of the ring, so retry with fewer. */
    for (span = MIN(span, follower->head); span > 0; span -= MIN(span, follower->block))
        if (mxlFlowReaderGetSamplesNonBlocking(reader, follower->head, span, &window) ==
                MXL_STATUS_OK &&
            weft_flow_read_begin(reader, follower->head, span, &view) == MXL_STATUS_OK)
            return view.lost ? view.index : estimate_start(follower, span, &window, at_edge);
    return follower->head;
}

static mxlStatus next_samples(struct follower *follower, uint64_t timeout_ns,
                              struct flow_range *range, enum follow_event *event)
{
    mxlFlowReader reader = follower->flow->reader;
    mxlStatus status;

    if (follower->head <= follower->next) {
        status = mxlFlowReaderGetSamples(reader, follower->next + 1, 1, timeout_ns, &range->window);
        if (status != MXL_STATUS_OK)
            return status;
        const uint64_t head = flow_head(follower->flow);
        follower->head = MAX(head, follower->next + 1);
    }
    const uint64_t count = MIN(follower->head - follower->next, follower->block);
    status = weft_flow_read_begin(reader, follower->next + count, count, &range->view);
    if (status == MXL_STATUS_OK)
        status = mxlFlowReaderGetSamplesNonBlocking(reader, range->view.index, range->view.count,
                                                    &range->window);
    if (status != MXL_STATUS_OK)
        return status;
    range->count = range->view.count;
    follower->next += range->count;
    *event = range->view.lost ? FOLLOW_INVALID : FOLLOW_MEDIA;
    return MXL_STATUS_OK;
}

const struct follower_ops follower_samples = {
    .init = init,
    .oldest = oldest_sample,
    .next = next_samples,
};
