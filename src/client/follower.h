/*
 * A follower reads a flow in order, like `tail -f`. It returns each range of slices or block of
 * samples once, as soon as that is committed, and reports any indices that it missed. It goes by
 * the flow's indices and never by a clock. Only one thread at a time may use a follower.
 */
#pragma once

#include <weft/flow.h>

#include "client/flow.h"

enum follow_event {
    FOLLOW_NOTHING,       /* nothing new within the timeout */
    FOLLOW_MEDIA,         /* new slices of a grain, or new samples */
    FOLLOW_INVALID,       /* a grain flagged invalid, or a grain or samples skipped or lost */
    FOLLOW_GAP,           /* `count` indices from `index` were overwritten, or left unfinished */
    FOLLOW_DISCONTINUITY, /* the index stepped back, and continues at `index` */
    FOLLOW_ENDED,         /* the flow was removed or replaced, and nothing is left to read */
    FOLLOW_FAILED,        /* the last error says why */
};

/* What follower_next() returns: a range of slices in one grain, or a block of samples. */
struct flow_range {
    uint64_t index; /* of the grain, or of the first sample */
    uint64_t count; /* 1 for a grain */
    weft_flow_view view;

    /* Discrete flows. */
    uint16_t from_slice, to_slice, total_slices;
    uint32_t grain_size;    /* as committed, which for data may be the length of the payload */
    const uint8_t *payload; /* of the whole grain, in the ring */

    /* Continuous flows. */
    mxlWrappedMultiBufferSlice window;
};

struct follower {
    const struct read_flow *flow;
    const struct follower_ops *ops;
    uint64_t reach;        /* how many indices up to the head can be read */
    uint64_t block;        /* the most indices in one range */
    uint64_t head;         /* as last seen */
    weft_flow_view newest; /* of the head when it last had media or a gap; zeros before that */
    uint64_t next;         /* the index to return next */
    uint16_t slices;       /* of that grain, returned already */
    bool started;          /* it has returned some media */
    bool wants_start;      /* it should begin with the flow's first media */
    bool lost_start;       /* that media had already been overwritten */
};

/*
 * Starts at the next commit, which in an empty flow is its first media. `from_start` is for a flow
 * that is known to be new: the follower then goes back to the oldest media in the ring.
 */
void follower_start(struct follower *follower, const struct read_flow *flow, bool from_start);

/* Waits at most `timeout_ns`, which may be 0, and may return FOLLOW_NOTHING sooner. */
enum follow_event follower_next(struct follower *follower, uint64_t timeout_ns,
                                struct flow_range *range);

/* Whether it has returned all that there was when it last looked at the head. */
bool follower_has_read_all(const struct follower *follower);

/*
 * Whether the ring still holds `range`. Call it after reading the media: if it returns true,
 * nothing was overwritten during the read.
 */
static inline bool follower_still_holds(const struct follower *follower,
                                        const struct flow_range *range)
{
    return weft_flow_read_validate(follower->flow->reader, &range->view) == MXL_STATUS_OK;
}
