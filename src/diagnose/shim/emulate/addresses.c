/*
 * Tracks what the program inserts into an address vector, so that a peer's name can be turned into
 * its fi_addr_t. The shim inserts nothing itself, as that would shift the program's indices.
 */
#include <search.h>
#include <stdlib.h>

#include "diagnose/shim/emulate/objects.h"

struct shim_av_entry {
    fi_addr_t address; /* first, as the key of a tree */
    size_t size;
    const uint8_t *name;
};

static int compare_names(const void *a, const void *b)
{
    const struct shim_av_entry *first = a, *second = b;

    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return memcmp(first->name, second->name, first->size);
}

fi_addr_t addresses_find(const struct shim_av *addresses, const void *name, size_t size)
{
    const struct shim_av_entry wanted = {.size = size, .name = name};
    struct shim_av_entry **found =
        addresses ? tfind(&wanted, &addresses->by_name, compare_names) : NULL;

    return found ? (*found)->address : FI_ADDR_NOTAVAIL;
}

static void forget(struct shim_av *addresses, fi_addr_t address)
{
    struct shim_av_entry **found = tfind(&address, &addresses->by_address, compare_addresses);
    if (!found)
        return;

    struct shim_av_entry *known = *found;
    tdelete(known, &addresses->by_address, compare_addresses);
    tdelete(known, &addresses->by_name, compare_names);
    free(known);
}

/* If memory runs out, the peer goes unrecorded, and is answered from the reply endpoint. */
static void record(struct shim_av *addresses, fi_addr_t address, const void *name, size_t size)
{
    if (address == FI_ADDR_NOTAVAIL || addresses_find(addresses, name, size) != FI_ADDR_NOTAVAIL)
        return;
    forget(addresses, address);
    struct shim_av_entry *known = malloc(sizeof *known + size);
    if (!known)
        return;
    *known = (struct shim_av_entry){address, size, memcpy(known + 1, name, size)};
    if (!tsearch(known, &addresses->by_address, compare_addresses))
        free(known);
    else
        tsearch(known, &addresses->by_name, compare_names);
}

static int insert(struct fid_av *av, const void *names, size_t count, fi_addr_t *out,
                  uint64_t flags, void *context)
{
    struct shim_av *addresses = STATE_OF(struct shim_av, av);
    struct shim_domain *domain = addresses->domain;
    fi_addr_t *own = out ? NULL : calloc(count + 1, sizeof *own);
    fi_addr_t *results = out ? out : own;

    pthread_mutex_lock(&domain->lock);
    const int status = addresses->ops.real->insert(av, names, count, results, flags, context);
    const size_t size = domain->info->addr_format == FI_ADDR_STR ? 0 : domain->name_size;
    for (size_t i = 0; status > 0 && results && size > 0 && i < count; i++)
        record(addresses, results[i], (const uint8_t *)names + i * size, size);
    pthread_mutex_unlock(&domain->lock);
    free(own);
    return status;
}

static int remove_addresses(struct fid_av *av, fi_addr_t *removed, size_t count, uint64_t flags)
{
    struct shim_av *addresses = STATE_OF(struct shim_av, av);
    struct shim_domain *domain = addresses->domain;
    struct shim_endpoint *endpoint;

    pthread_mutex_lock(&domain->lock);
    const int status = addresses->ops.real->remove(av, removed, count, flags);
    for (size_t i = 0; status == 0 && i < count; i++) {
        forget(addresses, removed[i]);
        LIST_FOREACH (endpoint, &domain->endpoints, link)
            if (endpoint->addresses == addresses)
                sender_forget(endpoint, removed[i]);
    }
    pthread_mutex_unlock(&domain->lock);
    return status;
}

static void keep(void *known)
{
    (void)known;
}

static int addresses_close(struct fid *fid)
{
    struct shim_av *addresses = STATE_OF(struct shim_av, fid);
    const int status = addresses->fid_ops.real->close(fid);

    if (status == 0) {
        tdestroy(addresses->by_name, keep);
        tdestroy(addresses->by_address, free);
        free(addresses);
    }
    return status;
}

struct shim_av *addresses_of(struct fid *fid)
{
    return fid->ops->close == addresses_close ? STATE_OF(struct shim_av, fid) : NULL;
}

int addresses_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **av,
                   void *context)
{
    struct shim_domain *domain = STATE_OF(struct shim_domain, fid);

    /* Insertions then finish later, so there is nothing to record when the call returns. */
    if (attr && attr->flags & FI_EVENT)
        return domain->ops.real->av_open(fid, attr, av, context);

    struct shim_av *addresses = calloc(1, sizeof *addresses);
    const int status = addresses ? domain->ops.real->av_open(fid, attr, av, context) : -FI_ENOMEM;
    if (status != 0) {
        free(addresses);
        return status;
    }
    addresses->domain = domain;
    TABLE_TAKE(addresses->fid_ops, (*av)->fid.ops);
    TABLE_TAKE(addresses->ops, (*av)->ops);
    addresses->fid_ops.ours.close = addresses_close;
    addresses->ops.ours.insert = insert;
    addresses->ops.ours.remove = remove_addresses;
    return 0;
}
