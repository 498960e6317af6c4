/*
 * A forwarder sends a local flow to one or more targets as the flow is committed. It waits for a
 * flow that does not exist yet, and resumes when a flow is created again. Only one thread at a time
 * may use a forwarder.
 */
#pragma once

#include <weft/fabrics.h>

#include "client/flow.h"
#include "fabrics/lanes.h"
#include "replicate/transport.h"

struct forwarder;

enum forward_result {
    FORWARD_GOING,
    FORWARD_NO_SOURCE, /* the flow is not there; later steps look again */
    FORWARD_ENDED,     /* returned once, after a removed flow's last media has been sent */
    FORWARD_REFUSED,   /* every target refused (see the last error); later steps retry */
    FORWARD_FAILED,    /* it cannot go on; see the last error */
};

/* Borrows all its arguments. With `is_new`, the flow is sent from its first media. */
struct forwarder *forwarder_create(mxlInstance domain, mxlFabricsInstance fabrics, const char *id,
                                   const struct transport *transport, bool is_new);
void forwarder_destroy(struct forwarder *forwarder); /* takes NULL */

/* Optional, before it starts: sends on a lane, whose info must be its only target. */
void forwarder_use_lane(struct forwarder *forwarder, struct weft_lane_out *lane,
                        struct weft_lane_waker waker);

/* Borrows `info`. Targets are numbered from 0 in the order added. */
bool forwarder_add_target(struct forwarder *forwarder, mxlFabricsTargetInfo info);

/* Optional, before the first step: starts on a flow that the caller has open, and shares it. */
bool forwarder_start(struct forwarder *forwarder, const struct read_flow *flow);

/*
 * Sends what has been committed, and sleeps for at most `timeout_ms` if there is nothing. With 0 it
 * never sleeps, so one thread can step many forwarders. That thread must step each one when its
 * flow or its initiator has an event, and at least every STOP_CHECK_MS.
 */
enum forward_result forwarder_step(struct forwarder *forwarder, unsigned timeout_ms);

/* Whether the latest step left work that raises no event. If so, step again at once. */
bool forwarder_has_more(const struct forwarder *forwarder);

/* What to wait on between steps. Both are NULL while the flow is missing, and change with it. */
const struct read_flow *forwarder_flow(const struct forwarder *forwarder);
mxlFabricsInitiator forwarder_initiator(const struct forwarder *forwarder);

/* The format of the latest flow, or NULL before the first. */
const struct flow_info *forwarder_format(const struct forwarder *forwarder);

/* Whether the latest flow was new, but its first media left the ring before it could be sent. */
bool forwarder_lost_start(const struct forwarder *forwarder);

/* The status of a target's link. Its counters carry on when the flow is created again. */
weft_link_status forwarder_status(const struct forwarder *forwarder, size_t target);
