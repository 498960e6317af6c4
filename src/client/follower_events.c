/*
 * Follows an event flow. A range only says which entries are new. Whoever reads them by their index
 * learns which are lost, so this never reports a gap.
 */
#include "client/follower_ops.h"

static void init(struct follower *follower)
{
    follower->reach = follower->block = UINT64_MAX / 2;
}

static uint64_t first_event(const struct follower *follower, uint64_t span, bool *at_edge)
{
    (void)follower, (void)span;
    *at_edge = false;
    return 0;
}

static mxlStatus next_events(struct follower *follower, uint64_t timeout_ns,
                             struct flow_range *range, enum follow_event *event)
{
    if (follower->head <= follower->next) {
        const mxlStatus status = weft_flow_read_event(follower->flow->reader, follower->next,
                                                      timeout_ns, &(mxlEventInfo){0}, NULL);
        follower->head = flow_head(follower->flow);
        /* An entry can be read a moment before the head reaches it. */
        if (follower->head <= follower->next)
            return status == MXL_STATUS_OK ? MXL_ERR_OUT_OF_RANGE_TOO_EARLY : status;
    }
    range->count = follower->head - follower->next;
    follower->next = follower->head;
    *event = FOLLOW_MEDIA;
    return MXL_STATUS_OK;
}

const struct follower_ops follower_events = {
    .init = init,
    .oldest = first_event,
    .next = next_events,
};
