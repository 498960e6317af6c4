/*
 * A stand-in for the verbs provider, on which a transfer costs next to nothing. Preload it in a
 * program that has both ends of one connection on one thread.
 *
 * libfabric's tcp provider makes the objects and the connection. The calls of the data path are
 * then replaced: each hands its completions over at once, and a write moves only its first pages,
 * where the MXL SDK has its headers. They are all named null_*, so that a profile can leave them
 * out.
 */
#include <dlfcn.h>
#include <err.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum {
    QUEUE_SIZE = 1024,
    REGIONS_MAX = 1024,
    WRITE_MOVES = 16 << 10,
};

/* One end of the connection. Both queues are rings. */
struct connection_end {
    struct fid_ep *ep;
    struct fid_cq *cq;
    struct fi_cq_data_entry completions[QUEUE_SIZE], receives[QUEUE_SIZE];
    size_t completed, read, posted, filled;
};

static struct connection_end ends[2];
static struct {
    uint64_t key;
    char *base;
    size_t size;
} regions[REGIONS_MAX];
static size_t region_count;
uint64_t null_operations; /* sends and writes so far, for the program to look up */

/* The provider's own tables, and the copies in which some calls are replaced. */
static struct fi_ops_fabric *real_fabric, fabric_ops;
static struct fi_ops_domain *real_domain, domain_ops;
static struct fi_ops_mr *real_mr, mr_ops;
static struct fi_ops *real_ep, ep_ops;
static struct fi_ops_cq cq_ops;
static struct fi_ops_msg msg_ops;
static struct fi_ops_rma rma_ops;

/* ---- The data path ---- */

static struct connection_end *end_of(const struct fid_ep *ep, bool other)
{
    return &ends[(ends[1].ep == ep) != other];
}

static void complete(struct connection_end *end, struct fi_cq_data_entry entry)
{
    end->completions[end->completed++ % QUEUE_SIZE] = entry;
}

static ssize_t null_cq_read(struct fid_cq *cq, void *entries, size_t most)
{
    struct connection_end *end = &ends[ends[1].cq == cq];
    size_t count = 0;

    for (; end->cq == cq && count < most && end->read < end->completed; count++)
        ((struct fi_cq_data_entry *)entries)[count] = end->completions[end->read++ % QUEUE_SIZE];
    return count > 0 ? (ssize_t)count : -FI_EAGAIN;
}

static ssize_t null_recv(struct fid_ep *ep, void *buffer, size_t size, void *descriptor,
                         fi_addr_t peer, void *context)
{
    struct connection_end *end = end_of(ep, false);

    (void)descriptor, (void)peer;
    end->receives[end->posted++ % QUEUE_SIZE] = (struct fi_cq_data_entry){
        .op_context = context, .flags = FI_MSG | FI_RECV, .len = size, .buf = buffer};
    return 0;
}

static ssize_t deliver(struct connection_end *other, const void *bytes, size_t size)
{
    if (other->filled == other->posted)
        return -FI_EAGAIN;

    struct fi_cq_data_entry receive = other->receives[other->filled++ % QUEUE_SIZE];
    receive.len = MIN(size, receive.len);
    memcpy(receive.buf, bytes, receive.len);
    complete(other, receive);
    null_operations++;
    return 0;
}

static ssize_t null_inject(struct fid_ep *ep, const void *bytes, size_t size, fi_addr_t peer)
{
    (void)peer;
    return deliver(end_of(ep, true), bytes, size);
}

static ssize_t null_sendmsg(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
    const ssize_t result =
        deliver(end_of(ep, true), message->msg_iov->iov_base, message->msg_iov->iov_len);

    (void)flags;
    if (result == 0)
        complete(end_of(ep, false),
                 (struct fi_cq_data_entry){message->context, FI_MSG | FI_SEND, 0, NULL, 0});
    return result;
}

/* An address within a region is virtual, or an offset. */
static char *place_of(const struct fi_rma_iov *remote)
{
    for (size_t i = region_count; i-- > 0;)
        if (regions[i].key == remote->key)
            return regions[i].base + (remote->addr < regions[i].size
                                          ? remote->addr
                                          : remote->addr - (uintptr_t)regions[i].base);
    errx(EXIT_FAILURE, "a write has a key that was never registered");
}

static ssize_t null_writemsg(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    char *place = place_of(message->rma_iov);

    for (size_t i = 0, room = WRITE_MOVES; i < message->iov_count; i++) {
        const size_t size = MIN(message->msg_iov[i].iov_len, room);
        place = mempcpy(place, message->msg_iov[i].iov_base, size);
        room -= size;
    }
    if (flags & FI_REMOTE_CQ_DATA)
        complete(end_of(ep, true),
                 (struct fi_cq_data_entry){NULL, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 0,
                                           NULL, message->data});
    complete(end_of(ep, false),
             (struct fi_cq_data_entry){message->context, FI_RMA | FI_WRITE, 0, NULL, 0});
    null_operations++;
    return 0;
}

/* ---- Replacing the provider's calls, from the fabric down ---- */

/* Returns a copy that tcp accepts, which the caller frees. */
static struct fi_info *for_tcp(const struct fi_info *info)
{
    struct fi_info *tcp = fi_dupinfo(info);

    free(tcp->fabric_attr->prov_name);
    tcp->fabric_attr->prov_name = strdup("tcp");
    tcp->ep_attr->type = FI_EP_MSG;
    tcp->ep_attr->protocol = FI_PROTO_UNSPEC;
    return tcp;
}

static int open_passive(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **pep,
                        void *context)
{
    struct fi_info *tcp = for_tcp(info);
    const int result = real_fabric->passive_ep(fabric, tcp, pep, context);

    fi_freeinfo(tcp);
    return result;
}

static int bind_endpoint(struct fid *ep, struct fid *to, uint64_t flags)
{
    if (to->fclass == FI_CLASS_CQ) {
        struct fid_cq *cq = CONTAINER_OF(to, struct fid_cq, fid);
        end_of(CONTAINER_OF(ep, struct fid_ep, fid), false)->cq = cq;
        cq_ops = *cq->ops;
        cq_ops.read = null_cq_read;
        cq->ops = &cq_ops;
    }
    return real_ep->bind(ep, to, flags);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    struct connection_end *end = &ends[ends[0].ep != NULL];
    struct fi_info *tcp = for_tcp(info);
    const int result = end->ep ? -FI_ENOSPC : real_domain->endpoint(domain, tcp, ep, context);

    fi_freeinfo(tcp);
    if (result != 0)
        return result;
    end->ep = *ep;
    real_ep = end->ep->fid.ops;
    ep_ops = *real_ep;
    ep_ops.bind = bind_endpoint;
    msg_ops =
        (struct fi_ops_msg){.recv = null_recv, .sendmsg = null_sendmsg, .inject = null_inject};
    rma_ops = (struct fi_ops_rma){.writemsg = null_writemsg};
    end->ep->fid.ops = &ep_ops;
    end->ep->msg = &msg_ops;
    end->ep->rma = &rma_ops;
    return 0;
}

static int register_attributes(struct fid *domain, const struct fi_mr_attr *attributes,
                               uint64_t flags, struct fid_mr **mr)
{
    const int result =
        region_count < REGIONS_MAX ? real_mr->regattr(domain, attributes, flags, mr) : -FI_ENOSPC;

    if (result == 0 && (attributes->access & FI_REMOTE_WRITE)) {
        regions[region_count].key = fi_mr_key(*mr);
        regions[region_count].base = attributes->mr_iov->iov_base;
        regions[region_count++].size = attributes->mr_iov->iov_len;
    }
    return result;
}

static int register_memory(struct fid *domain, const void *base, size_t size, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                           void *context)
{
    const struct fi_mr_attr attributes = {.mr_iov = &(struct iovec){(void *)base, size},
                                          .iov_count = 1,
                                          .access = access,
                                          .offset = offset,
                                          .requested_key = key,
                                          .context = context};

    return register_attributes(domain, &attributes, flags, mr);
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    struct fi_info *tcp = for_tcp(info);
    const int result = real_fabric->domain(fabric, tcp, domain, context);

    fi_freeinfo(tcp);
    if (result != 0)
        return result;
    real_domain = (*domain)->ops;
    real_mr = (*domain)->mr;
    domain_ops = *real_domain;
    domain_ops.endpoint = open_endpoint;
    mr_ops = *real_mr;
    mr_ops.reg = register_memory;
    mr_ops.regattr = register_attributes;
    (*domain)->ops = &domain_ops;
    (*domain)->mr = &mr_ops;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context)
{
    struct fi_fabric_attr tcp = *attributes;

    tcp.prov_name = (char[]){"tcp"};
    const int result = REAL(fi_fabric)(&tcp, fabric, context);
    if (result != 0)
        return result;
    real_fabric = (*fabric)->ops;
    fabric_ops = *real_fabric;
    fabric_ops.domain = open_domain;
    fabric_ops.passive_ep = open_passive;
    (*fabric)->ops = &fabric_ops;
    return 0;
}

/* Whatever is asked for, it offers tcp's connected endpoints under the name of verbs. */
int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **info)
{
    struct fi_info *tcp = for_tcp(hints);
    const int result = REAL(fi_getinfo)(version, node, service, flags, tcp, info);
    fi_freeinfo(tcp);
    for (struct fi_info *each = result == 0 ? *info : NULL; each; each = each->next) {
        free(each->fabric_attr->prov_name);
        each->fabric_attr->prov_name = strdup("verbs");
        each->ep_attr->protocol = FI_PROTO_RDMA_CM_IB_RC;
    }
    return result;
}
