/*
 * The data path of an emulated endpoint. Writes with remote data are emulated. Sends and tagged
 * receives go on to the provider, after checks that keep them apart from the notices.
 */
#include "base/log.h"
#include "diagnose/shim/emulate/objects.h"
#include "diagnose/trial/trial.h"

#define ENDPOINT(ep) STATE_OF(struct shim_endpoint, ep)

static bool reports(const struct shim_endpoint *endpoint, uint64_t flags)
{
    return !endpoint->tx.selective || flags & FI_COMPLETION;
}

static ssize_t emulate_write(struct shim_endpoint *endpoint, const struct fi_msg_rma *msg,
                             uint64_t flags, bool reports)
{
    pthread_mutex_lock(&endpoint->domain->lock);
    const bool was_idle = LIST_EMPTY(&endpoint->busy);
    const ssize_t status = sender_write(endpoint, msg, flags, reports);
    if (status == -FI_EAGAIN)
        progress_endpoint(endpoint);
    /* A thread that sleeps on either queue may be the one that is counted on for progress. */
    if (status == 0 && was_idle) {
        queue_wake(endpoint->tx.queue);
        queue_wake(endpoint->rx.queue);
    }
    pthread_mutex_unlock(&endpoint->domain->lock);
    return status;
}

static ssize_t write_data(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                          uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
                          void *context)
{
    struct shim_endpoint *endpoint = ENDPOINT(ep);
    const struct iovec local = {(void *)buffer, size};
    const struct fi_rma_iov remote = {address, size, key};
    const struct fi_msg_rma msg = {&local, &desc, 1, peer, &remote, 1, context, data};

    return emulate_write(endpoint, &msg, endpoint->tx_flags, reports(endpoint, endpoint->tx_flags));
}

static ssize_t inject_write_data(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
                                 fi_addr_t peer, uint64_t address, uint64_t key)
{
    const struct iovec local = {(void *)buffer, size};
    const struct fi_rma_iov remote = {address, size, key};
    const struct fi_msg_rma msg = {&local, &(void *){NULL}, 1, peer, &remote, 1, NULL, data};

    return emulate_write(ENDPOINT(ep), &msg, FI_INJECT, false);
}

static ssize_t write_message(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
    struct shim_endpoint *endpoint = ENDPOINT(ep);

    if (!(flags & FI_REMOTE_CQ_DATA))
        return endpoint->rma.real->writemsg(ep, msg, flags);
    if (flags & FI_TRIGGER)
        return domain_refuse(endpoint->domain, "FI_TRIGGER");
    return emulate_write(endpoint, msg, flags, reports(endpoint, flags));
}

/* A send that is promised to follow earlier writes must also follow their notices. */
static bool must_wait(struct shim_endpoint *endpoint, fi_addr_t peer, uint64_t flags)
{
    if (!(flags & FI_FENCE) && !(endpoint->info->tx_attr->msg_order & FI_ORDER_SAW))
        return false;

    pthread_mutex_lock(&endpoint->domain->lock);
    if (sender_owes_notice(endpoint, peer))
        progress_endpoint(endpoint);
    const bool owes = sender_owes_notice(endpoint, peer);
    pthread_mutex_unlock(&endpoint->domain->lock);
    return owes;
}

static ssize_t refuse_tag(void)
{
    weft_log(WEFT_LOG_ERROR,
             "the program uses a tag outside its mem_tag_format, which the shim needs for itself");
    return -FI_EINVAL;
}

/* An injected message has no completion to be counted by. */
static ssize_t count_injected(const struct shim_endpoint *endpoint, ssize_t status)
{
    if (status == 0 && endpoint->sends)
        fi_cntr_add(endpoint->sends, 1);
    return status;
}

/* Narrows a wildcard receive so that it cannot match notices. Fails if it asks for their tag. */
static bool exclude_notices(const struct shim_endpoint *endpoint, uint64_t *tag, uint64_t *ignore)
{
    const uint64_t reserved = endpoint->domain->params.reserved_bit;

    if ((*tag ^ endpoint->domain->tag) & ~*ignore)
        return true;
    if (!(*ignore & reserved))
        return false;
    *tag &= ~reserved;
    *ignore &= ~reserved;
    return true;
}

/* These pass a call on, with `ep` first, if nothing stands in its way. */
#define SEND(table, call, peer, flags, ...)                                                        \
    (must_wait(ENDPOINT(ep), peer, flags) ? -FI_EAGAIN                                             \
                                          : ENDPOINT(ep)->table.real->call(ep, __VA_ARGS__))
#define TAGGED_SEND(call, tag_, peer, flags, ...)                                                  \
    ((tag_) == ENDPOINT(ep)->domain->tag ? refuse_tag()                                            \
                                         : SEND(tagged, call, peer, flags, __VA_ARGS__))
#define TAGGED_RECEIVE(call, tag_, ignore_, ...)                                                   \
    (exclude_notices(ENDPOINT(ep), &(tag_), &(ignore_))                                            \
         ? ENDPOINT(ep)->tagged.real->call(ep, __VA_ARGS__)                                        \
         : refuse_tag())

static ssize_t msg_send(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                        fi_addr_t peer, void *context)
{
    return SEND(msg, send, peer, 0, buffer, size, desc, peer, context);
}

static ssize_t msg_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                         fi_addr_t peer, void *context)
{
    return SEND(msg, sendv, peer, 0, iov, desc, count, peer, context);
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
    return SEND(msg, sendmsg, msg->addr, flags, msg, flags);
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer)
{
    return count_injected(ENDPOINT(ep), SEND(msg, inject, peer, 0, buffer, size, peer));
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                            uint64_t data, fi_addr_t peer, void *context)
{
    return SEND(msg, senddata, peer, 0, buffer, size, desc, data, peer, context);
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
                              fi_addr_t peer)
{
    return count_injected(ENDPOINT(ep), SEND(msg, injectdata, peer, 0, buffer, size, data, peer));
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                           fi_addr_t peer, uint64_t tag, void *context)
{
    return TAGGED_SEND(send, tag, peer, 0, buffer, size, desc, peer, tag, context);
}

static ssize_t tagged_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                            fi_addr_t peer, uint64_t tag, void *context)
{
    return TAGGED_SEND(sendv, tag, peer, 0, iov, desc, count, peer, tag, context);
}

static ssize_t tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
    return TAGGED_SEND(sendmsg, msg->tag, msg->addr, flags, msg, flags);
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer,
                             uint64_t tag)
{
    return count_injected(ENDPOINT(ep), TAGGED_SEND(inject, tag, peer, 0, buffer, size, peer, tag));
}

static ssize_t tagged_senddata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                               uint64_t data, fi_addr_t peer, uint64_t tag, void *context)
{
    return TAGGED_SEND(senddata, tag, peer, 0, buffer, size, desc, data, peer, tag, context);
}

static ssize_t tagged_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
                                 fi_addr_t peer, uint64_t tag)
{
    return count_injected(ENDPOINT(ep),
                          TAGGED_SEND(injectdata, tag, peer, 0, buffer, size, data, peer, tag));
}

static ssize_t tagged_recv(struct fid_ep *ep, void *buffer, size_t size, void *desc, fi_addr_t peer,
                           uint64_t tag, uint64_t ignore, void *context)
{
    return TAGGED_RECEIVE(recv, tag, ignore, buffer, size, desc, peer, tag, ignore, context);
}

static ssize_t tagged_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                            fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context)
{
    return TAGGED_RECEIVE(recvv, tag, ignore, iov, desc, count, peer, tag, ignore, context);
}

static ssize_t tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
    struct fi_msg_tagged copy = *msg;

    return TAGGED_RECEIVE(recvmsg, copy.tag, copy.ignore, &copy, flags);
}

void calls_install(struct shim_endpoint *endpoint)
{
    const uint32_t lacking = endpoint->domain->params.lacking;
    struct fi_ops_rma *rma = TABLE_TAKE(endpoint->rma, endpoint->fid->rma);
    struct fi_ops_msg *msg = TABLE_TAKE(endpoint->msg, endpoint->fid->msg);
    struct fi_ops_tagged *tagged = TABLE_TAKE(endpoint->tagged, endpoint->fid->tagged);

    if (lacking & TRIAL_BIT(TRIAL_WRITEDATA))
        rma->writedata = write_data;
    if (lacking & TRIAL_BIT(TRIAL_INJECT_WRITEDATA))
        rma->injectdata = inject_write_data;
    if (lacking & TRIAL_BIT(TRIAL_WRITEMSG))
        rma->writemsg = write_message;

    msg->send = msg_send;
    msg->sendv = msg_sendv;
    msg->sendmsg = msg_sendmsg;
    msg->inject = msg_inject;
    msg->senddata = msg_senddata;
    msg->injectdata = msg_injectdata;
    tagged->send = tagged_send;
    tagged->sendv = tagged_sendv;
    tagged->sendmsg = tagged_sendmsg;
    tagged->inject = tagged_inject;
    tagged->senddata = tagged_senddata;
    tagged->injectdata = tagged_injectdata;
    tagged->recv = tagged_recv;
    tagged->recvv = tagged_recvv;
    tagged->recvmsg = tagged_recvmsg;
}
