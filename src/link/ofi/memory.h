/* Opens libfabric domains and registers memory with them. Failures set the last error. */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "link/ofi/provider.h"

struct ofi_source {
    uint8_t *base; /* the region's, or that of a second mapping of it */
    size_t mapped; /* the size of that second mapping, or 0 */
    struct fid_mr *mr;
    void *descriptor;
};

struct ofi_domain {
    unsigned references;
    struct ofi_provider *provider;
    struct fid_domain *fid;

    struct ofi_source *sources;
    uint32_t source_count;
    const struct link_memory *changing; /* the sources, if they come and go; else NULL */
    bool staged; /* the sources could not be registered, and must be copied */
    char remark[LINK_TEXT_MAX];
};

/* Regions that a peer may write to. Starts as {0}. */
struct ofi_exposure {
    struct fid_mr **mrs; /* by a key's handle; NULL where one has been revoked */
    uint32_t count;
};

/* Opens a new domain, in which no other peer's keys are valid. `info` may be NULL. */
struct ofi_domain *ofi_domain_open(struct ofi_provider *provider, const struct fi_info *info);

/*
 * A domain for a sender on `nic`. Senders share one if the provider allows it, and if that avoids
 * locking the sources once for each.
 */
struct ofi_domain *ofi_domain_for_sending(struct ofi_provider *provider, const struct fi_info *nic);
void ofi_domain_release(struct ofi_domain *domain); /* takes NULL */

/* Sets the last error for the libfabric error `result` in locking `needed` bytes. Returns false. */
bool ofi_explain_locking(const struct ofi_provider *provider, int result, size_t needed);

/* Registers local buffers if the provider needs it, and otherwise leaves `*mr` NULL. */
bool ofi_register_local(struct ofi_domain *domain, struct fid_ep *ep, void *base, size_t size,
                        uint64_t access, struct fid_mr **mr);

/*
 * Fills in `sources`, once for the domain. It registers the regions as they are if it can, and else
 * through a second mapping that is writable during registration. If both fail it sets `staged`. It
 * returns false only when out of memory.
 */
bool ofi_use_sources(struct ofi_domain *domain, struct fid_ep *ep,
                     const struct link_memory *memory);
void ofi_drop_sources(struct ofi_domain *domain);

/* These register and drop a range of sources that change. There is no staging for them. */
bool ofi_add_source_range(struct ofi_domain *domain, struct fid_ep *ep, uint32_t first,
                          uint32_t count);
void ofi_drop_source_range(struct ofi_domain *domain, uint32_t first, uint32_t count);

/*
 * Registers more regions for remote write. A key that is not 0 on entry is requested again. The
 * others are random, or chosen by the provider.
 */
bool ofi_expose(struct ofi_exposure *exposure, struct ofi_domain *domain, struct fid_ep *ep,
                const struct link_region *regions, uint32_t count, struct channel_key *keys);
void ofi_revoke_keys(struct ofi_exposure *exposure, const struct channel_key *keys, uint32_t count);
void ofi_revoke(struct ofi_exposure *exposure); /* all of them */
