/*
 * The target's half of Weft's protocol. It does no I/O and reads no clock: it takes messages from a
 * link, checks each against the local flow, and passes its media to the flow's ring.
 */
#pragma once

#include "fabrics/inbox.h"
#include "fabrics/weft/merger.h"
#include "link/link.h"

/* What the initiator does, once it has read all our replies. */
enum peer_state {
    PEER_NEW,
    PEER_SENDING,
    PEER_STOPPING, /* it has been told to stand by, and has not yet said STOPPED */
    PEER_STOPPED,
};

struct receiver {
    struct inbox *inbox;
    uint64_t source_head; /* the last that it was told, on any link */

    struct link_in *link; /* NULL while there is none */
    bool writes;
    uint64_t implied_epoch; /* for version 1, whose messages name none */
    uint32_t rewinds;       /* the REWIND messages read on this link */
    uint64_t front;         /* the highest index heard of */
    uint64_t latest;        /* the grain of the last slices */
    bool has_claim;
    uint64_t claimed; /* the highest index that may be written */

    /* The SLICES that must come next, if a transfer is under way. */
    struct weft_slot_key part_key;
    uint16_t part_start, part_end;
    size_t part_offset;
    uint32_t part_generation; /* of its slot */
    bool part_is_dropped;     /* some of it was not copied, so none of it may land */

    /* Where the link is one path among several. The caller sets `now` before each call. */
    struct selector *selector; /* NULL if it is not */
    struct merger *merger;     /* NULL unless the paths' media is merged */
    struct path *path;
    uint64_t now;
    enum peer_state peer;
    struct share share; /* as the peer was last told */
};

enum receiver_result {
    RECEIVER_EMPTY,
    RECEIVER_ARRIVAL,
    RECEIVER_FAULT,    /* the peer broke the protocol, as the last error says: drop the link */
    RECEIVER_EXPELLED, /* the peer does not say that it has stopped writing: drop the link */
};

/* A receiver starts as {.inbox = ...}, and as a path also has its selector, merger and path. */
void receiver_attach(struct receiver *receiver, struct link_in *link, bool writes,
                     uint64_t round_trip);
/* Only once the peer can no longer write. */
void receiver_detach(struct receiver *receiver);

/* Reads messages up to the next arrival, and none further. */
enum receiver_result receiver_next(struct receiver *receiver, struct arrival *arrival);
