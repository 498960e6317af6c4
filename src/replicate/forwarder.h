/*
 * Sends a flow to its targets as it is committed. It waits for a flow that is not there, and takes
 * up one that is made again. One thread at a time may use a forwarder.
 */
#ifndef WEFT_REPLICATE_FORWARDER_H
#define WEFT_REPLICATE_FORWARDER_H

#include <weft/fabrics.h>

#include "client/flow.h"
#include "replicate/transport.h"

struct forwarder;

enum forward_result {
    FORWARD_GOING,
    FORWARD_NO_SOURCE, /* the flow is not there; later steps look again */
    FORWARD_ENDED,     /* the flow was removed, and what was left of it has been sent; once */
    FORWARD_REFUSED,   /* by every target, as the last error says; later steps keep trying */
    FORWARD_FAILED,    /* for good, as the last error says */
};

/* Borrows all its arguments. With `is_new`, the flow is sent from its first media. */
struct forwarder *forwarder_create(mxlInstance domain, mxlFabricsInstance fabrics, const char *id,
                                   const struct transport *transport, bool is_new);
void forwarder_destroy(struct forwarder *forwarder); /* takes NULL */

/* Borrows `info`. Targets are numbered from 0 in the order added. */
bool forwarder_add_target(struct forwarder *forwarder, mxlFabricsTargetInfo info);

/*
 * Does what there is to do, sleeping for at most `timeout_ms` until there is something. With 0 it
 * never sleeps, so that one thread can step many: each when its flow or its initiator has news, and
 * at least every STOP_CHECK_MS.
 */
enum forward_result forwarder_step(struct forwarder *forwarder, unsigned timeout_ms);

/* Whether the latest step left work that no news will announce: step again at once. */
bool forwarder_has_more(const struct forwarder *forwarder);

/* What to wait on between steps. Both are NULL while there is no source, and change with it. */
const struct read_flow *forwarder_flow(const struct forwarder *forwarder);
mxlFabricsInitiator forwarder_initiator(const struct forwarder *forwarder);

/* The format of the latest source, or NULL before the first. */
const struct flow_info *forwarder_format(const struct forwarder *forwarder);

/* Whether the latest source was new, and yet its first media left the ring before it was sent. */
bool forwarder_lost_start(const struct forwarder *forwarder);

/* A target's link, with counters that run on when the flow is made again. */
weft_link_status forwarder_status(const struct forwarder *forwarder, size_t target);

#endif
