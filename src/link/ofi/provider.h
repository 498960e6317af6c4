/* One libfabric provider on one local address, with its capabilities and its open fabric. */
#pragma once

#include <stdatomic.h>

#include "libfabric/library.h"
#include "libfabric/quirks.h"
#include "link/channel.h"
#include "link/net.h"

struct ofi_provider {
    atomic_uint references;
    char name[LINK_NAME_MAX]; /* as asked for */
    char node[NET_TEXT_MAX];
    const struct ofi_library *library;
    const struct ofi_quirks *quirks;
    struct fi_info *info; /* followed by its other NICs, if links take turns on them */
    struct fid_fabric *fabric;
    struct ofi_domain *shared; /* see ofi_domain_for_sending */
    struct ofi_provider *next; /* in its set */

    bool connected;    /* its endpoints are FI_EP_MSG, not FI_EP_RDM */
    bool uses_ip;      /* its addresses are socket addresses */
    bool one_stream;   /* an endpoint is one TCP connection */
    bool locks_memory; /* it is a device that needs all memory registered */
    bool layered;      /* it is ofi_rxm or the like, over another provider */
    bool is_shm;
    bool tagged; /* messages go tagged */
};

/* The providers that one target or initiator has opened. Starts as {0}. */
struct ofi_providers {
    struct ofi_provider *first;
};

/*
 * Finds a provider in the set, or opens and adds it. `node` is a local IP address, the name or
 * address of a device, or "". Returns NULL with a last error.
 */
struct ofi_provider *ofi_providers_get(struct ofi_providers *set, const char *name,
                                       const char *node);
void ofi_providers_close(struct ofi_providers *set);

void ofi_provider_release(struct ofi_provider *provider);

/* Lists what a link can use at `local`, or with NULL anywhere. The caller frees it, unless NULL. */
struct fi_info *ofi_provider_query(const struct ofi_library *library, const char *name,
                                   const struct net_address *local);

/* How `info`'s interface is named in a set-up. Returns `node`. */
char *ofi_provider_node(const struct fi_info *info, char node[NET_TEXT_MAX]);

/*
 * The size and number of buffers for messages of `wanted` bytes, or the most that the provider
 * allows.
 */
struct channel_limits ofi_provider_limits(const struct ofi_provider *provider, size_t wanted);

/* The NIC whose turn it is. `turns` counts the turns of one kind of user in this process. */
const struct fi_info *ofi_provider_next_nic(const struct ofi_provider *provider,
                                            atomic_uint *turns);

/* A copy of a NIC's info that binds `port`, where it has ports. NULL with a last error. */
struct fi_info *ofi_provider_info_at(const struct ofi_provider *provider, const struct fi_info *nic,
                                     uint16_t port);

/* Whether `result` is success. If not, the last error names the provider, the call and the cause.
 */
bool ofi_check(const struct ofi_provider *provider, const char *call, ssize_t result);
#define OFI_TRY(provider, function, ...) ofi_check(provider, #function, function(__VA_ARGS__))

#define OFI_CLOSE(object) ((object) ? (void)fi_close(&(object)->fid) : (void)0)

/* An endpoint's own address. */
bool ofi_get_address(const struct ofi_provider *provider, struct fid *endpoint,
                     struct channel_address *address);

/* Converts a socket address. Returns false for an address of any other format. */
bool ofi_address_to_ip(const struct channel_address *address, struct net_address *ip);

/* Keeps the port of a socket address, and takes the rest from `host`. Leaves others alone. */
void ofi_address_set_host(struct channel_address *address, const struct net_address *host);

/* Whether a peer's address is complete. Providers read as many bytes as its format implies. */
bool ofi_check_address(const struct channel_address *address);
