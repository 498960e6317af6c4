/* What each operation needs, and the calls that start it. */
#include "diagnose/trial/worker.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

const struct op_traits op_traits[TRIAL_OP_COUNT] = {
    [TRIAL_SEND] = {.name = "send", .caps = FI_MSG},
    [TRIAL_INJECT] = {.name = "inject", .caps = FI_MSG, .injects = true},
    [TRIAL_SENDDATA] = {.name = "senddata", .caps = FI_MSG, .has_data = true},
    [TRIAL_TAGGED] = {.name = "tagged", .caps = FI_TAGGED},
    [TRIAL_TSENDDATA] = {.name = "tsenddata", .caps = FI_TAGGED, .has_data = true},
    [TRIAL_READ] = {.name = "read", .caps = FI_RMA},
    [TRIAL_WRITE] = {.name = "write", .caps = FI_RMA},
    [TRIAL_WRITEDATA] = {.name = "writedata", .caps = FI_RMA, .has_data = true},
    [TRIAL_INJECT_WRITEDATA] = {.name = "inject_writedata",
                                .caps = FI_RMA,
                                .has_data = true,
                                .injects = true},
    [TRIAL_WRITEMSG] = {.name = "writemsg", .caps = FI_RMA, .has_data = true},
    [TRIAL_READ_ONLY] = {.name = "read_only", .caps = FI_RMA},
    [TRIAL_ATOMIC] = {.name = "atomic", .caps = FI_ATOMIC},
    [TRIAL_SREAD] = {.name = "sread", .caps = FI_MSG, .wait = FI_WAIT_UNSPEC},
    [TRIAL_WAIT_FD] = {.name = "wait_fd", .caps = FI_MSG, .wait = FI_WAIT_FD},
    [TRIAL_FETCH_ATOMIC] = {.name = "fetch_atomic", .caps = FI_ATOMIC},
    [TRIAL_COMPARE_ATOMIC] = {.name = "compare_atomic", .caps = FI_ATOMIC},
};

bool operation_atomic_is_valid(struct fid_ep *ep, enum trial_op op)
{
    size_t count = 0;

    if (op == TRIAL_COMPARE_ATOMIC)
        return fi_compare_atomicvalid(ep, FI_UINT64, FI_CSWAP, &count) == 0;
    if (op == TRIAL_FETCH_ATOMIC)
        return fi_fetch_atomicvalid(ep, FI_UINT64, FI_SUM, &count) == 0;
    return fi_atomicvalid(ep, FI_UINT64, FI_SUM, &count) == 0;
}

ssize_t operation_post(const struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;
    struct fid_ep *ep = worker->ep;
    const uint64_t to = worker->peer, at = worker->peer_address, key = worker->peer_key;
    void *desc = t->desc, *context = &worker->context;
    uint64_t *words = (uint64_t *)t->buffer;
    const struct iovec iov = {t->buffer, t->size};
    const struct fi_rma_iov remote = {at, t->size, key};
    const struct fi_msg_rma msg = {&iov, &desc, 1, to, &remote, 1, context, t->data};

    switch (t->op) {
    case TRIAL_INJECT:
        return WORKER_CALL(worker, fi_inject(ep, t->buffer, t->size, to));
    case TRIAL_SENDDATA:
        return WORKER_CALL(worker, fi_senddata(ep, t->buffer, t->size, desc, t->data, to, context));
    case TRIAL_TAGGED:
        return WORKER_CALL(worker,
                           fi_tsend(ep, t->buffer, t->size, desc, to, TRANSFER_TAG, context));
    case TRIAL_TSENDDATA:
        return WORKER_CALL(
            worker, fi_tsenddata(ep, t->buffer, t->size, desc, t->data, to, TRANSFER_TAG, context));
    case TRIAL_READ:
        return WORKER_CALL(worker, fi_read(ep, t->buffer, t->size, desc, to, at, key, context));
    case TRIAL_WRITE:
    case TRIAL_READ_ONLY:
        return WORKER_CALL(worker, fi_write(ep, t->buffer, t->size, desc, to, at, key, context));
    case TRIAL_WRITEDATA:
        return WORKER_CALL(
            worker, fi_writedata(ep, t->buffer, t->size, desc, t->data, to, at, key, context));
    case TRIAL_INJECT_WRITEDATA:
        return WORKER_CALL(worker,
                           fi_inject_writedata(ep, t->buffer, t->size, t->data, to, at, key));
    case TRIAL_WRITEMSG:
        return WORKER_CALL(worker, fi_writemsg(ep, &msg, FI_REMOTE_CQ_DATA | FI_COMPLETION));
    case TRIAL_ATOMIC:
        return WORKER_CALL(
            worker, fi_atomic(ep, t->buffer, 1, desc, to, at, key, FI_UINT64, FI_SUM, context));
    case TRIAL_FETCH_ATOMIC:
        return WORKER_CALL(worker, fi_fetch_atomic(ep, words, 1, desc, words + ATOMIC_FETCHED, desc,
                                                   to, at, key, FI_UINT64, FI_SUM, context));
    case TRIAL_COMPARE_ATOMIC:
        return WORKER_CALL(worker, fi_compare_atomic(ep, words, 1, desc, words + ATOMIC_COMPARED,
                                                     desc, words + ATOMIC_FETCHED, desc, to, at,
                                                     key, FI_UINT64, FI_CSWAP, context));
    default:
        return WORKER_CALL(worker, fi_send(ep, t->buffer, t->size, desc, to, context));
    }
}

ssize_t operation_post_receive(const struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;
    void *context = &worker->context;

    if (t->traits->caps == FI_TAGGED)
        return WORKER_CALL(worker, fi_trecv(worker->ep, t->buffer, t->size, t->desc, FI_ADDR_UNSPEC,
                                            TRANSFER_TAG, 0, context));
    if (t->traits->caps == FI_MSG)
        return WORKER_CALL(
            worker, fi_recv(worker->ep, t->buffer, t->size, t->desc, FI_ADDR_UNSPEC, context));
    if (t->traits->has_data && worker->info->mode & FI_RX_CQ_DATA)
        return WORKER_CALL(worker,
                           fi_recv(worker->ep, t->buffer, 0, t->desc, FI_ADDR_UNSPEC, context));
    return 0;
}
