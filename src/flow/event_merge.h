/* What a mirror of an event flow remembers, to make one queue of all that its links bring. */
#pragma once

#include <sys/queue.h>

#include "flow/event_ring.h"

enum {
    EVENT_SOURCES_MAX = 4
};

/* It starts as zeros, and the ring's lock guards it. The current source is the newest entry's. */
struct event_merge {
    /* The next key of each other source that was lately heard, which a slow path may still bring.
     */
    struct weft_slot_key others[EVENT_SOURCES_MAX];

    /* A source that has so far only repeated the ring's entries, and the index after the last. */
    struct weft_slot_key twin;

    TAILQ_HEAD(held_events, held_event) held; /* behind a hole, in order, and all of one epoch */
    size_t held_size;                         /* in bytes; the list is not valid while this is 0 */
    bool owes_wake;
};

void event_merge_free(struct event_merge *merge);
