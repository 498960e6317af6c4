/*
 * Follows a flow by its index, and yields each slice range or block of samples once, in order, as
 * it is committed. It never looks at a clock. One thread at a time may use a follower.
 */
#ifndef WEFT_CLIENT_FOLLOWER_H
#define WEFT_CLIENT_FOLLOWER_H

#include "client/flow.h"

enum follow_event {
    FOLLOW_NOTHING, /* nothing new within the timeout */
    FOLLOW_MEDIA,   /* new slices of a grain, or new samples */
    FOLLOW_INVALID, /* a grain that is flagged invalid, or was skipped */
    FOLLOW_GAP,     /* `count` indices from `index` left the ring unread, or were left unfinished */
    FOLLOW_DISCONTINUITY, /* the index went back, and goes on at `index` */
    FOLLOW_ENDED,         /* the flow was removed or replaced, and all of it was yielded or a gap */
    FOLLOW_FAILED,        /* the last error says why */
};

struct flow_range {
    uint64_t index; /* of the grain, or of the first sample */
    uint64_t count; /* 1 for a grain */

    uint16_t from_slice, to_slice, total_slices;
    uint32_t grain_size;
    const uint8_t *payload; /* of the whole grain, in the ring */

    mxlWrappedMultiBufferSlice window;
};

struct follower {
    const struct read_flow *flow;
    const struct follower_ops *ops;
    uint64_t reach;   /* how many indices up to the head can be read */
    uint64_t block;   /* the most samples in one piece */
    uint64_t head;    /* as last seen */
    uint64_t next;    /* the index to yield next */
    uint16_t slices;  /* of that grain, yielded already */
    bool started;     /* it has yielded media */
    bool wants_start; /* it was there before the flow's first media */
    bool lost_start;  /* and yet that had left the ring when it looked */
};

/*
 * Follows from what is committed next, which in a flow with nothing in it is the very first media.
 * With `from_start`, for a flow known to be new, it also goes back for what is there already.
 */
void follower_start(struct follower *follower, const struct read_flow *flow, bool from_start);

/* Waits at most `timeout_ns`, which may be 0, and may return FOLLOW_NOTHING sooner. */
enum follow_event follower_next(struct follower *follower, uint64_t timeout_ns,
                                struct flow_range *range);

/* Whether the ring still holds a piece of media, so that what was read of it until now is good. */
bool follower_still_holds(const struct follower *follower, const struct flow_range *range);

#endif
