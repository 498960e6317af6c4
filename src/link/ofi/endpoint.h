/* The state of a libfabric channel. Only the files that are named below include this. */
#pragma once

#include <rdma/fi_endpoint.h>
#include <sys/queue.h>

#include "link/ofi/channel.h"
#include "link/ofi/trylock.h"

enum {
    OFI_OPERATIONS_MAX = 128,
    OFI_ARRIVALS_MAX = 128,
    OFI_BACK_SIZE = 256, /* the largest message that goes back to the sender */
};

/* A send or a write, from when it is accepted until all before it have completed too. */
struct ofi_operation {
    struct fi_context2 context; /* first: completions point at it */
    struct iovec local;
    void *descriptor;
    uint64_t flags, address, key, data;
    bool is_write, has_buffer, done;
};

struct ofi_endpoint {
    struct channel channel;
    struct ofi_provider *provider;
    struct poller *poller;
    struct ofi_domain *domain;
    struct fi_info *info;
    struct fid_ep *ep;
    /* It has either `queue`, a share of queues that are used under the pool's lock, or `cq`. */
    struct ofi_pool *pool;
    struct ofi_queue *queue;
    struct fid_cq *cq;
    int cq_fd;
    struct ofi_events events; /* of a connected endpoint, or of one that would abort without */
    bool settled, has_sought_socket;
    int socket;        /* see ofi_channel_socket() */
    struct fid_av *av; /* of a connectionless endpoint */
    fi_addr_t peer;
    struct channel_address own_address, peer_address;
    struct ofi_exposure exposure;
    uint64_t *imported_keys;
    size_t imported_count;

    /* A sender's or a receiver's `window` buffers. */
    bool sends;
    uint8_t *buffers;
    size_t buffer_stride;
    struct fid_mr *buffers_mr;
    void *buffers_descriptor;

    /* Operation n is at (n - 1) % OFI_OPERATIONS_MAX. The provider has the first `handed_over`. */
    struct ofi_operation operations[OFI_OPERATIONS_MAX];
    uint64_t handed_over;
    uint32_t operation_limit;
    struct buffer_ring ring;

    /* Those buffers at a receiver. At a sender, small ones behind them for what goes back. */
    uint8_t *receive_buffers;
    size_t receive_size, receive_stride;
    uint32_t receive_count;
    struct fi_context2 receives[CHANNEL_WINDOW_MAX];
    uint64_t unposted; /* a bit for each receive that the provider has yet to take */
    struct channel_message arrivals[OFI_ARRIVALS_MAX];
    uint32_t first_arrival, arrival_count;

    /* See segments.c. */
    LIST_ENTRY(ofi_endpoint) in_process;
    bool listed, closed;
    struct ofi_trylock trylock;
};

static inline struct ofi_endpoint *ofi_endpoint_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct ofi_endpoint, channel);
}

/* endpoint.c: opening and closing. */
void ofi_endpoint_fail(struct ofi_endpoint *endpoint); /* for the last error */
void ofi_endpoint_destroy(struct ofi_endpoint *endpoint);

/* closer.c. The endpoint must share no domain, and no poller may watch it. */
void ofi_endpoint_destroy_apart(struct ofi_endpoint *endpoint);

/* transfer.c: moving data. */
void ofi_step(struct channel *channel, bool thorough);
uint8_t *ofi_buffer(struct channel *channel);
void ofi_send(struct channel *channel, size_t size);
bool ofi_write(struct channel *channel, const struct channel_write *write);
bool ofi_receive(struct channel *channel, struct channel_message *message);
void ofi_release(struct channel *channel, uint32_t buffer);
frame_io ofi_read_back, ofi_write_back;
void ofi_post_receives(struct ofi_endpoint *endpoint);

/* segments.c: the shm provider's files. */
bool ofi_segment_name(struct ofi_endpoint *endpoint, const char *name);
bool ofi_segment_share_trylock(struct ofi_endpoint *endpoint);
void ofi_segment_list(struct ofi_endpoint *endpoint);
void ofi_segment_unlink_both(struct ofi_endpoint *endpoint);
void ofi_segment_close(struct ofi_endpoint *endpoint);
