/*
 * One flow on its way to one puller. Each has an initiator of its own, so that no puller waits for
 * another, and the pullers of one flow can be spread over threads.
 */
#ifndef WEFT_SERVICE_FEED_H
#define WEFT_SERVICE_FEED_H

#include "replicate/forwarder.h"
#include "service/catalog.h"

struct feed {
    char id[FLOW_ID_SIZE];
    bool is_wanted;                   /* the subscription's */
    bool is_hindered;                 /* by something that the puller cannot see from its end */
    uint64_t rests_until, rests_from; /* a time; the catalog's revision */
    char *target;                     /* the puller's target info */
    uint64_t generation;              /* of the flow that the puller's mirror was made for */
    uint64_t revision;                /* of the offer, as last acted on */
    uint64_t retry_at;
    uint64_t lost; /* as last added to the offer's count */

    mxlFabricsTargetInfo info;
    struct forwarder *forwarder;
    struct task task;

    struct condition condition;
    struct journal journal;
};

/* Points it at a target. If that is the one it has, media flows on. False if out of memory. */
bool feed_aim(struct feed *feed, const char *target, uint64_t generation);

/* Starts, restarts and judges it. `whither` is for the log. */
void feed_tend(struct feed *feed, struct catalog *catalog, struct loop *loop, const char *whither);

void feed_close(struct feed *feed);

json_t *feed_report(const struct feed *feed, const struct offer *offer, const char *peer);

#endif
