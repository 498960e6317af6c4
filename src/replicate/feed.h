/*
 * A feed sends one served flow to one puller. Each feed has its own forwarder and initiator, so no
 * puller waits for another, and the feeds of one flow can run on different threads.
 */
#pragma once

#include "replicate/catalog.h"
#include "replicate/forwarder.h"
#include "replicate/lanes.h"
#include "replicate/link_monitor.h"

struct feed {
    char id[FLOW_ID_SIZE];
    bool is_wanted; /* the puller's latest list of links has it; set by the subscription */
    const struct oper_status *error;    /* for the puller, which may not see the cause; or NULL */
    uint64_t skip_until, skip_revision; /* when idle, skipped until then or the next revision */
    char *target;                       /* the puller's target info */
    uint64_t generation;                /* of the flow that the puller's mirror was made for */
    uint64_t revision;                  /* of the served flow, as last seen */
    uint64_t retry_at;
    uint64_t lost; /* how much has been added to the served flow's count */

    mxlFabricsTargetInfo info;
    struct forwarder *forwarder;
    struct task task;

    struct lanes *lanes; /* its subscription's, or NULL if the target is not a lane */
    struct lane *lane;
    double load;   /* that it adds to the lane */
    bool may_wake; /* its task is running; guarded by the lane's lock */

    struct link_monitor monitor;
    struct oper_status complaint; /* how the puller finds the link degraded, or STATE_NONE */
    struct oper_status status;
    struct state_log state_log;
};

/* If the feed has this target already, media keeps flowing. Returns false if out of memory. */
bool feed_set_target(struct feed *feed, const struct link_request *link, struct lanes *lanes);

/*
 * Starts or restarts the feed if need be, and updates its status. `peer` is for the log. `silence`
 * is NULL while the puller is heard from.
 */
void feed_update(struct feed *feed, struct catalog *catalog, struct control_loop *loop,
                 const char *peer, const struct oper_status *silence);

void feed_close(struct feed *feed);
