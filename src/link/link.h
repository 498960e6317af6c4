/*
 * A link, as the media protocol above it sees it. A link runs one way, and is reliable and ordered.
 * The sending end sends messages and writes into the receiver's memory, and the receiving end sends
 * short replies back. A link knows nothing of media.
 *
 * A link is made of a control connection (control.h) and a channel (channel.h). A dialer creates
 * the sending end, and a listener the receiving end.
 *
 * No call here blocks or fails. When a link breaks, its dialer or listener calls the `down` hook,
 * and the link must not be used after that.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"

enum {
    LINK_SECRET_SIZE = 32,
    LINK_DESCRIPTION_MAX = 256, /* bytes in which a dialer describes its media */
    LINK_REPLY_MAX = 256,
    LINK_TEXT_MAX = 384,
    LINK_NAME_MAX = 64,
    LINK_DSCP_MAX = 63,
    LINK_REGIONS_MAX = 65536,
    LINK_HANDSHAKE_TRIPS = 10, /* about how many round trips it takes to bring a link up */
};

/* A local network's round trip is shorter than this. */
#define LINK_FAR (2 * NS_PER_MS)

static inline bool link_is_far(uint64_t round_trip)
{
    return round_trip >= LINK_FAR;
}

/* A range of memory that remote writes read from or write to. */
struct link_region {
    uint8_t *base;
    size_t size;
};

struct link_memory {
    const struct link_region *regions;
    uint32_t count;
    /*
     * For sources only. Opens the file that a region maps from offset 0, with the flags of open(2).
     * Returns a descriptor, or -1.
     */
    int (*open)(void *context, uint32_t region, int flags);
    void *context;
    /* Regions come and go while the link is up, as on a lane. There are none when it comes up. */
    bool changes;
};

struct link_write {
    uint32_t from, to; /* indices of a source and a target region */
    size_t from_offset, to_offset, size;
    const struct channel_key *key; /* if not NULL, it stands for `to`, as on a lane */
};

/* The sending end. */
struct link_out {
    const struct link_out_ops *ops;
    size_t message_size; /* the largest */
    size_t write_size;   /* the largest write; 0 if the link cannot write */
    /* The receiver does the copying, and lands a write only after it has consumed earlier messages.
     */
    bool writes_in_order;
    uint16_t version; /* of the protocol, as the handshake agreed it */
};

struct link_out_ops {
    /*
     * Returns a buffer for the next message, or NULL if there is no room yet. The buffer is valid
     * until the next call on the link, which is usually `send`.
     */
    uint8_t *(*buffer)(struct link_out *link);
    void (*send)(struct link_out *link, size_t size);
    /* Starts a write. Returns a ticket for `landed`, or 0 if there is no room yet. */
    uint64_t (*write)(struct link_out *link, const struct link_write *write);
    /*
     * Whether the writes up to that ticket have finished reading their sources, and cannot be
     * overtaken by a message sent from now on.
     */
    bool (*landed)(const struct link_out *link, uint64_t ticket);
};

/* The receiving end. */
struct link_in {
    const struct link_in_ops *ops;
    uint16_t version;
};

struct link_in_ops {
    /* Returns the next message, or NULL if none has come. It stays valid until `consume`. */
    const uint8_t *(*next)(struct link_in *link, size_t *size);
    void (*consume)(struct link_in *link);
    void (*reply)(struct link_in *link, const uint8_t *reply, size_t size);
};

/* Why one end refused the other. These numbers are sent in REFUSE frames. */
enum link_refusal {
    LINK_NOT_REFUSED = 0,
    LINK_REFUSED_VERSION = 1,
    LINK_REFUSED_SECRET = 2,
    LINK_REFUSED_FORMAT = 3,
    LINK_REFUSED_BUSY = 4,
    LINK_REFUSED_PROVIDER = 5,
    LINK_REFUSED_ENCRYPTION = 6,
};

/* The parameters that the two ends of a new link have agreed on. */
struct link_params {
    char provider[LINK_NAME_MAX];
    char peer[128];
    char choice[LINK_TEXT_MAX]; /* why this path was chosen, in words */
    uint64_t round_trip;
    bool writes, encrypted;
    bool direct; /* libfabric is bypassed: see direct/direct.h */
};
