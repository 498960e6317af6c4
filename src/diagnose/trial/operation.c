/* What each operation needs, and the calls that start it. */
#include "diagnose/trial/operation.h"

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
};

ssize_t operation_post(const struct transfer *t)
{
    struct side *side = t->side;
    struct fid_ep *ep = side->ep;
    const uint64_t to = side->peer, at = side->peer_address, key = side->peer_key;
    void *desc = t->desc, *context = &side->context;
    const struct iovec iov = {t->buffer, t->size};
    const struct fi_rma_iov remote = {at, t->size, key};
    const struct fi_msg_rma msg = {&iov, &desc, 1, to, &remote, 1, context, t->data};

    switch (t->op) {
    case TRIAL_INJECT:
        return SIDE_CALL(side, fi_inject(ep, t->buffer, t->size, to));
    case TRIAL_SENDDATA:
        return SIDE_CALL(side, fi_senddata(ep, t->buffer, t->size, desc, t->data, to, context));
    case TRIAL_TAGGED:
        return SIDE_CALL(side, fi_tsend(ep, t->buffer, t->size, desc, to, TRANSFER_TAG, context));
    case TRIAL_TSENDDATA:
        return SIDE_CALL(
            side, fi_tsenddata(ep, t->buffer, t->size, desc, t->data, to, TRANSFER_TAG, context));
    case TRIAL_READ:
        return SIDE_CALL(side, fi_read(ep, t->buffer, t->size, desc, to, at, key, context));
    case TRIAL_WRITE:
    case TRIAL_READ_ONLY:
        return SIDE_CALL(side, fi_write(ep, t->buffer, t->size, desc, to, at, key, context));
    case TRIAL_WRITEDATA:
        return SIDE_CALL(side,
                         fi_writedata(ep, t->buffer, t->size, desc, t->data, to, at, key, context));
    case TRIAL_INJECT_WRITEDATA:
        return SIDE_CALL(side, fi_inject_writedata(ep, t->buffer, t->size, t->data, to, at, key));
    case TRIAL_WRITEMSG:
        return SIDE_CALL(side, fi_writemsg(ep, &msg, FI_REMOTE_CQ_DATA | FI_COMPLETION));
    case TRIAL_ATOMIC:
        return SIDE_CALL(
            side, fi_atomic(ep, t->buffer, 1, desc, to, at, key, FI_UINT64, FI_SUM, context));
    default:
        return SIDE_CALL(side, fi_send(ep, t->buffer, t->size, desc, to, context));
    }
}

ssize_t operation_post_receive(const struct transfer *t)
{
    struct side *side = t->side;
    void *context = &side->context;

    if (t->traits->caps == FI_TAGGED)
        return SIDE_CALL(side, fi_trecv(side->ep, t->buffer, t->size, t->desc, FI_ADDR_UNSPEC,
                                        TRANSFER_TAG, 0, context));
    if (t->traits->caps == FI_MSG)
        return SIDE_CALL(side,
                         fi_recv(side->ep, t->buffer, t->size, t->desc, FI_ADDR_UNSPEC, context));
    if (t->traits->has_data && side->info->mode & FI_RX_CQ_DATA)
        return SIDE_CALL(side, fi_recv(side->ep, t->buffer, 0, t->desc, FI_ADDR_UNSPEC, context));
    return 0;
}
