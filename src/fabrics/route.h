/*
 * A route is what an initiator keeps for each of its targets: a queue of transfers, a link on
 * Weft's protocol or the SDK's, and that link's health and status.
 */
#pragma once

#include <sys/queue.h>

#include "fabrics/health.h"
#include "fabrics/lane_out.h"
#include "fabrics/report.h"
#include "fabrics/sdk/sender.h"
#include "fabrics/weft/sender.h"

/* The lane that an initiator is on. All zeros if there is none. */
struct route_lane {
    struct weft_lane_out *out;
    mxlFlowReader reader;
    struct weft_lane_waker waker;
};

struct target_route {
    TAILQ_ENTRY(target_route) siblings;
    mxlFabricsTargetInfo info;
    struct report report;
    struct outbox outbox;
    struct health health;
    enum link_refusal refusal; /* of the latest attempt */
    bool leaving;              /* removed, and finishing what is queued */

    struct dialer *dialer; /* Weft's protocol uses this and `sender` */
    struct sender sender;
    struct link_params params;
    struct sdk_sender *sdk; /* the SDK's protocol uses this instead */

    struct route_lane lane; /* on a lane, `circuit` takes the place of `dialer` */
    struct circuit_out *circuit;
};

/* `config` has all but the target's address, its secret and the hooks. `lane` is copied. */
mxlStatus route_open(const struct dialer_config *config, const struct route_lane *lane,
                     struct weft_ring *ring, const struct mxlFabricsTargetInfo_t *info,
                     struct target_route **route);
void route_close(struct target_route *route);

void route_push(struct target_route *route, const struct transfer *transfer);
void route_step(struct target_route *route, uint64_t now, bool sweep);

/* Whether it has yet to connect, or to finish a transfer. */
bool route_is_pending(const struct target_route *route);

/*
 * Whether progress calls should wait for this target. Even one that makes progress is not waited
 * for, once waiting has left the caller well behind the source.
 */
bool route_is_healthy(const struct target_route *route);

/* Call this before sleeping. Returns the time by which to step again. */
uint64_t route_deadline(struct target_route *route, uint64_t now);

/* ---- Between route.c and route_lane.c ---- */

/* `link` has the description, the sources and the hooks. */
mxlStatus route_lane_open(struct target_route *route, const struct dialer_config *link);
void route_lane_pump(struct target_route *route);

/* Tells the program to make a progress call, if the route is on a lane. */
void route_lane_wake(const struct target_route *route);
