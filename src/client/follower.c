/* Keeps a follower's position when the writer skips indices, overtakes it or steps back. */
#include "client/follower.h"

#include "base/util.h"
#include "client/follower_ops.h"

static const struct follower_ops *const storages[] = {
    [STORAGE_DISCRETE] = &follower_grains,
    [STORAGE_CONTINUOUS] = &follower_samples,
    [STORAGE_EVENTS] = &follower_events,
};
_Static_assert(COUNT_OF(storages) == STORAGE_COUNT, "each storage has its operations");

/*
 * Looks at the head. Returns true if the flow has stepped back since the last look: what was newest
 * then is gone, and not because the writer has come round. A writer that takes over and goes on
 * from there starts an epoch too, but leaves the ring as it was.
 */
static bool look_at_head(struct follower *follower)
{
    mxlFlowReader reader = follower->flow->reader;
    const weft_flow_view before = follower->newest;
    weft_flow_view now;

    follower->head = flow_head(follower->flow);
    if (follower->head == 0 ||
        weft_flow_read_begin(reader, follower->head, !follower->ops->head_has_media, &now) !=
            MXL_STATUS_OK)
        return false;
    follower->newest = now;
    return before.index > 0 && (now.epoch != before.epoch || now.index < before.index) &&
           now.index <= before.index + follower->reach / 2 &&
           weft_flow_read_validate(reader, &before) != MXL_STATUS_OK;
}

/*
 * Moves to the oldest media in the newer half of the ring, which leaves time to read it before it
 * is overwritten. A follower that is looking for the flow's start searches the whole ring.
 */
static void relocate(struct follower *follower)
{
    const bool seeks_start = follower->wants_start && !follower->started;
    const uint64_t span = seeks_start ? follower->reach : (follower->reach + 1) / 2;
    bool at_edge;

    follower->slices = 0;
    follower->next = follower->ops->oldest(follower, span, &at_edge);
    follower->lost_start |= seeks_start && at_edge;
}

void follower_start(struct follower *follower, const struct read_flow *flow, bool from_start)
{
    *follower =
        (struct follower){.flow = flow, .ops = storages[format_storage(&flow->info.format)]};
    follower->ops->init(follower);
    look_at_head(follower);
    follower->next = follower->head;
    follower->wants_start = from_start || follower->head == 0;
    if (follower->head == 0)
        return;
    if (from_start)
        relocate(follower);
    else if (follower->ops->head_has_media && follower->ops->head_is_complete(follower))
        follower->next++;
}

static enum follow_event step_back(struct follower *follower, struct flow_range *range)
{
    relocate(follower);
    *range = (struct flow_range){.index = follower->next};
    return FOLLOW_DISCONTINUITY;
}

static enum follow_event skip_ahead(struct follower *follower, struct flow_range *range)
{
    if (look_at_head(follower))
        return step_back(follower, range);
    relocate(follower);
    /* Always advance, so that a slot that never becomes readable cannot block the follower. */
    follower->next = MAX(follower->next, range->index + 1);
    range->count = follower->next - range->index;
    return follower->started ? FOLLOW_GAP : FOLLOW_NOTHING;
}

bool follower_has_read_all(const struct follower *follower)
{
    return follower->head == 0 || follower->next >= follower->head + follower->ops->head_has_media;
}

static enum follow_event poll_flow(struct follower *follower, uint64_t timeout_ns,
                                   struct flow_range *range)
{
    enum follow_event event;

    if (look_at_head(follower))
        return step_back(follower, range);
    const uint64_t head = follower->head;
    *range = (struct flow_range){.index = follower->next};
    if (!follower->started && head > follower->next + follower->reach)
        return skip_ahead(follower, range);

    switch (follower->ops->next(follower, timeout_ns, range, &event)) {
    case MXL_STATUS_OK:
        follower->started |= event == FOLLOW_MEDIA;
        return event;
    case MXL_ERR_OUT_OF_RANGE_TOO_EARLY:
        return FOLLOW_NOTHING;
    case MXL_ERR_OUT_OF_RANGE_TOO_LATE:
        return skip_ahead(follower, range);
    case MXL_ERR_FLOW_INVALID:
        /* Only a damaged flow has no head to give. */
        if (mxlFlowReaderGetRuntimeInfo(follower->flow->reader, &(mxlFlowRuntimeInfo){0}) !=
            MXL_STATUS_OK)
            return FOLLOW_FAILED;
        /* The writer's last commits may have come after this call read the head. */
        if (flow_head(follower->flow) != head)
            return FOLLOW_NOTHING;
        /* For a removed flow, libmxl also gives this status for an old or unfinished index. */
        return follower_has_read_all(follower) ? FOLLOW_ENDED : skip_ahead(follower, range);
    default:
        return FOLLOW_FAILED;
    }
}

enum follow_event follower_next(struct follower *follower, uint64_t timeout_ns,
                                struct flow_range *range)
{
    const enum follow_event event = poll_flow(follower, timeout_ns, range);

    /* If the first poll only moved the position, or the head has moved, there is media now. */
    if (event == FOLLOW_NOTHING &&
        (follower->next != range->index || flow_head(follower->flow) != follower->head))
        return poll_flow(follower, 0, range);
    return event;
}
