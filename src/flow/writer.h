/* The inside of a writer. */
#pragma once

#include "flow/instance.h"
#include "flow/watcher.h"
#include "flow/writer_lock.h"

struct mxlFlowWriter_t {
    struct handle handle;
    struct writer_lock lock;
    struct watch watch;

    uint64_t open_index; /* of the open grain, or of the end of the open window */
    size_t open_count;
    uint32_t open_rewinds; /* the ring's, when it was opened */
    uint64_t own_head;     /* where it left the head, if it was the only writer when it came */

    uint32_t may_gather; /* samples that may be committed without waking readers */
    uint64_t woken_at;   /* the end of the window that last woke them */

    bool has_open_event;
    uint8_t *event_payload; /* which the program fills, and a commit copies */
};

/* Gets a writer ready for the ring that its lock now has. */
void writer_take_ring(mxlFlowWriter writer, bool is_sole);
