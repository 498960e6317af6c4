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

static mxlStatus view_grain(const struct follower *follower, uint64_t index, weft_flow_view *view)
{
    return weft_flow_read_begin(follower->flow->reader, index, 0, view);
}

static bool is_invalid(const weft_flow_view *view)
{
    return view->lost || view->flags & MXL_GRAIN_FLAG_INVALID;
}

/* Returns the oldest of the last `span` grains that has media of the head's epoch, or the head. */
static uint64_t oldest_grain(const struct follower *follower, uint64_t span, bool *at_edge)
{
    weft_flow_view view;

    *at_edge = follower->head >= span;
    for (uint64_t index = follower->head - MIN(span - 1, follower->head); index < follower->head;
         index++) {
        const mxlStatus status = view_grain(follower, index, &view);
        if (status == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
            continue;
        if (status == MXL_STATUS_OK && view.validSlices > 0 && !is_invalid(&view) &&
            view.epoch == follower->newest.epoch)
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
    mxlStatus status =
        mxlFlowReaderGetGrainSlice(follower->flow->reader, follower->next, follower->slices + 1,
                                   passed ? 0 : timeout_ns, &grain, &payload);
    range->count = 1;
    if (passed && follower->head - follower->next < follower->reach &&
        (status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY || status == MXL_ERR_FLOW_INVALID)) {
        *event = FOLLOW_GAP;
        finish_grain(follower);
        return MXL_STATUS_OK;
    }
    if (status == MXL_STATUS_OK)
        status = view_grain(follower, follower->next, &range->view);
    if (status != MXL_STATUS_OK)
        return status;
    /* The slot was reset between the two calls. */
    if (!is_invalid(&range->view) && range->view.validSlices <= follower->slices)
        return MXL_ERR_OUT_OF_RANGE_TOO_EARLY;

    *event = is_invalid(&range->view) ? FOLLOW_INVALID : FOLLOW_MEDIA;
    range->from_slice = follower->slices;
    range->to_slice = follower->slices = MIN(range->view.validSlices, grain.totalSlices);
    range->total_slices = grain.totalSlices;
    range->grain_size = range->view.grainSize;
    range->payload = payload;
    if (*event == FOLLOW_INVALID || range->to_slice == grain.totalSlices)
        finish_grain(follower);
    return MXL_STATUS_OK;
}

static bool head_is_complete(const struct follower *follower)
{
    return is_invalid(&follower->newest) ||
           follower->newest.validSlices == follower->flow->info.format.total_slices;
}

const struct follower_ops follower_grains = {
    .init = init,
    .oldest = oldest_grain,
    .next = next_slices,
    .head_has_media = true,
    .head_is_complete = head_is_complete,
};
