/*
 * A back end is one way to carry a link's data: libfabric, a direct TCP stream, or direct shared
 * memory. Its table below creates channels, and each channel brings its own table for moving data
 * (channel.h). The rest of the link uses only these two tables.
 *
 *     listening end                              dialling end
 *     limits
 *     listen  ---- ACCEPT, with an address --->  limits
 *     accept  <--- the back end's connection --  dial
 *
 * "Where to add things" in docs/architecture.md has the steps for adding a back end.
 */
#pragma once

#include "link/channel.h"
#include "link/control.h"
#include "link/net.h"

/* What a target or an initiator provides to all its links. It must outlive them. */
struct link_resources {
    const char *node; /* the local address or device; "" follows the control connection */
    struct poller *poller;
    struct ofi_providers *providers;
    struct ofi_pool *pool;       /* queues for links that only send messages to share, or NULL */
    struct ofi_passive *passive; /* a passive endpoint that the target already has, or NULL */
    size_t queue_depth;          /* the least size of a completion queue; may be 0 */
    bool encrypt;                /* refuse any link that is not encrypted */
    uint8_t dscp;                /* to mark what this end sends with; 0 for none */
};

/* One channel that is being set up, at either end. */
struct channel_setup {
    const struct backend *backend;
    const struct link_resources *resources;
    const char *provider;
    struct net_address local, peer; /* the two ends of the control connection */
    uint16_t port;                  /* to listen on, if the back end needs a port; 0 is any */
    bool writes;                    /* the channel may be used for remote writes */
    uint64_t token;                 /* the listening end's random name for the channel */
    struct channel_limits limits;   /* as agreed by the two ends */
    const uint8_t *key;             /* of the control connection's TLS; NULL in the clear */
    /*
     * At the dialling end, if the peer made the control connection: a second one that it made. A
     * back end that takes it sets it to -1. Otherwise this is NULL.
     */
    int *spare;

    struct channel *channel; /* the result, which the caller closes */
    void *listening;         /* the back end's own state, from `listen` to `stop_listening` */
};

/* No operation blocks. Those that return bool set the last error when they return false. */
struct backend {
    const char *provider; /* the provider that it replaces; NULL if it serves every provider */
    uint32_t flag;        /* its bit in OFFER and ACCEPT; libfabric, the default, has none */
    const char *remark;   /* added to the reason for the choice in a link's status, or "" */
    bool encrypts;        /* it encrypts its channel if the set-up has a key */

    /* Whether it takes libfabric to make sense of this local node. It may not be NULL. */
    bool (*needs_libfabric)(const char *node);

    /*
     * Finds the largest buffers that it can offer, up to `wanted` bytes each. Fails if the back end
     * cannot be used on this host. `dial` and `listen` follow only a success.
     */
    bool (*limits)(const struct channel_setup *setup, size_t wanted, struct channel_limits *limits);

    /* Creates the sending channel and starts to connect it to the address that `listen` gave. */
    bool (*dial)(struct channel_setup *setup, const struct channel_address *address);

    /* Gets ready for the peer, and fills in any address. It may create the channel at once. */
    bool (*listen)(struct channel_setup *setup, struct channel_address *address);

    /*
     * Creates the receiving channel if the peer has connected. It is called at every sweep after
     * `listen`, with `offered` NULL. It is also called when a second connection to the control port
     * presents the token, and may then take that connection's socket. It is NULL if `listen` always
     * creates the channel.
     */
    bool (*accept)(struct channel_setup *setup, struct control *offered);

    /* These two are called only if `listen` has set `listening`. */
    uint64_t (*accept_deadline)(struct channel_setup *setup, uint64_t now);
    void (*stop_listening)(struct channel_setup *setup);
};

/* The flags of all the back ends that can serve `provider`; or with NULL, of every back end. */
uint32_t backend_flags(const char *provider);

/* The first back end in the list that serves `provider` and needs no flag beyond `flags`. */
const struct backend *backend_choose(const char *provider, uint32_t flags);

/* Sets `setup->backend` in the same way. Fails if the link has a key, and that cannot encrypt. */
bool backend_assign(struct channel_setup *setup, uint32_t flags);

/* Whether an end that is set up so could encrypt a link. `provider` may be "". Sets the last error.
 */
bool backend_can_encrypt(const char *provider, bool direct);

/* The default is last in the list, so there is no other back end to fall back to. */
static inline bool backend_is_default(const struct backend *backend)
{
    return backend->flag == 0;
}
