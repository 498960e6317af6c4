/*
 * The lanes between one server and one puller, at either end: one for audio and data, and a few for
 * video. A lane opens with its first flow and closes with its last. It runs as a task, and the
 * tasks of its flows run beside it.
 *
 * The puller chooses each flow's lane, and names it to the server by the lane's target info.
 */
#pragma once

#include <pthread.h>

#include "client/flow_info.h"
#include "fabrics/lanes.h"
#include "replicate/limits.h"
#include "replicate/transport.h"
#include "replicate/workers.h"

struct lane {
    struct task task;
    struct lanes *set;
    struct weft_lane_in *in;   /* at a puller */
    struct weft_lane_out *out; /* at a server */
    char *target;
    bool is_for_video;
    size_t flow_count; /* only the main thread uses these two */
    double load;

    pthread_mutex_t lock; /* guards `in` or `out`, and their targets or initiators */
    pthread_cond_t served;
};

/* Start it zeroed. It must not move while it has lanes, and needs no closing. */
struct lanes {
    struct lane *each[LIMIT_LANES];
    char host[SERVER_NAME_SIZE]; /* the IP address of the other end */

    /* At a server. */
    struct lane_peer peer;
    bool puller_calls;

    /* At a puller. */
    uint16_t port;   /* at which to call the server, or 0 if the server is to dial */
    bool is_closing; /* all the flows are leaving, so none need wait for the others' sake */
};

/* These two find or open the lane for a flow, and count the flow in. They set the last error. */
struct lane *lanes_join_to_receive(struct lanes *lanes, const struct flow_info *flow,
                                   const struct transport *transport, struct workers *workers);
struct lane *lanes_join_to_send(struct lanes *lanes, const struct flow_info *flow,
                                const struct transport *transport, struct workers *workers,
                                const char *target);

/* Stop the flow's task, and destroy its target or initiator, first. `load` is its byte rate. Takes
 * NULL. */
void lane_leave(struct lane *lane, double load);

/* Hold the lock to use a target or an initiator of the lane. Both take NULL. */
void lane_lock(struct lane *lane);
void lane_unlock(struct lane *lane); /* the lane is then served */

/* With the lock held: waits, for a second at most, until destroying `target` disturbs no other. */
void lane_stop_target(struct lane *lane, mxlFabricsTarget target);

/* Has a puller's lanes call the server at this IP address, now and whenever they have no link. */
void lanes_call(struct lanes *lanes, const char *host, uint16_t port);

/* Takes over a connection that calls the lane `id`, if that is one of a server's `lanes`. */
bool lanes_take_call(struct lanes *lanes, uint64_t id, int fd);
