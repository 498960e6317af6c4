/*
 * A channel is the data connection of a link, which a back end creates (backend.h). It carries
 * messages and remote writes from the end that dialled to the end that listened.
 *
 * A channel only copies. Unless it is one stream, it may deliver messages out of order, and has no
 * flow control, so the sender must never have more messages in flight than the receiver has
 * buffers. outbound.c and inbound.c add order and flow control.
 *
 * Sends and writes are called operations. They are numbered from 1, and one counts as completed
 * only when all those before it have completed.
 */
#pragma once

#include "base/frame.h"
#include "base/util.h"
#include "link/link.h"

enum {
    CHANNEL_ADDRESS_MAX = 512,
    CHANNEL_RAW_KEY_MAX = 128,
    CHANNEL_WINDOW_MAX = 64,
};

/* In place of a source region: write from the buffer that the `buffer` operation returned. */
#define CHANNEL_BUFFER UINT32_MAX

struct channel_address {
    uint32_t format; /* libfabric's address format, such as FI_SOCKADDR_IN */
    uint16_t size;
    uint8_t bytes[CHANNEL_ADDRESS_MAX];
};

/* What a peer needs to write to a region. */
struct channel_key {
    uint64_t address, size, key;
    uint16_t raw_size; /* if not 0, `raw` stands for `key` until the key is imported */
    uint8_t raw[CHANNEL_RAW_KEY_MAX];
    uint32_t handle; /* for `revoke`; it is not sent */
};

struct channel_limits {
    uint32_t buffer_size;
    uint32_t window; /* buffers at each end */
};

struct channel_write {
    const struct channel_key *to;
    uint32_t from; /* a source region, or CHANNEL_BUFFER */
    size_t from_offset, to_offset, size;
    bool has_data; /* give the peer a completion that carries `data` */
    uint32_t data;
};

struct channel_message {
    const uint8_t *bytes; /* NULL if this reports a write that carried `data` */
    size_t size;
    uint32_t data;
    uint32_t buffer;
};

struct channel {
    const struct channel_ops *ops;
    struct channel_limits limits;
    size_t write_size;    /* the largest write; 0 if the provider has no remote write */
    bool one_stream;      /* all operations arrive in order, as on one TCP connection */
    bool writes_in_order; /* as in struct link_out */
    bool wakes;           /* it wakes the poller when it needs a step; if not, it must be polled */
    bool goes_back;       /* it can also carry a stream of bytes from the receiver to the sender */
    bool up;
    const char *needs;           /* what to check if nothing gets through, or NULL */
    char failure[LINK_TEXT_MAX]; /* "" until the channel fails, which is final */
    uint64_t posted, completed;
    uint64_t moved; /* changes with progress inside an operation, where that is known */
};

struct channel_ops {
    /* Moves data. It also checks the connection if `thorough` is set or the channel is not up. */
    void (*step)(struct channel *channel, bool thorough);
    /* Whether it is safe to sleep on the poller. */
    bool (*may_sleep)(struct channel *channel);
    void (*close)(struct channel *channel);

    /* These give the channel's own address and take its peer's. Either may be NULL. */
    void (*address)(struct channel *channel, struct channel_address *address);
    void (*set_peer)(struct channel *channel, const struct channel_address *address);
    /* Says that data has crossed, so the endpoints' names are no longer needed. May be NULL. */
    void (*settle)(struct channel *channel);

    /* Sending. When there is no room yet, `buffer` returns NULL and `write` returns false. */
    uint8_t *(*buffer)(struct channel *channel);
    void (*send)(struct channel *channel, size_t size);
    bool (*write)(struct channel *channel, const struct channel_write *write);
    /* The most bytes that may not have reached the peer's host yet. UINT64_MAX stands for all. */
    uint64_t (*unacknowledged)(struct channel *channel);
    /* The network's smoothed round trip, with its queues, or 0 if unknown. It may be NULL. */
    uint64_t (*round_trip)(struct channel *channel);
    /* The bytes a second at which the network last delivered, or 0 if unknown. It may be NULL. */
    uint64_t (*delivery_rate)(struct channel *channel);
    /* Prepares regions to be written from. Returns a remark if that took a detour, or else "". */
    const char *(*use_sources)(struct channel *channel, const struct link_memory *sources);
    /*
     * For sources that change. The first prepares a range of regions that has been filled in, and
     * sets the last error. The second forgets it, once its writes have completed. Either may be
     * NULL.
     */
    bool (*add_sources)(struct channel *channel, uint32_t first, uint32_t count);
    void (*drop_sources)(struct channel *channel, uint32_t first, uint32_t count);
    /* Converts a peer's raw key (FI_MR_RAW) into one that `write` can use. May be NULL. */
    bool (*import_key)(struct channel *channel, struct channel_key *key);

    /* If it `goes_back`: the sender reads that stream, and the receiver writes it. */
    frame_io *read_back, *write_back;

    /* Receiving. The caller must release the buffer of each message that it receives. */
    bool (*receive)(struct channel *channel, struct channel_message *message);
    void (*release)(struct channel *channel, uint32_t buffer);
    /* Lets the peer write to more regions, until the channel closes. Sets the last error. */
    bool (*expose)(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys);
    /* Closes keys early. A write to one of them, even one under way, may fail the channel. */
    void (*revoke)(struct channel *channel, const struct channel_key *keys, uint32_t count);
    /*
     * Throws away all that is written to these keys from now on, until they are revoked. It is NULL
     * unless the receiver does the copying.
     */
    void (*mute)(struct channel *channel, const struct channel_key *keys, uint32_t count);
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

/* A sender's buffers, which are taken and given back in the same order. */
struct buffer_ring {
    uint32_t next, in_use;
};

static inline uint32_t buffer_ring_peek(struct buffer_ring *ring)
{
    /* A link that keeps up uses the same buffer each time, and touches no more memory. */
    if (ring->in_use == 0)
        ring->next = 0;
    return ring->next;
}

static inline uint32_t buffer_ring_take(struct buffer_ring *ring, uint32_t window)
{
    const uint32_t taken = ring->next;

    ring->next = (taken + 1) % window;
    ring->in_use++;
    return taken;
}
