/* The libfabric queues that one domain's links share, and the task that passes on their news. */
#ifndef WEFT_SERVICE_QUEUES_H
#define WEFT_SERVICE_QUEUES_H

#include "service/workers.h"

/* Start it zeroed. */
struct queues {
    mxlFabricsInstance fabrics;
    struct task task;
};

/* Call it before setting up each link of `fabrics`; only the first call does anything. */
bool queues_start(struct queues *queues, mxlFabricsInstance fabrics, struct workers *workers);

/* Before the instance is destroyed. */
void queues_stop(struct queues *queues);

#endif
