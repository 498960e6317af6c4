/* A libfabric completion queue, whose failures are read in line with its successes. */
#ifndef WEFT_LINK_OFI_COMPLETIONS_H
#define WEFT_LINK_OFI_COMPLETIONS_H

#include "link/ofi/memory.h"

enum {
    OFI_COMPLETION_BATCH = 16
};

struct ofi_completion {
    void *context;
    size_t size;
    int error; /* positive, or 0 */
    bool has_data;
    uint32_t data;
};

/* With a descriptor to wait on, where the provider has one. NULL with a last error. */
struct fid_cq *ofi_completions_open(struct ofi_domain *domain, size_t depth);

/* Returns how many it has read, or a negative libfabric error if the queue itself has failed. */
ssize_t ofi_completions_read(struct fid_cq *cq, struct ofi_completion batch[OFI_COMPLETION_BATCH]);

#endif
