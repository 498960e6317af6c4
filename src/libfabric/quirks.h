/*
 * What the providers of real NICs need beyond what fi_getinfo says of them. Links, trials and the
 * shim follow this table, and docs/providers.md gives the reasons at length.
 */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <strings.h>

#include "base/util.h"

/* Not in libfabric's public headers, but ofi_rxm passes it to verbs, from 1.17 to 2.6 at least. */
#define OFI_MR_NOCACHE (UINT64_C(1) << 60)

struct ofi_quirks {
    const char *provider;
    uint64_t caps;       /* to ask for as well */
    int refused_mr_mode; /* that links must not accept */
    uint64_t mr_flags;   /* to register memory with */
    bool aborts_without_eq;

    size_t queue_size;      /* the most entries to ask for in each direction, or 0 */
    size_t packet_size;     /* the memory that it locks for each of those entries */
    size_t largest_message; /* that is safe to send, or 0 */

    /*
     * Closing an endpoint can hold up its domain for seconds, so each link has a domain of its own.
     * That may be on any NIC, since each reaches every peer.
     */
    bool domain_per_link;
    /* From this prov_version on, a closing endpoint touches only memory that is still registered.
     */
    uint32_t closes_safely_since;

    bool listens_on_one_device;
    bool needs_shared_receives; /* it is ofi_rxm, and does not use them by default */

    const char *needs; /* what to check if nothing gets through, or NULL */
    int full;          /* the error when a NIC has no room for one more link */
    const char *limit; /* what has run out then, or NULL */
};

/* Never NULL: a provider that is not listed has no quirks. */
static inline const struct ofi_quirks *ofi_quirks_of(const char *provider)
{
    static const struct ofi_quirks none = {0};
    static const struct ofi_quirks known[] = {
        {
            .provider = "efa",
            .caps = FI_REMOTE_COMM, /* or it uses shm within a host, and has no descriptor */
            .aborts_without_eq = true,
            .queue_size = 256,
            .packet_size = 9088,
            .domain_per_link = true,
            .closes_safely_since = FI_VERSION(203, 0),
            .needs = "both hosts need a security group that allows all traffic to and from itself",
            .full = FI_ENOMEM,
            .limit = "a link takes a queue pair, of which some NICs have 256 for all users",
        },
        {
            .provider = "cxi",
            .refused_mr_mode = FI_MR_PROV_KEY, /* its own keys open all the process's memory */
            .domain_per_link = true,
            .needs = "both ends need the same VNI (SLINGSHOT_VNIS)",
            .full = FI_ENOSPC,
            .limit = "a link takes a domain, and by default a NIC has 255 domains for all users",
        },
        {
            .provider = "verbs",
            .mr_flags = OFI_MR_NOCACHE, /* or a closed key stays valid, and its memory locked */
            .queue_size = 128, /* 1.17 reserves room in the completion queue for each receive */
            .listens_on_one_device = true,
        },
        {
            .provider = "verbs;ofi_rxm",
            .mr_flags = OFI_MR_NOCACHE,
            .largest_message = 16384, /* it answers a larger one, even on a closed connection */
            .listens_on_one_device = true,
            .needs_shared_receives = true,
        },
    };

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcasecmp(known[i].provider, provider) == 0)
            return &known[i];
    return &none;
}

static inline void ofi_quirks_shorten_queues(const struct ofi_quirks *quirks, struct fi_info *info)
{
    if (quirks->queue_size == 0)
        return;
    info->tx_attr->size = MIN(info->tx_attr->size, quirks->queue_size);
    info->rx_attr->size = MIN(info->rx_attr->size, quirks->queue_size);
}
