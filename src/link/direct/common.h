/* What the sending and the receiving halves of both direct paths have in common. */
#pragma once

#include "link/direct/direct.h"

/* The tail of a write. Copying it takes about as long as the sender needs to wake and respond. */
#define DIRECT_TAIL ((size_t)128 << 10)
#define DIRECT_WRITE_MAX ((size_t)1 << 30)

#define DIRECT_REMARK "Weft's direct path stands in for libfabric's"

/* The `limits` operation of both back ends. */
bool direct_find_limits(const struct channel_setup *setup, size_t wanted,
                        struct channel_limits *limits);

/* The first member of each half. */
struct direct {
    struct channel channel;
    struct poller *poller;
    int fd;
    struct tls *tls; /* of an encrypted stream; otherwise NULL */

    const struct link_memory *sources; /* a sender's */
    /* A receiver's. A key is an index here. A muted one has no base, and a gap no size either. */
    struct link_region *regions;
    uint32_t region_count;
    uint64_t landed_at; /* when a write landed, if no message has come since; else 0 */
};

/* Allocates a half of `size` bytes. Takes over `fd`, which may be -1, even if it fails. */
struct direct *direct_create(size_t size, const struct channel_ops *ops, int fd,
                             struct channel_limits limits, struct poller *poller);
void direct_destroy(struct direct *direct);

/* These fail the channel. The first returns false. An `error` of 0 means that the peer closed. */
bool direct_fail(struct direct *direct, const char *reason);
void direct_fail_io(struct direct *direct, int error);
/* Takes the result of recv, and returns how much came. An error or the end fails the channel. */
size_t direct_received(struct direct *direct, ssize_t got);

bool direct_expose(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys);
void direct_revoke(struct channel *channel, const struct channel_key *keys, uint32_t count);
void direct_mute(struct channel *channel, const struct channel_key *keys, uint32_t count);

/* Gives a write's destination, or NULL if its key is muted. Fails the channel if it has none. */
bool direct_place(struct direct *direct, uint64_t key, uint64_t offset, uint64_t size,
                  uint8_t **place);

/* Whether a write has just landed. Its message follows within microseconds, so do not sleep. */
bool direct_expects_message(const struct direct *direct);
