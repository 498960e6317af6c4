/*
 * Channels over libfabric, on connected (FI_EP_MSG) and connectionless (FI_EP_RDM) endpoints. A
 * link gets them through `ofi_backend`. The MXL SDK's protocol, which has no handshake, opens them
 * with the functions here.
 */
#pragma once

#include "link/backend.h"
#include "link/ofi/passive.h"
#include "link/ofi/shared_cq.h"

extern const struct backend ofi_backend;

struct ofi_channel_config {
    struct ofi_provider *provider;
    struct poller *poller;
    struct channel_limits limits;
    size_t queue_depth;    /* the least size of the completion queue; may be 0 */
    struct ofi_pool *pool; /* to share queues from, for a channel that will not write; or NULL */
    uint8_t dscp;          /* for the traffic class; 0 leaves the provider's own */
    bool carries_replies;  /* it is to go back too, if the provider allows */
    /* The rest is for receivers, and may be left out. */
    struct ofi_domain *domain; /* to use instead of a new one */
    const struct fi_info *nic; /* that domain's */
    uint16_t port;             /* of a connectionless endpoint */
    const char *segment;       /* the name of a shm endpoint; whatever has that name is removed */
};

/* These return NULL with a last error. A `token` of 0 is not sent. */
struct channel *ofi_channel_dial(const struct ofi_channel_config *config,
                                 const struct channel_address *to, uint64_t token);
/* `request` is NULL for a connectionless provider. */
struct channel *ofi_channel_accept(const struct ofi_channel_config *config,
                                   struct ofi_request *request);

/* Clears the failure of a connectionless receiver, whose endpoint survives one peer's bad write. */
void ofi_channel_revive(struct channel *channel);

/* The provider's socket under a sender that is one stream, or -1 if it cannot be found. */
int ofi_channel_socket(struct channel *channel);

bool ofi_channel_has_arrivals(struct channel *channel);

/* The channel's endpoint, for binding memory that is exposed independently of the channel. */
struct fid_ep *ofi_channel_endpoint(struct channel *channel);
