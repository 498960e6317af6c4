/* Follows a discrete flow, which is video or data, one range of slices at a time. */
#include <mxl/time.h>

#include "base/util.h"
#include "client/follower_ops.h"

static void init(struct follower *follower)
{
    mxlFlowConfigInfo config = {0};

    mxlFlowReaderGetConfigInfo(follower->flow->reader, &config);
    follower->reach = config.discrete.grainCount;
    follower->block = 1;
}

static mxlStatus peek_grain(const struct follower *follower, uint64_t index, mxlGrainInfo *grain)
{
    uint8_t *payload;

    return mxlFlowReaderGetGrainSliceNonBlocking(follower->flow->reader, index,
                                                 MXL_GRAIN_VALID_SLICES_ANY, grain, &payload);
}

/* Returns the oldest of the last `span` grains that has valid media, or else the head. */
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

static void finish_grain(struct follower *follower)
{
    follower->next++;
    follower->slices = 0;
}

static mxlStatus next_slices(struct follower *follower, uint64_t timeout_ns,
                             struct flow_range *range, enum follow_event *event)
{
    const bool passed = follower->head > follower->next;
    mxlGrainInfo grain;
    uint8_t *payload;

    /* If the writer abandons this grain, a wait for its slices does not wake. So limit the wait. */
    if (follower->slices > 0)
        timeout_ns = MIN(timeout_ns, mxlIndexToTimestamp(&follower->flow->info.format.rate, 1));
    const mxlStatus status =
        mxlFlowReaderGetGrainSlice(follower->flow->reader, follower->next, follower->slices + 1,
                                   passed ? 0 : timeout_ns, &grain, &payload);
    range->count = 1;
    if (passed && follower->head - follower->next < follower->reach &&
        (status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY || status == MXL_ERR_FLOW_INVALID)) {
        *event = FOLLOW_GAP;
        finish_grain(follower);
        return MXL_STATUS_OK;
    }
    if (status != MXL_STATUS_OK)
        return status;

    *event = grain.flags & MXL_GRAIN_FLAG_INVALID ? FOLLOW_INVALID : FOLLOW_MEDIA;
    range->from_slice = follower->slices;
    range->to_slice = follower->slices = MIN(grain.validSlices, grain.totalSlices);
    range->total_slices = grain.totalSlices;
    range->grain_size = grain.grainSize;
    range->payload = payload;
    if (*event == FOLLOW_INVALID || range->to_slice == grain.totalSlices)
        finish_grain(follower);
    return MXL_STATUS_OK;
}

static bool holds(const struct follower *follower, const struct flow_range *range)
{
    mxlGrainInfo grain;

    return peek_grain(follower, range->index, &grain) == MXL_STATUS_OK &&
           grain.validSlices >= range->to_slice && !(grain.flags & MXL_GRAIN_FLAG_INVALID);
}

static bool head_is_complete(const struct follower *follower)
{
    mxlGrainInfo grain;

    return peek_grain(follower, follower->head, &grain) == MXL_STATUS_OK &&
           grain.validSlices == grain.totalSlices;
}

const struct follower_ops follower_grains = {
    .init = init,
    .oldest = oldest_grain,
    .next = next_slices,
    .holds = holds,
    .head_has_media = true,
    .head_is_complete = head_is_complete,
};
