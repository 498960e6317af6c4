/*
 * The direct path between two processes of one host. The sender posts entries to a queue in shared
 * memory, which also holds their buffers. A Unix socket passes file descriptors, and wakes an end
 * that sleeps.
 *
 * The receiver does the copying, from a read-only mapping of the source. If the sender wrote into
 * the receiver's ring instead, a sender that was suspended and then replaced could resume and
 * overwrite newer media.
 */
#pragma once

#include <stdatomic.h>

#include "link/direct/common.h"

enum {
    SHARED_ENTRIES = 128,
    SHARED_BUFFERS_OFFSET = 8192,
};

enum entry_type {
    ENTRY_MESSAGE = 1, /* a message, in buffer `from` */
    ENTRY_WRITE = 2,   /* a write, from buffer `from` */
    ENTRY_PULL = 3,    /* a write, from source region `from` at `from_offset` */
};

/* In the host's byte order. The receiver copies an entry before it checks it. */
struct shared_entry {
    uint32_t type, size, from, from_offset, key, offset;
    uint32_t reserved[2];
};

/* One end's state. An end sets its `sleeps`; the other clears that, and sends PACKET_WAKE. */
struct shared_end {
    _Alignas(64) _Atomic uint64_t count; /* of entries: the sender's posted, the receiver's taken */
    _Alignas(64) _Atomic uint32_t sleeps;
};

struct shared_queue {
    struct shared_end sender, receiver;
    struct shared_entry entries[SHARED_ENTRIES];
};

/* The socket's packets. The first two come with a descriptor. */
enum packet_type {
    PACKET_QUEUE = 1,  /* `value` is the token */
    PACKET_SOURCE = 2, /* `value` is the region */
    PACKET_WAKE = 3,
    PACKET_FORGET = 4, /* `value` has a first region in its upper half, and a count in its lower */
};

struct packet {
    uint64_t type, value;
};

static inline size_t shared_stride(const struct channel_limits *limits)
{
    return howmany((size_t)limits->buffer_size, 64) * 64;
}

static inline size_t shared_size(const struct channel_limits *limits)
{
    return SHARED_BUFFERS_OFFSET + shared_stride(limits) * limits->window;
}

static inline uint8_t *shared_buffer(struct shared_queue *queue,
                                     const struct channel_limits *limits, uint32_t buffer)
{
    return (uint8_t *)queue + SHARED_BUFFERS_OFFSET + buffer * shared_stride(limits);
}

/* `file` is -1 for none. Sets errno. */
bool packet_send(int socket, struct packet packet, int file);

/*
 * Returns false if no packet has come or the channel has failed. `*file` is a descriptor for the
 * caller to close, or -1.
 */
bool packet_receive(struct direct *direct, struct packet *packet, int *file);

/* Stores our count, and wakes the other end if it sleeps. */
void shared_publish(struct direct *direct, struct shared_end *own, struct shared_end *other,
                    uint64_t count);

/* Asks to be woken. Returns whether the other end's count is still `seen`. */
bool shared_arm(struct shared_end *own, const struct shared_end *other, uint64_t seen);
