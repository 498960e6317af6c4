#include "link/ofi/memory.h"

#include <fcntl.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random.h"

static bool has_mode(const struct ofi_provider *provider, int mode)
{
    return provider->info->domain_attr->mr_mode & mode;
}

struct ofi_domain *ofi_domain_open(struct ofi_provider *provider, struct fi_info *info)
{
    struct ofi_domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return FAIL(NULL, "out of memory");

    if (!OFI_TRY(provider, fi_domain, provider->fabric, info ? info : provider->info, &domain->fid,
                 NULL)) {
        free(domain);
        return NULL;
    }
    domain->references = 1;
    domain->provider = provider;
    provider->references++;
    return domain;
}

struct ofi_domain *ofi_domain_for_sending(struct ofi_provider *provider)
{
    if (!has_mode(provider, FI_MR_LOCAL) || has_mode(provider, FI_MR_ENDPOINT))
        return ofi_domain_open(provider, NULL);

    if (!provider->shared)
        provider->shared = ofi_domain_open(provider, NULL);
    if (provider->shared)
        provider->shared->references++;
    return provider->shared;
}

void ofi_domain_release(struct ofi_domain *domain)
{
    if (!domain || --domain->references > 0)
        return;
    ofi_drop_sources(domain);
    OFI_CLOSE(domain->fid);
    ofi_provider_release(domain->provider);
    free(domain);
}

static uint64_t random_key(const struct ofi_provider *provider)
{
    const size_t size = provider->info->domain_attr->mr_key_size;
    uint64_t key = 0;

    while ((key == 0 || key == FI_KEY_NOTAVAIL) && random_fill(&key, sizeof key))
        if (size > 0 && size < sizeof key)
            key >>= 8 * (sizeof key - size);
    return key;
}

/* Returns 0 or a negative libfabric error. */
static int register_region(struct ofi_domain *domain, struct fid_ep *ep,
                           const struct link_region *region, uint64_t access, uint64_t key,
                           struct fid_mr **mr)
{
    int result = fi_mr_reg(domain->fid, region->base, region->size, access, 0,
                           key ? key : random_key(domain->provider), 0, mr, NULL);
    if (result != 0) {
        *mr = NULL;
        return result;
    }
    if (has_mode(domain->provider, FI_MR_ENDPOINT)) {
        result = ep ? fi_mr_bind(*mr, &ep->fid, 0) : -FI_EOPNOTSUPP;
        result = result == 0 ? fi_mr_enable(*mr) : result;
    }
    if (result != 0) {
        OFI_CLOSE(*mr);
        *mr = NULL;
    }
    return result;
}

static size_t total_size(const struct link_region *regions, uint32_t count)
{
    size_t total = 0;

    for (uint32_t i = 0; i < count; i++)
        total += regions[i].size;
    return total;
}

/* Past the limit on locked memory the kernel says ENOMEM, and at a limit of 0, EPERM. */
static bool explain(const struct ofi_provider *provider, int result, size_t needed)
{
    const char *cause = provider->library->strerror(-result);
    struct rlimit limit;

    if ((result == -FI_ENOMEM || result == -FI_EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY)
        return FAIL(false,
                    "%s cannot register memory (%s): it needs %zu KiB more of locked memory, and "
                    "the limit is %llu KiB; raise it with ulimit -l",
                    provider->name, cause, howmany(needed, 1024),
                    (unsigned long long)limit.rlim_cur / 1024);
    return FAIL(false, "%s cannot register %zu KiB of memory: %s", provider->name,
                howmany(needed, 1024), cause);
}

bool ofi_register_local(struct ofi_domain *domain, struct fid_ep *ep, void *base, size_t size,
                        uint64_t access, struct fid_mr **mr)
{
    *mr = NULL;
    if (!has_mode(domain->provider, FI_MR_LOCAL))
        return true;

    const int result =
        register_region(domain, ep, &(struct link_region){base, size}, access, 0, mr);
    return result == 0 || explain(domain->provider, result, size);
}

/*
 * Some kernels, and libfabric's cache, pin pages for writing whatever the access asked for. A
 * shared writable mapping satisfies them, and is made read-only again at once.
 */
static int register_remapped(struct ofi_domain *domain, struct fid_ep *ep,
                             const struct link_memory *memory, uint32_t index, int earlier_result)
{
    struct ofi_source *source = &domain->sources[index];
    const size_t size = memory->regions[index].size;
    const int fd = memory->open(memory->context, index, O_RDWR);
    if (fd < 0)
        return earlier_result;

    uint8_t *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (base == MAP_FAILED)
        return earlier_result;

    *source = (struct ofi_source){.base = base, .mapped = size};
    const int result =
        register_region(domain, ep, &(struct link_region){base, size}, FI_WRITE, 0, &source->mr);
    mprotect(base, size, PROT_READ);
    return result;
}

static bool list_sources(struct ofi_domain *domain, const struct link_memory *memory)
{
    domain->sources = calloc(MAX(memory->count, 1), sizeof *domain->sources);
    if (!domain->sources)
        return FAIL(false, "out of memory");

    domain->source_count = memory->count;
    for (uint32_t i = 0; i < memory->count; i++)
        domain->sources[i].base = memory->regions[i].base;
    return true;
}

bool ofi_use_sources(struct ofi_domain *domain, struct fid_ep *ep, const struct link_memory *memory)
{
    if (domain->sources)
        return true;
    if (!list_sources(domain, memory))
        return false;

    int result = 0;
    for (uint32_t i = 0; has_mode(domain->provider, FI_MR_LOCAL) && i < memory->count; i++) {
        struct ofi_source *source = &domain->sources[i];
        result = register_region(domain, ep, &memory->regions[i], FI_WRITE, 0, &source->mr);
        if (result != 0)
            result = register_remapped(domain, ep, memory, i, result);
        if (result != 0)
            break;
        source->descriptor = fi_mr_desc(source->mr);
        if (source->mapped)
            snprintf(domain->remark, sizeof domain->remark,
                     "the source is registered through a writable mapping");
    }
    if (result == 0)
        return true;

    ofi_drop_sources(domain);
    explain(domain->provider, result, total_size(memory->regions, memory->count));
    snprintf(domain->remark, sizeof domain->remark, "the source goes through a staging copy: %s",
             weft_last_error());
    domain->staged = true;
    return list_sources(domain, memory);
}

void ofi_drop_sources(struct ofi_domain *domain)
{
    for (uint32_t i = 0; i < domain->source_count; i++) {
        OFI_CLOSE(domain->sources[i].mr);
        if (domain->sources[i].mapped)
            munmap(domain->sources[i].base, domain->sources[i].mapped);
    }
    free(domain->sources);
    domain->sources = NULL;
    domain->source_count = 0;
}

static bool describe(const struct ofi_provider *provider, struct fid_mr *mr,
                     const struct link_region *region, struct channel_key *key)
{
    *key = (struct channel_key){.size = region->size};
    if (!has_mode(provider, FI_MR_RAW)) {
        key->key = fi_mr_key(mr);
        key->address = has_mode(provider, FI_MR_VIRT_ADDR) ? (uintptr_t)region->base : 0;
        return true;
    }

    size_t size = sizeof key->raw;
    if (!OFI_TRY(provider, fi_mr_raw_attr, mr, &key->address, key->raw, &size, 0))
        return false;
    key->raw_size = (uint16_t)size;
    return true;
}

bool ofi_expose(struct ofi_exposure *exposure, struct ofi_domain *domain, struct fid_ep *ep,
                const struct link_region *regions, uint32_t count, struct channel_key *keys)
{
    *exposure = (struct ofi_exposure){.mrs = calloc(count, sizeof(struct fid_mr *))};
    if (!exposure->mrs)
        return FAIL(false, "out of memory");

    for (uint32_t i = 0; i < count; i++) {
        const int result = register_region(domain, ep, &regions[i], FI_REMOTE_WRITE, keys[i].key,
                                           &exposure->mrs[i]);
        exposure->count++;
        if (result != 0)
            explain(domain->provider, result, total_size(regions, count));
        if (result != 0 || !describe(domain->provider, exposure->mrs[i], &regions[i], &keys[i])) {
            ofi_revoke(exposure);
            return false;
        }
    }
    return true;
}

void ofi_revoke(struct ofi_exposure *exposure)
{
    for (uint32_t i = 0; i < exposure->count; i++)
        OFI_CLOSE(exposure->mrs[i]);
    free(exposure->mrs);
    *exposure = (struct ofi_exposure){0};
}
