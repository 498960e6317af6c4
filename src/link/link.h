/*
 * A link, as the protocol above it sees it: one way, reliable and in order. It carries messages,
 * writes into the peer's memory, and brings short replies back. It knows nothing of media.
 *
 * No call blocks or fails. When the link breaks, its owner takes it away.
 */
#ifndef WEFT_LINK_LINK_H
#define WEFT_LINK_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LINK_SECRET_SIZE = 32,
    LINK_DESCRIPTION_MAX = 256, /* what the ends tell each other of their media */
    LINK_REPLY_MAX = 256,
    LINK_TEXT_MAX = 384,
    LINK_NAME_MAX = 64,
    LINK_REGIONS_MAX = 65536,
};

/* Memory that is written from or to. */
struct link_region {
    uint8_t *base;
    size_t size;
};

struct link_memory {
    const struct link_region *regions;
    uint32_t count;
    /* Of sources: opens the file that a region maps from its start, with open(2)'s flags; or -1. */
    int (*open)(void *context, uint32_t region, int flags);
    void *context;
};

struct link_write {
    uint32_t from, to; /* regions */
    size_t from_offset, to_offset, size;
};

/* The sending end. */
struct link_out {
    const struct link_out_ops *ops;
    size_t message_size; /* the largest */
    size_t write_size;   /* the largest; 0 if the link cannot write */
};

struct link_out_ops {
    /* Room for the next message, or NULL for now. Another call on the link takes it back. */
    uint8_t *(*buffer)(struct link_out *link);
    void (*send)(struct link_out *link, size_t size);
    /* Returns a ticket, or 0 if there is no room for now. */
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
};

struct link_in_ops {
    /* The next message, or NULL for now. It stays until it is consumed. */
    const uint8_t *(*next)(struct link_in *link, size_t *size);
    void (*consume)(struct link_in *link);
    void (*reply)(struct link_in *link, const uint8_t *reply, size_t size);
};

/* Why one end turned the other down. These numbers are on the wire. */
enum link_refusal {
    LINK_NOT_REFUSED = 0,
    LINK_REFUSED_VERSION = 1,
    LINK_REFUSED_SECRET = 2,
    LINK_REFUSED_FORMAT = 3,
    LINK_REFUSED_BUSY = 4,
    LINK_REFUSED_PROVIDER = 5,
};

/* What the two ends of a new link settled on. */
struct link_params {
    char provider[LINK_NAME_MAX];
    char peer[128];
    char choice[LINK_TEXT_MAX]; /* why */
    bool writes;
    bool direct; /* see direct/direct.h */
};

#endif
