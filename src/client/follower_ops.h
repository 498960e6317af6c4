/* The part of a follower that depends on how the flow is stored: grains, samples or events. */
#pragma once

#include "client/follower.h"

struct follower_ops {
    /* Sets the follower's `reach` and `block`. */
    void (*init)(struct follower *follower);

    /*
     * Returns the index at which media begins among the last `span` indices. `*at_edge` means that
     * this is the oldest of them, so that earlier media may have been overwritten.
     */
    uint64_t (*oldest)(const struct follower *follower, uint64_t span, bool *at_edge);

    /* Reads at `follower->next`. If libmxl's status is OK, it advances and sets `*event`. */
    mxlStatus (*next)(struct follower *follower, uint64_t timeout_ns, struct flow_range *range,
                      enum follow_event *event);

    /*
     * Whether the head is the index of the newest media, as with grains, and not the index after
     * it. If so, head_is_complete() says whether all of that media has been committed.
     */
    bool head_has_media;
    bool (*head_is_complete)(const struct follower *follower);
};

extern const struct follower_ops follower_grains, follower_samples, follower_events;
