/*
 * Keeps a flow's lastReadTime. Readers may not write to a flow's header, so they touch its `access`
 * file instead. One thread in the writer's process watches those files, and copies the time into
 * the header. The thread runs only while the process writes a flow that has such a file.
 */
#pragma once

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
