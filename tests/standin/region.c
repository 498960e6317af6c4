/* Memory registration: keys, binding to endpoints, local descriptors, and refusals. */
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "standin/standin.h"

static enum resource resource_of(uint64_t access)
{
    return access & (FI_SEND | FI_RECV) ? RESOURCE_BUFFERS : RESOURCE_RMA;
}

/* The kernel adds 0 to the first word, atomically, if it may write there. */
static bool is_read_only(const void *address)
{
    uint32_t unused = 0;

    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, (uintptr_t)address / 4 * 4,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0;
}

/* Until this, the region has no key and takes no remote access. */
static int activate(struct region *region)
{
    const struct domain *domain = region->domain;
    const uint64_t remote = FI_REMOTE_READ | FI_REMOTE_WRITE;
    const bool unbounded = domain->settings.unbounded_keys && domain->mr_mode & FI_MR_PROV_KEY &&
                           region->access & remote;

    const int status = fi_mr_reg(
        domain->base, region->host, unbounded ? SIZE_MAX / 2 : region->size,
        region->access | (unbounded ? remote : 0), 0, region->key, 0, &region->base, NULL);
    if (status == 0)
        region->fid.key = region->key;
    return status;
}

static int region_close(struct fid *fid)
{
    struct region *region = (struct region *)fid;

    pthread_mutex_lock(&region->domain->lock);
    if (region->base)
        fi_close(&region->base->fid);
    if (region->endpoint)
        region->endpoint->regions--;
    LIST_REMOVE(region, link);
    pthread_mutex_unlock(&region->domain->lock);
    usage_give_back(&region->domain->settings, resource_of(region->access), region->size);
    free(region);
    return 0;
}

static int region_bind(struct fid *fid, struct fid *to, uint64_t flags)
{
    struct region *region = (struct region *)fid;
    struct endpoint *endpoint = (struct endpoint *)to;
    const struct settings *settings = &region->domain->settings;

    if (to->fclass != FI_CLASS_EP || !(settings->mr_mode & FI_MR_ENDPOINT))
        return -FI_ENOSYS;
    if (region->endpoint || !endpoint->enabled || endpoint->domain != region->domain)
        return broken_rule(settings, FI_EINVAL, "a region binds once, to an enabled endpoint");
    pthread_mutex_lock(&region->domain->lock);
    region->endpoint = endpoint;
    endpoint->regions++;
    pthread_mutex_unlock(&region->domain->lock);
    return 0;
}

static int region_control(struct fid *fid, int command, void *argument)
{
    struct region *region = (struct region *)fid;

    if (command != FI_ENABLE || !(region->domain->settings.mr_mode & FI_MR_ENDPOINT))
        return -FI_ENOSYS;
    if (!region->endpoint)
        return broken_rule(&region->domain->settings, FI_EINVAL, "fi_mr_enable before fi_mr_bind");
    return region->base ? 0 : activate(region);
}

static struct fi_ops region_ops = {
    sizeof region_ops, region_close,  region_bind,   region_control,
    NOT_SUPPORTED,     NOT_SUPPORTED, NOT_SUPPORTED,
};

static uint64_t choose_key(const struct domain *domain, uint64_t requested)
{
    static _Atomic uint32_t serial;

    if (!(domain->mr_mode & FI_MR_PROV_KEY))
        return requested;
    /* Keys differ between processes and fill their size, so that a guess or a cut shows. */
    const uint32_t key = ((uint32_t)getpid() << 16) + ++serial;
    return domain->settings.key_size == 8 ? UINT64_C(0x5a) << 48 | key : key;
}

/* Locks the memory, or returns the reason why not. */
static int lock_memory(const struct domain *domain, const struct fi_mr_attr *attr)
{
    const struct settings *settings = &domain->settings;

    if (attr->iov_count != 1)
        return broken_rule(settings, FI_EINVAL, "a region is one range of memory");
    if (settings->mr_mode && !(domain->mr_mode & FI_MR_PROV_KEY) &&
        attr->access & (FI_REMOTE_READ | FI_REMOTE_WRITE) && attr->requested_key > UINT32_MAX)
        return broken_rule(settings, FI_EKEYREJECTED, "the requested key exceeds mr_key_size");
    if (settings->no_register)
        return -FI_EINVAL;
    if (settings->no_read_only && attr->iface == FI_HMEM_SYSTEM &&
        is_read_only(attr->mr_iov->iov_base))
        return -FI_EFAULT;
    if (settings->memlock == 0)
        return -FI_EPERM;
    return usage_take(settings, resource_of(attr->access), attr->mr_iov->iov_len) ? 0 : -FI_ENOMEM;
}

static int register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
                         struct fid_mr **out)
{
    struct domain *domain = (struct domain *)fid;
    int status = lock_memory(domain, attr);
    if (status != 0)
        return status;

    struct region *region = malloc(sizeof *region);
    *region = (struct region){
        .fid = {{FI_CLASS_MR, attr->context, &region_ops}, region, FI_KEY_NOTAVAIL},
        .domain = domain,
        .start = attr->mr_iov->iov_base,
        .host = attr->mr_iov->iov_base,
        .size = attr->mr_iov->iov_len,
        .access = attr->access,
        .key = choose_key(domain, attr->requested_key),
    };
    if (attr->iface == FI_HMEM_ZE)
        region->host = (char *)attr->device.reserved;
    pthread_mutex_lock(&domain->lock);
    LIST_INSERT_HEAD(&domain->regions, region, link);
    pthread_mutex_unlock(&domain->lock);

    status = domain->settings.mr_mode & FI_MR_ENDPOINT ? 0 : activate(region);
    if (status != 0)
        region_close(&region->fid.fid);
    else
        *out = &region->fid;
    return status;
}

static int register_vector(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **out,
                           void *context)
{
    const struct fi_mr_attr attr = {.mr_iov = iov,
                                    .iov_count = count,
                                    .access = access,
                                    .requested_key = key,
                                    .context = context};

    return register_attr(fid, &attr, flags, out);
}

static int register_buffer(struct fid *fid, const void *buffer, size_t size, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **out,
                           void *context)
{
    const struct iovec iov = {(void *)buffer, size};

    return register_vector(fid, &iov, 1, access, offset, key, flags, out, context);
}

struct fi_ops_mr region_registration = {sizeof region_registration, register_buffer,
                                        register_vector, register_attr};

static bool covers(const struct region *region, const struct iovec *buffer)
{
    const uintptr_t offset = (uintptr_t)buffer->iov_base - (uintptr_t)region->start;

    return offset <= region->size && buffer->iov_len <= region->size - offset;
}

int region_reach(struct endpoint *endpoint, const struct request *request, void *desc,
                 struct iovec *buffer)
{
    const struct domain *domain = endpoint->domain;
    const struct settings *settings = &domain->settings;
    const struct region *region;

    if (buffer->iov_len == 0)
        return 0;
    if (!desc && !request->bare && domain->mr_mode & FI_MR_LOCAL)
        return broken_rule(settings, FI_EINVAL, "FI_MR_LOCAL, but a buffer has no descriptor");

    /* Without a descriptor, the provider finds out for itself which memory is a device's. */
    LIST_FOREACH (region, &domain->regions, link)
        if (desc ? region == desc : region->host != region->start && covers(region, buffer))
            break;
    if (!region)
        return desc ? broken_rule(settings, FI_EINVAL, "a descriptor of no open region") : 0;
    if (!covers(region, buffer))
        return broken_rule(settings, FI_EINVAL, "a buffer lies outside its descriptor's region");
    if (domain->mr_mode & FI_MR_LOCAL && !(region->access & request->kind))
        return broken_rule(settings, FI_EACCES, "a region lacks the access that it is used for");
    if (domain->mr_mode & FI_MR_LOCAL && domain->mr_mode & FI_MR_ENDPOINT &&
        (region->endpoint != endpoint || !region->base))
        return broken_rule(settings, FI_EINVAL, "a region is not enabled on this endpoint");
    buffer->iov_base = region->host + ((char *)buffer->iov_base - region->start);
    return 0;
}
