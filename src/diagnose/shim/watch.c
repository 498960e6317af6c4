/*
 * Records the calls that lead from a fabric to an enabled endpoint, by pointing each object at
 * copies of its function tables. The data path stays the provider's own.
 *
 * Some providers return the same object to each of several opens, and count its closes. So an
 * object is taken over only once, and its state is never freed.
 */
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/text.h"
#include "diagnose/shim/capture.h"
#include "diagnose/shim/real.h"
#include "diagnose/shim/table.h"

struct watched {
    TABLE(struct fi_ops) fid;
    TABLE(struct fi_ops_mr) mr;
    union {
        TABLE(struct fi_ops_fabric) fabric;
        TABLE(struct fi_ops_domain) domain;
        TABLE(struct fi_ops_av) av;
        TABLE(struct fi_ops_ep) ep;
    };
    char provider_name[128], domain_name[128];
    _Atomic(const char *) failed; /* the latest call of QUIETLY, if it failed */
    struct watched *next;
};

/* Finds an object's state from the copy of a table that it points at. */
#define WATCHED(copy, pointer) CONTAINER_OF(pointer, struct watched, copy)

static struct capture_step step_of(const struct watched *object, const char *call)
{
    return (struct capture_step){call, object->provider_name, object->domain_name, NULL, NULL};
}

/* Makes a call, and records its beginning and its end. */
#define RECORD(object, name, call)                                                                 \
    ({                                                                                             \
        const struct capture_step step_ = step_of(object, name);                                   \
        capture_begin(&step_);                                                                     \
        capture_end(&step_, INSIDE(call));                                                         \
    })

/* For calls that may be many: records only a failure, and the success that makes up for it. */
#define QUIETLY(object, name, call)                                                                \
    (capture_forget_warnings(), end_quietly(object, name, INSIDE(call)))

static int end_quietly(struct watched *object, const char *call, int status)
{
    const struct capture_step step = step_of(object, call);
    const char *failed = atomic_exchange(&object->failed, status < 0 ? call : NULL);

    return (status < 0) != (failed && strcmp(failed, call) == 0) ? capture_end(&step, status)
                                                                 : status;
}

static struct watched *watched_new(const char *provider, const char *domain)
{
    static _Atomic(struct watched *) all; /* so that a leak checker finds them */
    struct watched *object = calloc(1, sizeof *object);

    if (object) {
        text_copy(object->provider_name, sizeof object->provider_name, provider ? provider : "");
        text_copy(object->domain_name, sizeof object->domain_name, domain ? domain : "");
        object->next = atomic_exchange(&all, object);
    }
    return object;
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
    struct watched *ep = WATCHED(fid.ours, fid->ops);

    return QUIETLY(ep, "fi_ep_bind", ep->fid.real->bind(fid, other, flags));
}

static int ep_control(struct fid *fid, int command, void *argument)
{
    const struct watched *ep = WATCHED(fid.ours, fid->ops);

    if (command != FI_ENABLE || real_entered)
        return ep->fid.real->control(fid, command, argument);
    return RECORD(ep, "fi_enable", ep->fid.real->control(fid, command, argument));
}

static int ep_close(struct fid *fid)
{
    const struct watched *ep = WATCHED(fid.ours, fid->ops);
    const struct capture_step step = step_of(ep, "fi_close");
    const int status = INSIDE(ep->fid.real->close(fid));

    return status == 0 ? capture_end(&step, status) : status;
}

/* `ep` is what a call with that status has opened. Returns its state, or NULL. */
static struct watched *watch_endpoint(const struct watched *parent, int status, struct fid_ep **ep)
{
    struct watched *object = status == 0 && (*ep)->fid.ops->close != ep_close
                                 ? watched_new(parent->provider_name, parent->domain_name)
                                 : NULL;
    if (object) {
        TABLE_TAKE(object->fid, (*ep)->fid.ops);
        object->fid.ours.bind = ep_bind;
        object->fid.ours.control = ep_control;
        object->fid.ours.close = ep_close;
    }
    return object;
}

static int open_tx(struct fid_ep *fid, int index, struct fi_tx_attr *attr, struct fid_ep **ep,
                   void *context)
{
    const struct watched *parent = WATCHED(ep.ours, fid->ops);
    const int status =
        RECORD(parent, "fi_tx_context", parent->ep.real->tx_ctx(fid, index, attr, ep, context));

    watch_endpoint(parent, status, ep);
    return status;
}

static int open_rx(struct fid_ep *fid, int index, struct fi_rx_attr *attr, struct fid_ep **ep,
                   void *context)
{
    const struct watched *parent = WATCHED(ep.ours, fid->ops);
    const int status =
        RECORD(parent, "fi_rx_context", parent->ep.real->rx_ctx(fid, index, attr, ep, context));

    watch_endpoint(parent, status, ep);
    return status;
}

static int open_scalable(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    const struct watched *domain = WATCHED(domain.ours, fid->ops);
    const int status =
        RECORD(domain, "fi_scalable_ep", domain->domain.real->scalable_ep(fid, info, ep, context));
    struct watched *object = watch_endpoint(domain, status, ep);

    if (object) {
        TABLE_TAKE(object->ep, (*ep)->ops);
        object->ep.ours.tx_ctx = open_tx;
        object->ep.ours.rx_ctx = open_rx;
    }
    return status;
}

static int open_endpoint2(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
                          uint64_t flags, void *context)
{
    const struct watched *domain = WATCHED(domain.ours, fid->ops);
    const struct fi_ops_domain *real = domain->domain.real;
    const int status = RECORD(domain, "fi_endpoint",
                              flags ? real->endpoint2(fid, info, ep, flags, context)
                                    : real->endpoint(fid, info, ep, context));

    watch_endpoint(domain, status, ep);
    return status;
}

static int open_endpoint(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    return open_endpoint2(fid, info, ep, 0, context);
}

static int insert_addresses(struct fid_av *fid, const void *addresses, size_t count,
                            fi_addr_t *inserted, uint64_t flags, void *context)
{
    struct watched *av = WATCHED(av.ours, fid->ops);

    capture_forget_warnings();
    const int taken = INSIDE(av->av.real->insert(fid, addresses, count, inserted, flags, context));
    end_quietly(av, "fi_av_insert",
                taken >= 0 && (size_t)taken < count ? -FI_EADDRNOTAVAIL : taken);
    return taken;
}

static int open_av(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **av,
                   void *context)
{
    struct watched *domain = WATCHED(domain.ours, fid->ops);
    const int status =
        QUIETLY(domain, "fi_av_open", domain->domain.real->av_open(fid, attr, av, context));
    /* With FI_EVENT, an insertion returns 0 and reports its result later. */
    struct watched *object =
        status == 0 && !(attr && attr->flags & FI_EVENT) && (*av)->ops->insert != insert_addresses
            ? watched_new(domain->provider_name, domain->domain_name)
            : NULL;

    if (object) {
        TABLE_TAKE(object->av, (*av)->ops);
        object->av.ours.insert = insert_addresses;
    }
    return status;
}

static int open_cq(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **cq,
                   void *context)
{
    struct watched *domain = WATCHED(domain.ours, fid->ops);

    return QUIETLY(domain, "fi_cq_open", domain->domain.real->cq_open(fid, attr, cq, context));
}

static int open_counter(struct fid_domain *fid, struct fi_cntr_attr *attr,
                        struct fid_cntr **counter, void *context)
{
    struct watched *domain = WATCHED(domain.ours, fid->ops);

    return QUIETLY(domain, "fi_cntr_open",
                   domain->domain.real->cntr_open(fid, attr, counter, context));
}

static int register_buffer(struct fid *fid, const void *buffer, size_t size, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                           void *context)
{
    struct watched *domain = WATCHED(mr.ours, ((struct fid_domain *)fid)->mr);

    return QUIETLY(
        domain, "fi_mr_reg",
        domain->mr.real->reg(fid, buffer, size, access, offset, key, flags, mr, context));
}

static int register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
                         struct fid_mr **mr)
{
    struct watched *domain = WATCHED(mr.ours, ((struct fid_domain *)fid)->mr);

    return QUIETLY(domain, "fi_mr_reg", domain->mr.real->regattr(fid, attr, flags, mr));
}

static void watch_domain(struct watched *domain, struct fid_domain *fid)
{
    struct fi_ops_domain *ops = &domain->domain.ours;

    TABLE_TAKE(domain->domain, fid->ops);
    ops->av_open = open_av;
    ops->cq_open = open_cq;
    ops->cntr_open = open_counter;
    ops->endpoint = open_endpoint;
    ops->endpoint2 = ops->endpoint2 ? open_endpoint2 : NULL;
    ops->scalable_ep = open_scalable;
    if (!fid->mr)
        return;
    TABLE_TAKE(domain->mr, fid->mr);
    domain->mr.ours.reg = register_buffer;
    domain->mr.ours.regattr = register_attr;
}

static int open_domain2(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **opened,
                        uint64_t flags, void *context)
{
    const struct watched *fabric = WATCHED(fabric.ours, fid->ops);
    const struct fi_ops_fabric *real = fabric->fabric.real;
    struct watched *domain = watched_new(
        fabric->provider_name, info && info->domain_attr ? info->domain_attr->name : NULL);
    if (!domain)
        return -FI_ENOMEM;

    const int status = RECORD(domain, "fi_domain",
                              flags ? real->domain2(fid, info, opened, flags, context)
                                    : real->domain(fid, info, opened, context));
    if (status == 0 && (*opened)->ops->endpoint != open_endpoint)
        watch_domain(domain, *opened);
    return status;
}

static int open_domain(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **opened,
                       void *context)
{
    return open_domain2(fid, info, opened, 0, context);
}

void watch_fabric(struct fid_fabric *fid, const char *provider)
{
    struct watched *fabric = fid->ops->domain != open_domain ? watched_new(provider, NULL) : NULL;

    if (fabric) {
        TABLE_TAKE(fabric->fabric, fid->ops);
        fabric->fabric.ours.domain = open_domain;
        fabric->fabric.ours.domain2 = fabric->fabric.ours.domain2 ? open_domain2 : NULL;
    }
}
