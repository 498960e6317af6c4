/*
 * The target's half of Weft's protocol. It does no I/O and reads no clock: it takes messages from a
 * link and puts what they say in the flow. What it knows of the flow outlasts each link.
 */
#pragma once

#include "fabrics/inbox.h"
#include "link/link.h"

/* What has come of the grain in one slot. */
struct grain_progress {
    bool known;
    bool counted;
    uint64_t index;
    uint32_t flags;       /* the source's */
    uint64_t losses;      /* the receiver's, when its furthest slices came */
    uint64_t *have;       /* slices that have arrived */
    uint64_t *unverified; /* slices that keep the grain INVALID: uncommitted, or lost on the way */
};

struct receiver {
    struct inbox *inbox;
    struct grain_progress *slots;
    uint64_t source_head;
    uint64_t losses; /* messages that came after a loss */

    struct link_in *link; /* NULL while there is none */
    bool writes;
    uint32_t epochs;
    uint64_t front;  /* the highest index heard of */
    uint64_t latest; /* the grain of the last slices */
    bool has_grant;  /* for the slots from `front` to `front` + the slots ahead */

    /* The SLICES that must come next, if a transfer is under way. */
    uint64_t part_index;
    uint16_t part_start, part_end;
    size_t part_offset;
};

enum receiver_result {
    RECEIVER_EMPTY,
    RECEIVER_ARRIVAL,
    RECEIVER_FAULT, /* the peer broke the protocol, as the last error says: drop the link */
};

bool receiver_init(struct receiver *receiver, struct inbox *inbox);
void receiver_free(struct receiver *receiver);

void receiver_attach(struct receiver *receiver, struct link_in *link, bool writes);
/* Only once the peer can no longer write. */
void receiver_detach(struct receiver *receiver);

/* Reads messages up to the next arrival, and none further. */
enum receiver_result receiver_next(struct receiver *receiver, struct arrival *arrival);
