/*
 * Keeps lastReadTime. Readers cannot write to a flow, so they touch its `access` file, and one
 * thread a process copies that into the flows that it writes. It runs only while there are some.
 */
#ifndef WEFT_FLOW_WATCHER_H
#define WEFT_FLOW_WATCHER_H

#include <sys/queue.h>

#include "flow/mapped.h"

struct watch {
    LIST_ENTRY(watch) link;
    struct weft_ring *ring; /* NULL unless watched */
    int descriptor;
};

/* A flow works unwatched, so a failure is only logged. */
void watcher_add(struct watch *watch, struct weft_ring *ring);

/* Takes a zeroed watch too. */
void watcher_remove(struct watch *watch);

#endif
