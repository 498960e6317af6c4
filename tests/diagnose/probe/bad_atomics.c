/* Preloaded, this makes tcp;ofi_rxm fetch nothing, and swap whatever a comparison gives. */
#include <dlfcn.h>
#include <rdma/fi_atomic.h>
#include <string.h>

static struct fi_ops_fabric real_fabric, our_fabric;
static struct fi_ops_domain real_domain, our_domain;
static struct fi_ops_atomic real_atomic, our_atomic;

static ssize_t fetch(struct fid_ep *ep, const void *buffer, size_t count, void *desc, void *result,
                     void *result_desc, fi_addr_t to, uint64_t at, uint64_t key,
                     enum fi_datatype type, enum fi_op op, void *context)
{
    return real_atomic.write(ep, buffer, count, desc, to, at, key, type, op, context);
}

static ssize_t compare(struct fid_ep *ep, const void *buffer, size_t count, void *desc,
                       const void *compared, void *compared_desc, void *result, void *result_desc,
                       fi_addr_t to, uint64_t at, uint64_t key, enum fi_datatype type,
                       enum fi_op op, void *context)
{
    return real_atomic.readwrite(ep, buffer, count, desc, result, result_desc, to, at, key, type,
                                 FI_ATOMIC_WRITE, context);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    const int status = real_domain.endpoint(domain, info, ep, context);

    if (status == 0) {
        our_atomic = real_atomic = *(*ep)->atomic;
        our_atomic.readwrite = fetch;
        our_atomic.compwrite = compare;
        (*ep)->atomic = &our_atomic;
    }
    return status;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    const int status = real_fabric.domain(fabric, info, domain, context);

    if (status == 0) {
        our_domain = real_domain = *(*domain)->ops;
        our_domain.endpoint = open_endpoint;
        (*domain)->ops = &our_domain;
    }
    return status;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    __typeof__(fi_fabric) *next = dlsym(RTLD_NEXT, "fi_fabric");
    const int status = next(attr, fabric, context);

    if (status == 0 && strcmp(attr->prov_name, "tcp;ofi_rxm") == 0) {
        our_fabric = real_fabric = *(*fabric)->ops;
        our_fabric.domain = open_domain;
        (*fabric)->ops = &our_fabric;
    }
    return status;
}
