/* Channels over libfabric, on connected and connectionless endpoints. */
#ifndef WEFT_LINK_OFI_CHANNEL_H
#define WEFT_LINK_OFI_CHANNEL_H

#include "link/backend.h"
#include "link/ofi/passive.h"
#include "link/ofi/shared_cq.h"

extern const struct backend ofi_backend;

struct ofi_channel_config {
    struct ofi_provider *provider;
    struct poller *poller;
    struct channel_limits limits;
    size_t queue_depth;    /* of completions, at least; may be 0 */
    struct ofi_pool *pool; /* to share queues from, for a channel that will not write; or NULL */
    /* The rest is for receivers, and may be left out. */
    struct ofi_domain *domain; /* to use instead of a new one */
    uint16_t port;             /* of a connectionless endpoint */
    const char *segment;       /* the name of a shm endpoint; whatever has that name is removed */
};

/* These return NULL with a last error. A `token` of 0 is not sent. */
struct channel *ofi_channel_dial(const struct ofi_channel_config *config,
                                 const struct channel_address *to, uint64_t token);
/* `request` is NULL for a connectionless provider. */
struct channel *ofi_channel_accept(const struct ofi_channel_config *config,
                                   struct ofi_request *request);

/* Forgets the failure of a connectionless receiver, which one peer's bad write does not break. */
void ofi_channel_revive(struct channel *channel);

bool ofi_channel_has_arrivals(struct channel *channel);

/* For memory that must be exposed apart from the channel's own life. */
struct fid_ep *ofi_channel_endpoint(struct channel *channel);

#endif
