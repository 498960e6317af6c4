/* A thread that serves the shared queues of an instance. */
#pragma once

#include <pthread.h>
#include <weft/fabrics.h>

struct queues {
    mxlFabricsInstance fabrics;
    pthread_t thread;
    int stop;
};

/* Makes the instance share its queues. */
mxlStatus queues_start(struct queues *queues, mxlFabricsInstance fabrics);
void queues_stop(struct queues *queues); /* takes one that is zeroed */
