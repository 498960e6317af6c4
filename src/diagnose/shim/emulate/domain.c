/* Takes over a fabric's function tables, and those of its domains that are emulated. */
#include <stdlib.h>

#include "diagnose/shim/emulate/emulate.h"
#include "diagnose/shim/emulate/objects.h"
#include "diagnose/shim/real.h"

static struct fi_info *with_notices(const struct fi_info *info)
{
    struct fi_info *copy = REAL(fi_dupinfo, NULL)(info);

    if (copy) {
        info_add_notice_caps(copy);
        copy->ep_attr->mem_tag_format = 0; /* all bits; ofi_mrail takes no other value */
    }
    return copy;
}

static int create_endpoint(const struct shim_domain *domain, struct fi_info *info,
                           struct fid_ep **ep, uint64_t flags, void *context)
{
    const struct fi_ops_domain *real = domain->ops.real;

    return INSIDE(flags ? real->endpoint2(domain->fid, info, ep, flags, context)
                        : real->endpoint(domain->fid, info, ep, context));
}

static int open_endpoint2(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
                          uint64_t flags, void *context)
{
    struct shim_domain *domain = STATE_OF(struct shim_domain, fid);

    if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr || !(info->caps & FI_RMA))
        return create_endpoint(domain, info, ep, flags, context);
    if (info->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT)
        return domain_refuse(domain, "a shared receive context");
    struct fi_info *ours = with_notices(info);
    if (!ours)
        return -FI_ENOMEM;

    /* The notices' receives come on top of the program's, if the provider has room. */
    ours->rx_attr->size += info->rx_attr->size ? NOTICE_RECEIVES : 0;
    int status = create_endpoint(domain, ours, ep, flags, context);
    if (status != 0) {
        ours->rx_attr->size = info->rx_attr->size;
        status = create_endpoint(domain, ours, ep, flags, context);
    }
    if (status == 0)
        status = endpoint_adopt(domain, *ep, ours);
    if (status != 0)
        REAL(fi_freeinfo, NULL)(ours);
    return status;
}

static int open_endpoint(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    return open_endpoint2(fid, info, ep, 0, context);
}

static int open_scalable(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    (void)info, (void)ep, (void)context;
    return domain_refuse(STATE_OF(struct shim_domain, fid), "a scalable endpoint");
}

static int open_poll_set(struct fid_domain *fid, struct fi_poll_attr *attr, struct fid_poll **set)
{
    (void)attr, (void)set;
    return domain_refuse(STATE_OF(struct shim_domain, fid), "a poll set");
}

static void domain_free(struct shim_domain *domain)
{
    REAL(fi_freeinfo, NULL)(domain->info);
    pthread_mutex_destroy(&domain->lock);
    free(domain);
}

static int domain_close(struct fid *fid)
{
    struct shim_domain *domain = STATE_OF(struct shim_domain, fid);
    const int status = domain->fid_ops.real->close(fid);

    if (status == 0)
        domain_free(domain);
    return status;
}

static void domain_adopt(struct shim_domain *domain, struct fid_domain *fid)
{
    const uint64_t reserved = domain->params.reserved_bit;

    domain->fid = fid;
    domain->tag = reserved | (NOTICE_TAG_BITS & (reserved - 1));
    domain->name_size = domain->info->src_addrlen;
    TABLE_TAKE(domain->fid_ops, fid->fid.ops);
    TABLE_TAKE(domain->ops, fid->ops);
    domain->fid_ops.ours.close = domain_close;

    struct fi_ops_domain *ops = &domain->ops.ours;
    ops->av_open = addresses_open;
    ops->cq_open = queue_open;
    ops->cntr_open = counter_open;
    ops->endpoint = open_endpoint;
    ops->endpoint2 = ops->endpoint2 ? open_endpoint2 : NULL;
    ops->scalable_ep = open_scalable;
    ops->poll_open = open_poll_set;
}

static int create_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
                         uint64_t flags, void *context)
{
    const struct fi_ops_fabric *real = STATE_OF(struct shim_fabric, fabric)->ops.real;

    return INSIDE(flags ? real->domain2(fabric, info, fid, flags, context)
                        : real->domain(fabric, info, fid, context));
}

static int open_domain2(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
                        uint64_t flags, void *context)
{
    struct emulation_params params;

    if (!registry_find(info, &params))
        return create_domain(fabric, info, fid, flags, context);
    struct shim_domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return -FI_ENOMEM;
    pthread_mutex_init(&domain->lock, NULL);
    domain->fabric = fabric;
    domain->params = params;
    domain->info = with_notices(info);

    /* Reading one queue makes the shim use others, which the program may give to other threads. */
    if (domain->info && info->domain_attr->threading != FI_THREAD_DOMAIN)
        domain->info->domain_attr->threading = FI_THREAD_SAFE;
    const int status =
        domain->info ? create_domain(fabric, domain->info, fid, flags, context) : -FI_ENOMEM;
    if (status == 0)
        domain_adopt(domain, *fid);
    else
        domain_free(domain);
    return status;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
                       void *context)
{
    return open_domain2(fabric, info, fid, 0, context);
}

static int try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
    int status = 0;

    for (int i = 0; i < count && status == 0; i++) {
        struct shim_cq *queue = queue_of(fids[i]);
        if (!queue) {
            status = fabric_try_wait(fabric, fids[i]);
            continue;
        }
        pthread_mutex_lock(&queue->domain->lock);
        status = wait_try(queue);
        pthread_mutex_unlock(&queue->domain->lock);
    }
    return status;
}

static int fabric_close(struct fid *fid)
{
    struct shim_fabric *fabric = STATE_OF(struct shim_fabric, fid);
    const int status = fabric->fid_ops.real->close(fid);

    if (status == 0)
        free(fabric);
    return status;
}

int emulate_fabric(struct fid_fabric *fid)
{
    struct shim_fabric *fabric = calloc(1, sizeof *fabric);

    if (!fabric) {
        fi_close(&fid->fid);
        return -FI_ENOMEM;
    }
    TABLE_TAKE(fabric->fid_ops, fid->fid.ops);
    TABLE_TAKE(fabric->ops, fid->ops);
    fabric->fid_ops.ours.close = fabric_close;
    fabric->ops.ours.domain = open_domain;
    fabric->ops.ours.domain2 = fabric->ops.ours.domain2 ? open_domain2 : NULL;
    fabric->ops.ours.trywait = try_wait;
    return 0;
}
