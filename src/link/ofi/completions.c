#include "link/ofi/completions.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

struct fid_cq *ofi_completions_open(struct ofi_domain *domain, size_t depth)
{
    struct fi_cq_attr attributes = {
        .size = MAX(depth, 1024), .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
    struct fid_cq *cq;

    if (fi_cq_open(domain->fid, &attributes, &cq, NULL) == 0)
        return cq;
    attributes.wait_obj = FI_WAIT_NONE;
    return OFI_TRY(domain->provider, fi_cq_open, domain->fid, &attributes, &cq, NULL) ? cq : NULL;
}

static ssize_t read_failure(struct fid_cq *cq, struct ofi_completion *completion)
{
    struct fi_cq_err_entry failure = {0};

    if (fi_cq_readerr(cq, &failure, 0) < 0)
        return -FI_EOTHER;
    *completion = (struct ofi_completion){.context = failure.op_context,
                                          .error = failure.err ? abs(failure.err) : FI_EOTHER};
    return 1;
}

ssize_t ofi_completions_read(struct fid_cq *cq, struct ofi_completion batch[OFI_COMPLETION_BATCH])
{
    struct fi_cq_data_entry entries[OFI_COMPLETION_BATCH];
    const ssize_t count = fi_cq_read(cq, entries, OFI_COMPLETION_BATCH);

    if (count == -FI_EAVAIL)
        return read_failure(cq, batch);
    for (ssize_t i = 0; i < count; i++)
        batch[i] = (struct ofi_completion){.context = entries[i].op_context,
                                           .size = entries[i].len,
                                           .has_data = entries[i].flags & FI_REMOTE_CQ_DATA,
                                           .data = (uint32_t)entries[i].data};
    return count == -FI_EAGAIN || count == -FI_EINTR ? 0 : count;
}
