/* Opens a libfabric completion queue, and reads its successes and its errors as one sequence. */
#pragma once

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

/*
 * The queue has a descriptor to wait on, if the provider offers one. Returns NULL with a last
 * error.
 */
struct fid_cq *ofi_completions_open(struct ofi_domain *domain, size_t depth);

/* Returns how many it has read, or a negative libfabric error if the queue itself has failed. */
ssize_t ofi_completions_read(struct fid_cq *cq, struct ofi_completion batch[OFI_COMPLETION_BATCH]);
