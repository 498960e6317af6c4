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

struct ofi_domain *ofi_domain_open(struct ofi_provider *provider, const struct fi_info *info)
{
    struct ofi_domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return FAIL(NULL, "out of memory");

    if (!OFI_TRY(provider, fi_domain, provider->fabric,
                 (struct fi_info *)(info ? info : provider->info), &domain->fid, NULL)) {
        free(domain);
        return NULL;
    }
    domain->references = 1;
    domain->provider = provider;
    provider->references++;
    return domain;
}

struct ofi_domain *ofi_domain_for_sending(struct ofi_provider *provider, const struct fi_info *nic)
{
    if (!has_mode(provider, FI_MR_LOCAL) || has_mode(provider, FI_MR_ENDPOINT) ||
        provider->quirks->domain_per_link)
        return ofi_domain_open(provider, nic);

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
    int result = -FI_ENOKEY;

    /* Among thousands of random keys of 32 bits, as on cxi, two are now and then the same. */
    for (int tries = key ? 1 : 3; tries > 0 && result == -FI_ENOKEY; tries--)
        result = fi_mr_reg(domain->fid, region->base, region->size, access, 0,
                           key ? key : random_key(domain->provider),
                           domain->provider->quirks->mr_flags, mr, NULL);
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
bool ofi_explain_locking(const struct ofi_provider *provider, int result, size_t needed)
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
    return result == 0 || ofi_explain_locking(domain->provider, result, size);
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
    domain->changing = memory->changes ? memory : NULL;
    for (uint32_t i = 0; !memory->changes && i < memory->count; i++)
        domain->sources[i].base = memory->regions[i].base;
    return true;
}

/* Returns 0 or a negative libfabric error. */
static int register_sources(struct ofi_domain *domain, struct fid_ep *ep,
                            const struct link_memory *memory, uint32_t first, uint32_t count)
{
    for (uint32_t i = first; has_mode(domain->provider, FI_MR_LOCAL) && i < first + count; i++) {
        struct ofi_source *source = &domain->sources[i];
        int result = register_region(domain, ep, &memory->regions[i], FI_WRITE, 0, &source->mr);
        if (result != 0)
            result = register_remapped(domain, ep, memory, i, result);
        if (result != 0)
            return result;
        source->descriptor = fi_mr_desc(source->mr);
        if (source->mapped)
            snprintf(domain->remark, sizeof domain->remark,
                     "the source is registered through a writable mapping");
    }
    return 0;
}

bool ofi_use_sources(struct ofi_domain *domain, struct fid_ep *ep, const struct link_memory *memory)
{
    if (domain->sources)
        return true;
    if (!list_sources(domain, memory))
        return false;

    const int result = memory->changes ? 0 : register_sources(domain, ep, memory, 0, memory->count);
    if (result == 0)
        return true;

    ofi_drop_sources(domain);
    ofi_explain_locking(domain->provider, result, total_size(memory->regions, memory->count));
    snprintf(domain->remark, sizeof domain->remark, "the source goes through a staging copy: %s",
             weft_last_error());
    domain->staged = true;
    return list_sources(domain, memory);
}

bool ofi_add_source_range(struct ofi_domain *domain, struct fid_ep *ep, uint32_t first,
                          uint32_t count)
{
    const struct link_memory *memory = domain->changing;

    for (uint32_t i = first; i < first + count; i++)
        domain->sources[i].base = memory->regions[i].base;
    const int result = register_sources(domain, ep, memory, first, count);
    if (result == 0)
        return true;
    ofi_drop_source_range(domain, first, count);
    return ofi_explain_locking(domain->provider, result,
                               total_size(&memory->regions[first], count));
}

void ofi_drop_source_range(struct ofi_domain *domain, uint32_t first, uint32_t count)
{
    for (uint32_t i = first; i < first + count; i++) {
        struct ofi_source *source = &domain->sources[i];
        if (!source->base)
            continue;
        OFI_CLOSE(source->mr);
        if (source->mapped)
            munmap(source->base, source->mapped);
        *source = (struct ofi_source){0};
    }
}

void ofi_drop_sources(struct ofi_domain *domain)
{
    ofi_drop_source_range(domain, 0, domain->source_count);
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
    struct fid_mr **mrs =
        reallocarray(exposure->mrs, (size_t)exposure->count + count, sizeof(struct fid_mr *));
    if (!mrs)
        return FAIL(false, "out of memory");
    exposure->mrs = mrs;

    for (uint32_t i = 0, handle = 0; i < count; i++, handle++) {
        while (handle < exposure->count && mrs[handle])
            handle++;
        exposure->count = MAX(exposure->count, handle + 1);
        const int result =
            register_region(domain, ep, &regions[i], FI_REMOTE_WRITE, keys[i].key, &mrs[handle]);
        const bool exposed =
            result == 0 ? describe(domain->provider, mrs[handle], &regions[i], &keys[i])
                        : ofi_explain_locking(domain->provider, result, total_size(regions, count));
        keys[i].handle = handle;
        if (!exposed) {
            ofi_revoke_keys(exposure, keys, i + 1);
            return false;
        }
    }
    return true;
}

void ofi_revoke_keys(struct ofi_exposure *exposure, const struct channel_key *keys, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        OFI_CLOSE(exposure->mrs[keys[i].handle]);
        exposure->mrs[keys[i].handle] = NULL;
    }
    while (exposure->count > 0 && !exposure->mrs[exposure->count - 1])
        exposure->count--;
}

void ofi_revoke(struct ofi_exposure *exposure)
{
    for (uint32_t i = 0; i < exposure->count; i++)
        OFI_CLOSE(exposure->mrs[i]);
    free(exposure->mrs);
    *exposure = (struct ofi_exposure){0};
}
