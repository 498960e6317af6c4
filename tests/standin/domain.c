/* The stand-in's fabric and domain. Address vectors are tcp's own. */
#include <stdlib.h>
#include <string.h>

#include "standin/standin.h"

int not_supported(void)
{
    return -FI_ENOSYS;
}

static int domain_close(struct fid *fid)
{
    struct domain *domain = (struct domain *)fid;

    if (!LIST_EMPTY(&domain->endpoints) || !LIST_EMPTY(&domain->regions))
        return broken_rule(&domain->settings, FI_EBUSY, "a domain is closed before its objects");
    const int status = fi_close(&domain->base->fid);
    if (status != 0)
        return status;
    wire_stop(domain);
    usage_give_back(&domain->settings, RESOURCE_DOMAINS, 1);
    real_freeinfo(domain->base_info);
    free(domain);
    return 0;
}

static int domain_av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **av,
                          void *context)
{
    return fi_av_open(((struct domain *)fid)->base, attr, av, context);
}

static struct fi_ops domain_fid_ops = {
    sizeof domain_fid_ops, domain_close,  NOT_SUPPORTED, NOT_SUPPORTED,
    NOT_SUPPORTED,         NOT_SUPPORTED, NOT_SUPPORTED,
};

static struct fi_ops_domain domain_ops = {
    .size = sizeof domain_ops,
    .av_open = domain_av_open,
    .cq_open = queue_open,
    .endpoint = endpoint_open,
    .cntr_open = counter_open,
    .scalable_ep = NOT_SUPPORTED,
    .poll_open = NOT_SUPPORTED,
    .stx_ctx = NOT_SUPPORTED,
    .srx_ctx = NOT_SUPPORTED,
    .query_atomic = NOT_SUPPORTED,
    .query_collective = NOT_SUPPORTED,
};

static int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **out,
                       void *context)
{
    const char *number = strpbrk(info->domain_attr->name, "0123456789");
    struct fi_info *base = number ? base_info(fid->api_version, info) : NULL;
    if (!base)
        return -FI_EINVAL;

    struct domain *domain = malloc(sizeof *domain);
    *domain = (struct domain){
        .fid = {{FI_CLASS_DOMAIN, context, &domain_fid_ops}, &domain_ops, &region_registration},
        .base_fabric = ((struct fabric *)fid)->base,
        .base_info = base,
        .api = fid->api_version,
        .mr_mode = info->domain_attr->mr_mode,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wire_wanted = PTHREAD_COND_INITIALIZER,
    };
    settings_read(&domain->settings, *number - '0');
    domain->uses_shm = domain->settings.has_shm && info->caps & FI_LOCAL_COMM;
    memcpy(domain->random, &domain->settings.seed, sizeof domain->random);

    /* tcp needs no mode, but takes virtual addresses if its domain is opened so. */
    base->domain_attr->mr_mode = domain->mr_mode & FI_MR_VIRT_ADDR;
    int status = -FI_ENOSPC;
    if (usage_take(&domain->settings, RESOURCE_DOMAINS, 1) &&
        (status = fi_domain(domain->base_fabric, base, &domain->base, NULL)) != 0)
        usage_give_back(&domain->settings, RESOURCE_DOMAINS, 1);
    if (status != 0) {
        real_freeinfo(base);
        free(domain);
        return status;
    }
    *out = &domain->fid;
    return 0;
}

static int fabric_close(struct fid *fid)
{
    const int status = fi_close(&((struct fabric *)fid)->base->fid);

    if (status == 0)
        free(fid);
    return status;
}

static struct fi_ops fabric_fid_ops = {
    sizeof fabric_fid_ops, fabric_close,  NOT_SUPPORTED, NOT_SUPPORTED,
    NOT_SUPPORTED,         NOT_SUPPORTED, NOT_SUPPORTED,
};

static struct fi_ops_fabric fabric_ops = {
    .size = sizeof fabric_ops,
    .domain = domain_open,
    .passive_ep = NOT_SUPPORTED,
    .eq_open = events_open,
    .wait_open = NOT_SUPPORTED,
    .trywait = queue_trywait,
};

int fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric **out, void *context)
{
    struct fid_fabric *base;
    struct fi_info *info = base_info(attr->api_version, NULL);
    const int status = info ? real_fabric(info->fabric_attr, &base) : -FI_ENODEV;

    real_freeinfo(info);
    if (status != 0)
        return status;
    struct fabric *fabric = malloc(sizeof *fabric);
    *fabric = (struct fabric){
        .fid = {{FI_CLASS_FABRIC, context, &fabric_fid_ops}, &fabric_ops, attr->api_version},
        .base = base,
    };
    *out = &fabric->fid;
    return 0;
}
