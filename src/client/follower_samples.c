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
 * An audio ring does not record where its samples begin, so this estimates it from the first sample
 * that is not silent. `weft play` starts on a multiple of PACER_GRID_NS, so the last such time
 * before that sample is used, if it is within `span`. Otherwise the result is that sample, or one
 * batch before the head if that is earlier.
 */
static uint64_t oldest_sample(const struct follower *follower, uint64_t span, bool *at_edge)
{
    const struct flow_info *info = &follower->flow->info;
    mxlWrappedMultiBufferSlice window;

    /* A concurrent commit can push the oldest samples out of the ring, so retry with fewer. */
    for (span = MIN(span, follower->head); span > 0; span -= MIN(span, follower->block))
        if (mxlFlowReaderGetSamplesNonBlocking(follower->flow->reader, follower->head, span,
                                               &window) == MXL_STATUS_OK)
            break;
    const uint64_t edge = follower->head - span;
    const uint64_t sound = span ? edge + leading_silence(info, &window) : edge;
    const uint64_t before_next = mxlIndexToTimestamp(&info->format.rate, sound) +
                                 mxlIndexToTimestamp(&info->format.rate, 1) / 2;
    const uint64_t grid =
        mxlTimestampToIndex(&info->format.rate, before_next - before_next % PACER_GRID_NS);

    *at_edge = sound == edge && grid != edge;
    if (grid >= edge && grid <= sound)
        return grid;
    return MIN(sound, follower->head - MIN(info->batch, span));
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
    range->count = MIN(follower->head - follower->next, follower->block);
    status = mxlFlowReaderGetSamplesNonBlocking(reader, follower->next + range->count, range->count,
                                                &range->window);
    if (status == MXL_STATUS_OK)
        follower->next += range->count;
    *event = FOLLOW_MEDIA;
    return status;
}

static bool holds(const struct follower *follower, const struct flow_range *range)
{
    mxlWrappedMultiBufferSlice window;

    return mxlFlowReaderGetSamplesNonBlocking(follower->flow->reader, range->index + range->count,
                                              range->count, &window) == MXL_STATUS_OK;
}

const struct follower_ops follower_samples = {
    .init = init,
    .oldest = oldest_sample,
    .next = next_samples,
    .holds = holds,
};
