/* The libfabric completion queues that one domain's links share, and the task that polls them. */
#pragma once

#include "replicate/workers.h"

/* Start it zeroed, and stop its task before destroying the fabrics instance. */
struct queues {
    mxlFabricsInstance fabrics;
    struct task task;
};

/* Call this before setting up each link of `fabrics`. Only the first call does anything. */
bool queues_start(struct queues *queues, mxlFabricsInstance fabrics, struct workers *workers);
