/* An initiator's way to one target: its queue, its link on either protocol, and its health. */
#ifndef WEFT_FABRICS_ROUTE_H
#define WEFT_FABRICS_ROUTE_H

#include <sys/queue.h>

#include "fabrics/health.h"
#include "fabrics/report.h"
#include "fabrics/sdk/sender.h"
#include "fabrics/weft/sender.h"

struct target_route {
    TAILQ_ENTRY(target_route) siblings;
    mxlFabricsTargetInfo info;
    struct report report;
    struct outbox outbox;
    struct health health;
    enum link_refusal refusal; /* of the latest attempt */
    bool leaving;              /* removed, and finishing what is queued */

    struct dialer *dialer; /* either this and `sender`, */
    struct sender sender;
    struct link_params params;
    struct sdk_sender *sdk; /* or this */
};

/* `config` has all but the target's address, its secret and the hooks. */
mxlStatus route_open(const struct dialer_config *config, const struct weft_ring *ring,
                     const struct mxlFabricsTargetInfo_t *info, struct target_route **route);
void route_close(struct target_route *route);

void route_push(struct target_route *route, const struct transfer *transfer);
void route_step(struct target_route *route, uint64_t now, bool sweep);

/* Whether it has yet to connect, or to finish a transfer. */
bool route_is_pending(const struct target_route *route);

/*
 * Whether progress calls should wait for it. One that keeps moving is still too slow, once its
 * caller has fallen well behind the source by waiting.
 */
bool route_is_healthy(const struct target_route *route);

/* Before sleeping: when to step again at the latest. */
uint64_t route_deadline(struct target_route *route, uint64_t now);

#endif
