/*
 * A channel is one connection's way to copy: what a back end gives the link. It moves messages, in
 * any order, and writes, from the end that dialled to the other. It has no flow control: the sender
 * must never have more messages out than the receiver has buffers.
 *
 * Operations are numbered from 1, and count as completed in that order.
 */
#ifndef WEFT_LINK_CHANNEL_H
#define WEFT_LINK_CHANNEL_H

#include "base/util.h"
#include "link/link.h"

enum {
    CHANNEL_ADDRESS_MAX = 512,
    CHANNEL_RAW_KEY_MAX = 128,
    CHANNEL_WINDOW_MAX = 64,
};

/* As a write's source: the buffer that `buffer` returned. */
#define CHANNEL_BUFFER UINT32_MAX

struct channel_address {
    uint32_t format; /* libfabric's */
    uint16_t size;
    uint8_t bytes[CHANNEL_ADDRESS_MAX];
};

/* What a peer needs to write to a region. */
struct channel_key {
    uint64_t address, size, key;
    uint16_t raw_size; /* if not 0, `raw` stands for `key` until the key is imported */
    uint8_t raw[CHANNEL_RAW_KEY_MAX];
};

struct channel_limits {
    uint32_t buffer_size;
    uint32_t window; /* buffers at each end */
};

struct channel_write {
    const struct channel_key *to;
    uint32_t from; /* a source region, or CHANNEL_BUFFER */
    size_t from_offset, to_offset, size;
    bool has_data; /* give the peer a completion, with `data` */
    uint32_t data;
};

struct channel_message {
    const uint8_t *bytes; /* NULL: a write with `data` has landed */
    size_t size;
    uint32_t data;
    uint32_t buffer;
};

struct channel {
    const struct channel_ops *ops;
    struct channel_limits limits;
    size_t write_size; /* the largest; 0 if the provider has no remote write */
    bool one_stream;   /* nothing overtakes anything */
    bool wakes; /* the poller hears of all that needs a step; else the caller must look in time */
    bool up;
    char failure[LINK_TEXT_MAX]; /* "" until it fails, which is for good */
    uint64_t posted, completed;
    uint64_t moved; /* may also count the progress within an operation */
};

struct channel_ops {
    /* Moves data. With `thorough`, or until it is up, also looks after the connection. */
    void (*step)(struct channel *channel, bool thorough);
    /* Whether it is safe to sleep on the poller. */
    bool (*may_sleep)(struct channel *channel);
    void (*close)(struct channel *channel);

    /* For channels that need no connection, else NULL: their own address, and their peer's. */
    void (*address)(struct channel *channel, struct channel_address *address);
    void (*set_peer)(struct channel *channel, const struct channel_address *address);
    /* Data has crossed, so that neither end will look the other up again. May be NULL. */
    void (*settle)(struct channel *channel);

    /* Sending. `buffer` returns NULL, and `write` false, when there is no room for now. */
    uint8_t *(*buffer)(struct channel *channel);
    void (*send)(struct channel *channel, size_t size);
    bool (*write)(struct channel *channel, const struct channel_write *write);
    /* Makes regions fit to write from, at the cost of a copy if need be. Returns a remark or "". */
    const char *(*use_sources)(struct channel *channel, const struct link_memory *sources);
    /* Only for channels that have raw keys. */
    bool (*import_key)(struct channel *channel, struct channel_key *key);

    /* Receiving. Each message received is released. */
    bool (*receive)(struct channel *channel, struct channel_message *message);
    void (*release)(struct channel *channel, uint32_t buffer);
    /* Lets the peer write to regions, until the channel closes. Once only. Sets the last error. */
    bool (*expose)(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys);
};

static inline bool channel_failed(const struct channel *channel)
{
    return channel->failure[0] != '\0';
}

static inline void channel_settle(struct channel *channel)
{
    if (channel->ops->settle)
        channel->ops->settle(channel);
}

static inline bool channel_busy(const struct channel *channel)
{
    return channel->completed < channel->posted;
}

#endif
