/* Turns each call of the data path into a request. */
#include "standin/standin.h"

#define SEND (FI_MSG | FI_SEND)
#define RECEIVE (FI_MSG | FI_RECV)
#define TAGGED_SEND (FI_TAGGED | FI_SEND)
#define TAGGED_RECEIVE (FI_TAGGED | FI_RECV)
#define READ (FI_RMA | FI_READ)
#define WRITE (FI_RMA | FI_WRITE)

/* The parts of a request, from parameters that have the same names in every call. */
#define BUFFER                                                                                     \
    .iov = &(struct iovec){(void *)buffer, size}, .desc = &desc, .count = 1, .peer = peer,         \
    .context = context
#define VECTOR .iov = iov, .desc = desc, .count = count, .peer = peer, .context = context
#define INJECTED                                                                                   \
    .iov = &(struct iovec){(void *)buffer, size}, .count = 1, .peer = peer, .bare = true
#define MESSAGE                                                                                    \
    .iov = msg->msg_iov, .desc = msg->desc, .count = msg->iov_count, .peer = msg->addr,            \
    .context = msg->context, .data = msg->data, .flags = flags, .has_flags = true
#define DATA .data = data, .flags = FI_REMOTE_CQ_DATA
#define REMOTE(bytes) .remote = &(struct fi_rma_iov){address, bytes, key}, .remote_count = 1
#define SUBMIT(...) wire_submit(ep, &(struct request){.kind = __VA_ARGS__})

static size_t total(const struct iovec *iov, size_t count)
{
    return request_size(&(struct request){.iov = iov, .count = count});
}

static ssize_t msg_recv(struct fid_ep *ep, void *buffer, size_t size, void *desc, fi_addr_t peer,
                        void *context)
{
    return SUBMIT(RECEIVE, BUFFER);
}

static ssize_t msg_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                         fi_addr_t peer, void *context)
{
    return SUBMIT(RECEIVE, VECTOR);
}

static ssize_t msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
    return SUBMIT(RECEIVE, MESSAGE);
}

static ssize_t msg_send(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                        fi_addr_t peer, void *context)
{
    return SUBMIT(SEND, BUFFER);
}

static ssize_t msg_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                         fi_addr_t peer, void *context)
{
    return SUBMIT(SEND, VECTOR);
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
    return SUBMIT(SEND, MESSAGE);
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer)
{
    return SUBMIT(SEND, INJECTED);
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                            uint64_t data, fi_addr_t peer, void *context)
{
    return SUBMIT(SEND, BUFFER, DATA);
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
                              fi_addr_t peer)
{
    return SUBMIT(SEND, INJECTED, DATA);
}

static ssize_t tagged_recv(struct fid_ep *ep, void *buffer, size_t size, void *desc, fi_addr_t peer,
                           uint64_t tag, uint64_t ignore, void *context)
{
    return SUBMIT(TAGGED_RECEIVE, BUFFER, .tag = tag, .ignore = ignore);
}

static ssize_t tagged_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                            fi_addr_t peer, uint64_t tag, uint64_t ignore, void *context)
{
    return SUBMIT(TAGGED_RECEIVE, VECTOR, .tag = tag, .ignore = ignore);
}

static ssize_t tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
    return SUBMIT(TAGGED_RECEIVE, MESSAGE, .tag = msg->tag, .ignore = msg->ignore);
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                           fi_addr_t peer, uint64_t tag, void *context)
{
    return SUBMIT(TAGGED_SEND, BUFFER, .tag = tag);
}

static ssize_t tagged_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                            fi_addr_t peer, uint64_t tag, void *context)
{
    return SUBMIT(TAGGED_SEND, VECTOR, .tag = tag);
}

static ssize_t tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
    return SUBMIT(TAGGED_SEND, MESSAGE, .tag = msg->tag);
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer,
                             uint64_t tag)
{
    return SUBMIT(TAGGED_SEND, INJECTED, .tag = tag);
}

static ssize_t tagged_senddata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                               uint64_t data, fi_addr_t peer, uint64_t tag, void *context)
{
    return SUBMIT(TAGGED_SEND, BUFFER, DATA, .tag = tag);
}

static ssize_t tagged_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
                                 fi_addr_t peer, uint64_t tag)
{
    return SUBMIT(TAGGED_SEND, INJECTED, DATA, .tag = tag);
}

static ssize_t rma_read(struct fid_ep *ep, void *buffer, size_t size, void *desc, fi_addr_t peer,
                        uint64_t address, uint64_t key, void *context)
{
    return SUBMIT(READ, BUFFER, REMOTE(size));
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                         fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    return SUBMIT(READ, VECTOR, REMOTE(total(iov, count)));
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
    return SUBMIT(READ, MESSAGE, .remote = msg->rma_iov, .remote_count = msg->rma_iov_count);
}

static ssize_t rma_write(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                         fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    return SUBMIT(WRITE, BUFFER, REMOTE(size));
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
                          fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    return SUBMIT(WRITE, VECTOR, REMOTE(total(iov, count)));
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
    return SUBMIT(WRITE, MESSAGE, .remote = msg->rma_iov, .remote_count = msg->rma_iov_count);
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer,
                          uint64_t address, uint64_t key)
{
    return SUBMIT(WRITE, INJECTED, REMOTE(size));
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
                             uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
                             void *context)
{
    return SUBMIT(WRITE, BUFFER, DATA, REMOTE(size));
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
                              fi_addr_t peer, uint64_t address, uint64_t key)
{
    return SUBMIT(WRITE, INJECTED, DATA, REMOTE(size));
}

void calls_install(struct endpoint *endpoint)
{
    static struct fi_ops_msg msg = {sizeof msg,   msg_recv,      msg_recvv,   msg_recvmsg,
                                    msg_send,     msg_sendv,     msg_sendmsg, msg_inject,
                                    msg_senddata, msg_injectdata};
    static struct fi_ops_tagged tagged = {
        sizeof tagged, tagged_recv,    tagged_recvv,  tagged_recvmsg,  tagged_send,
        tagged_sendv,  tagged_sendmsg, tagged_inject, tagged_senddata, tagged_injectdata};
    static struct fi_ops_rma rma = {sizeof rma,    rma_read,      rma_readv,    rma_readmsg,
                                    rma_write,     rma_writev,    rma_writemsg, rma_inject,
                                    rma_writedata, rma_injectdata};

    endpoint->fid.msg = &msg;
    endpoint->fid.tagged = &tagged;
    endpoint->fid.rma = &rma;
}
