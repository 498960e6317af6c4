/*
 * The initiator's side of an emulated write. It posts the write, waits for its delivery, sends the
 * notice, and only then gives the program its completion.
 */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "diagnose/shim/config.h"
#include "diagnose/shim/emulate/objects.h"

/* Time in which the program made no call does not count against a peer. */
#define LONGEST_COUNTED_GAP_NS (100 * NS_PER_MS)

static struct shim_peer *find_peer(const struct shim_endpoint *endpoint, fi_addr_t address)
{
    struct shim_peer **found = tfind(&address, &endpoint->peers, compare_addresses);

    return found ? *found : NULL;
}

static struct shim_peer *add_peer(struct shim_endpoint *endpoint, fi_addr_t address)
{
    struct shim_peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return NULL;

    peer->address = address;
    STAILQ_INIT(&peer->operations);
    if (tsearch(peer, &endpoint->peers, compare_addresses))
        return peer;
    free(peer);
    return NULL;
}

static struct emulated_write *spare_operation(struct shim_endpoint *endpoint)
{
    if (STAILQ_EMPTY(&endpoint->spare) && endpoint->operations_used < endpoint->operation_count) {
        struct emulated_write *fresh = &endpoint->operations[endpoint->operations_used++];
        STAILQ_INSERT_HEAD(&endpoint->spare, fresh, link);
    }
    return STAILQ_FIRST(&endpoint->spare);
}

/* With FI_HMEM, only a missing descriptor under FI_MR_HMEM shows that memory is the host's. */
static bool is_host_memory(const struct shim_endpoint *endpoint, const struct fi_msg_rma *msg)
{
    if (!(endpoint->info->caps & FI_HMEM))
        return true;
    for (size_t i = 0; msg->desc && i < msg->iov_count; i++)
        if (msg->desc[i])
            return false;
    return endpoint->domain->info->domain_attr->mr_mode & FI_MR_HMEM;
}

static ssize_t post_write(struct shim_endpoint *endpoint, struct emulated_write *operation,
                          struct fi_msg_rma msg, uint64_t flags)
{
    const size_t inject_size = endpoint->info->tx_attr->inject_size;
    struct iovec bounce = {
        endpoint->bounce + (size_t)(operation - endpoint->operations) * inject_size, 0};

    if (flags & FI_INJECT && operation->write.length > inject_size)
        return -FI_EMSGSIZE;
    /* Not every provider copies what it must hold back. Device memory is left for it to read. */
    if (flags & FI_INJECT && is_host_memory(endpoint, &msg)) {
        for (size_t i = 0; i < msg.iov_count; bounce.iov_len += msg.msg_iov[i++].iov_len)
            if (msg.msg_iov[i].iov_len > 0)
                memcpy((char *)bounce.iov_base + bounce.iov_len, msg.msg_iov[i].iov_base,
                       msg.msg_iov[i].iov_len);
        msg.msg_iov = &bounce;
        msg.desc = &endpoint->desc;
        msg.iov_count = 1;
        flags &= ~FI_INJECT;
    }

    flags &= ~(FI_REMOTE_CQ_DATA | FI_MORE | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE);
    flags |= FI_COMPLETION | (flags & FI_COMMIT_COMPLETE ? 0 : FI_DELIVERY_COMPLETE);
    msg.context = operation;
    msg.data = 0;
    return endpoint->rma.real->writemsg(endpoint->fid, &msg, flags);
}

ssize_t sender_write(struct shim_endpoint *endpoint, const struct fi_msg_rma *msg, uint64_t flags,
                     bool reports)
{
    const size_t data_size = endpoint->domain->info->domain_attr->cq_data_size;
    struct emulated_write *operation = spare_operation(endpoint);
    struct shim_peer *peer = find_peer(endpoint, msg->addr);

    if (!endpoint->running)
        return -FI_EOPBADSTATE;
    if (!peer && !(peer = add_peer(endpoint, msg->addr)))
        return -FI_ENOMEM;
    if (peer->state == PEER_LACKS_SHIM)
        return -FI_EOPNOTSUPP;
    if (!operation)
        return -FI_EAGAIN;

    operation->state = WRITE_POSTED;
    operation->peer = peer;
    operation->program_context = msg->context;
    operation->reports = reports;
    operation->error = operation->reason = 0;
    operation->carried = NULL;
    operation->write = (struct notice_write){.data = msg->data};
    if (data_size < sizeof msg->data)
        operation->write.data &= (UINT64_C(1) << 8 * data_size) - 1;
    for (size_t i = 0; i < msg->iov_count; i++)
        operation->write.length += msg->msg_iov[i].iov_len;
    const ssize_t status = post_write(endpoint, operation, *msg, flags);
    if (status != 0)
        return status;

    STAILQ_REMOVE_HEAD(&endpoint->spare, link);
    if (STAILQ_EMPTY(&peer->operations))
        LIST_INSERT_HEAD(&endpoint->busy, peer, busy_link);
    STAILQ_INSERT_TAIL(&peer->operations, operation, link);
    if (!peer->unannounced)
        peer->unannounced = operation;
    return 0;
}

/* Ends the operation, and those that its notice carries. */
static void finish(struct emulated_write *first, int error, int reason)
{
    if (error && first->state == WRITE_NOTIFYING && first->notice.header.name_size > 0 &&
        first->peer->state == PEER_ASKED)
        first->peer->state = PEER_UNKNOWN;
    for (struct emulated_write *operation = first; operation; operation = operation->carried) {
        operation->state = WRITE_FINISHED;
        operation->error = error;
        operation->reason = reason;
    }
}

void sender_completed(struct emulated_write *operation, const struct shim_cq_error *failure)
{
    if (failure)
        finish(operation, failure->err ? failure->err : FI_EIO, failure->prov_errno);
    else if (operation->state == WRITE_POSTED)
        operation->state = WRITE_DELIVERED;
    else
        finish(operation, 0, 0);
}

/* Fills in a notice for `first` and the delivered writes right after it. Returns the last. */
static struct emulated_write *compose(const struct shim_endpoint *endpoint,
                                      struct emulated_write *first)
{
    struct notice *notice = &first->notice;
    struct notice_header *header = &notice->header;
    struct emulated_write *last = first;

    *header = (struct notice_header){NOTICE_MAGIC, NOTICE_VERSION, 0, 0, first->peer->address};
    for (struct emulated_write *next = first;
         next && next->state == WRITE_DELIVERED && header->write_count < NOTICE_WRITES;
         next = STAILQ_NEXT(next, link)) {
        notice->writes[header->write_count++] = next->write;
        last = next;
    }
    if (first->peer->state == PEER_UNKNOWN && config()->peer_timeout_ns > 0) {
        header->name_size = (uint8_t)endpoint->name_size;
        memcpy((char *)notice + notice_name_offset(header), endpoint->name, endpoint->name_size);
    }
    return last;
}

static bool announce(struct shim_endpoint *endpoint, struct emulated_write *first)
{
    struct shim_peer *peer = first->peer;
    const struct emulated_write *last = compose(endpoint, first);
    const struct iovec iov = {&first->notice, notice_size(&first->notice.header)};
    const struct fi_msg_tagged msg = {
        &iov, &endpoint->desc, 1, peer->address, endpoint->domain->tag, 0, first, 0};

    const ssize_t status = endpoint->tagged.real->sendmsg(endpoint->fid, &msg, FI_COMPLETION);
    if (status == -FI_EAGAIN)
        return false;
    for (struct emulated_write *operation = first; operation; operation = operation->carried) {
        operation->state = WRITE_NOTIFYING;
        operation->carried = operation == last ? NULL : STAILQ_NEXT(operation, link);
    }
    if (first->notice.header.name_size > 0) {
        peer->state = PEER_ASKED;
        peer->waited_ns = 0;
        peer->last_look_ns = clock_now_ns();
    }
    if (status != 0)
        finish(first, (int)-status, 0);
    return true;
}

/* Notices go in the order of the writes. A write that failed has none. */
static void announce_delivered(struct shim_endpoint *endpoint, struct shim_peer *peer)
{
    for (struct emulated_write *next; (next = peer->unannounced);
         peer->unannounced = STAILQ_NEXT(next, link))
        if (next->state == WRITE_POSTED ||
            (next->state == WRITE_DELIVERED && !announce(endpoint, next)))
            return;
}

static void await_answer(struct shim_peer *peer)
{
    const uint64_t now = clock_now_ns(), limit = config()->peer_timeout_ns;

    peer->waited_ns += MIN(now - peer->last_look_ns, LONGEST_COUNTED_GAP_NS);
    peer->last_look_ns = now;
    if (peer->waited_ns < limit)
        return;
    peer->state = PEER_LACKS_SHIM;
    weft_log(WEFT_LOG_ERROR,
             "peer %" PRIu64 " has not confirmed an emulated write in %" PRIu64
             " s: it must run under libweft-shim too. If it does, and is only slow to read its "
             "queue, raise WEFT_SHIM_PEER_TIMEOUT",
             peer->address, limit / NS_PER_S);
}

static void report(const struct shim_endpoint *endpoint, const struct emulated_write *operation)
{
    struct shim_completion completion = {
        .entry = {.op_context = operation->program_context, .flags = FI_RMA | FI_WRITE},
        .source = FI_ADDR_NOTAVAIL,
    };

    if (!operation->error) {
        if (operation->reports)
            queue_push(endpoint->tx.queue, completion);
        return;
    }
    completion.failure = malloc(sizeof *completion.failure);
    if (!completion.failure) {
        endpoint->tx.queue->broken = -FI_EOVERRUN;
        return;
    }
    *completion.failure = (struct shim_cq_error){
        .err = operation->error, .prov_errno = operation->reason, .src_addr = FI_ADDR_NOTAVAIL};
    queue_push(endpoint->tx.queue, completion);
}

static void retire_finished(struct shim_endpoint *endpoint, struct shim_peer *peer)
{
    struct emulated_write *first;

    while ((first = STAILQ_FIRST(&peer->operations)) && first->state == WRITE_FINISHED &&
           first != peer->unannounced) {
        if (!first->error && peer->state == PEER_ASKED)
            return;
        if (!first->error && peer->state == PEER_LACKS_SHIM) {
            first->error = FI_EOPNOTSUPP;
            first->reason = REASON_NO_SHIM;
        }
        report(endpoint, first);
        STAILQ_REMOVE_HEAD(&peer->operations, link);
        STAILQ_INSERT_HEAD(&endpoint->spare, first, link);
    }
}

void sender_advance(struct shim_endpoint *endpoint)
{
    for (struct shim_peer *peer = LIST_FIRST(&endpoint->busy), *next; peer; peer = next) {
        next = LIST_NEXT(peer, busy_link);
        announce_delivered(endpoint, peer);
        if (peer->state == PEER_ASKED)
            await_answer(peer);
        retire_finished(endpoint, peer);
        if (STAILQ_EMPTY(&peer->operations))
            LIST_REMOVE(peer, busy_link);
    }
}

void sender_answered(struct shim_endpoint *endpoint, fi_addr_t address)
{
    struct shim_peer *peer = find_peer(endpoint, address);

    if (peer)
        peer->state = PEER_HAS_SHIM;
}

bool sender_owes_notice(const struct shim_endpoint *endpoint, fi_addr_t address)
{
    const struct shim_peer *peer =
        LIST_EMPTY(&endpoint->busy) ? NULL : find_peer(endpoint, address);

    return peer && peer->unannounced;
}

bool sender_has_unseen_work(const struct shim_endpoint *endpoint)
{
    const struct shim_peer *peer;
    const struct emulated_write *operation;

    LIST_FOREACH (peer, &endpoint->busy, busy_link)
        for (operation = STAILQ_FIRST(&peer->operations); operation;
             operation = STAILQ_NEXT(operation, link))
            if (operation->state != WRITE_FINISHED &&
                (!operation->reports || operation->state != WRITE_POSTED))
                return true;
    return false;
}

/* The address may be given to another peer, which must then be asked anew. */
void sender_forget(struct shim_endpoint *endpoint, fi_addr_t address)
{
    struct shim_peer *peer = find_peer(endpoint, address);

    if (peer && STAILQ_EMPTY(&peer->operations)) {
        tdelete(peer, &endpoint->peers, compare_addresses);
        free(peer);
    } else if (peer) {
        peer->state = PEER_UNKNOWN;
    }
}

void sender_clear(struct shim_endpoint *endpoint)
{
    tdestroy(endpoint->peers, free);
    endpoint->peers = NULL;
    LIST_INIT(&endpoint->busy);
}
