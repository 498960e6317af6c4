/* Binds, enables and closes an emulated endpoint. */
#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "diagnose/shim/emulate/objects.h"
#include "diagnose/shim/real.h"

#define LINGER_NS (2 * NS_PER_S)

static void attach(struct shim_binding *binding, struct shim_cq *queue, uint64_t flags)
{
    if (binding->queue)
        return;
    binding->queue = queue;
    binding->selective = flags & FI_SELECTIVE_COMPLETION;
    LIST_INSERT_HEAD(&queue->bindings, binding, link);
}

static int endpoint_bind(struct fid *fid, struct fid *to, uint64_t flags)
{
    struct shim_endpoint *endpoint = STATE_OF(struct shim_endpoint, fid);
    struct shim_cq *queue = queue_of(to);

    /* The provider would count notices among the messages, so the shim counts these itself. */
    if (to->fclass == FI_CLASS_CNTR) {
        endpoint->sends = flags & FI_SEND ? (struct fid_cntr *)to : endpoint->sends;
        endpoint->receives = flags & FI_RECV ? (struct fid_cntr *)to : endpoint->receives;
        flags &= ~(FI_SEND | FI_RECV);
        if (flags == 0)
            return 0;
    }
    const int status = endpoint->fid_ops.real->bind(fid, to, flags);
    if (status != 0)
        return status;

    pthread_mutex_lock(&endpoint->domain->lock);
    if (to->fclass == FI_CLASS_AV)
        endpoint->addresses = addresses_of(to);
    if (queue && flags & FI_TRANSMIT)
        attach(&endpoint->tx, queue, flags);
    if (queue && flags & FI_RECV)
        attach(&endpoint->rx, queue, flags);
    pthread_mutex_unlock(&endpoint->domain->lock);
    return 0;
}

static int bind_own_queue(struct shim_endpoint *endpoint)
{
    const uint64_t unbound =
        (endpoint->tx.queue ? 0 : FI_TRANSMIT) | (endpoint->rx.queue ? 0 : FI_RECV);
    if (!unbound || endpoint->own_queue)
        return 0;

    const int status = queue_open(endpoint->domain->fid, NULL, &endpoint->own_queue, NULL);
    if (status != 0)
        return status;
    queue_of(&endpoint->own_queue->fid)->is_own = true;
    return endpoint_bind(&endpoint->fid->fid, &endpoint->own_queue->fid, unbound);
}

/* Messages are counted by their completions, which do not say which endpoint they belong to. */
static const char *why_not_countable(const struct shim_endpoint *endpoint)
{
    const struct shim_endpoint *other;

    if ((endpoint->sends && endpoint->tx.selective) ||
        (endpoint->receives && endpoint->rx.selective))
        return "a counter of messages together with FI_SELECTIVE_COMPLETION";
    LIST_FOREACH (other, &endpoint->domain->endpoints, link)
        if (other->running &&
            ((other->tx.queue == endpoint->tx.queue && other->sends != endpoint->sends) ||
             (other->rx.queue == endpoint->rx.queue && other->receives != endpoint->receives)))
            return "endpoints that share a queue but not their counters of messages";
    return NULL;
}

static int register_block(struct shim_endpoint *endpoint)
{
    const int mode = endpoint->domain->info->domain_attr->mr_mode;
    /* Where keys are the caller's to choose, programs count up from 0. */
    uint64_t key = UINT32_MAX - 1;
    int status;

    if (!(mode & FI_MR_LOCAL))
        return 0;
    do
        status = fi_mr_reg(endpoint->domain->fid, endpoint->notice_receives, endpoint->block_size,
                           FI_SEND | FI_RECV | FI_WRITE, 0, key, 0, &endpoint->mr, NULL);
    while (status == -FI_ENOKEY && --key > UINT32_MAX - 65536);
    if (status == 0 && mode & FI_MR_ENDPOINT)
        status = fi_mr_bind(endpoint->mr, &endpoint->fid->fid, 0);
    if (status == 0 && mode & FI_MR_ENDPOINT)
        status = fi_mr_enable(endpoint->mr);
    if (status == 0)
        endpoint->desc = fi_mr_desc(endpoint->mr);
    return status;
}

static int allocate_block(struct shim_endpoint *endpoint)
{
    const struct fi_tx_attr *tx = endpoint->info->tx_attr;
    const size_t rx_size = endpoint->info->rx_attr->size;
    const size_t count = tx->size ? MIN(tx->size, MOST_OPERATIONS) : MOST_OPERATIONS;
    const size_t size = NOTICE_RECEIVES * sizeof(struct notice_receive) +
                        count * (sizeof(struct emulated_write) + tx->inject_size);

    endpoint->notice_receives = calloc(1, size);
    if (!endpoint->notice_receives)
        return -FI_ENOMEM;
    endpoint->block_size = size;
    endpoint->operation_count = count;
    endpoint->receive_count = rx_size ? MIN(NOTICE_RECEIVES, (rx_size + 3) / 4) : NOTICE_RECEIVES;
    endpoint->operations = (struct emulated_write *)(endpoint->notice_receives + NOTICE_RECEIVES);
    endpoint->bounce = (uint8_t *)(endpoint->operations + count);
    return register_block(endpoint);
}

static int start(struct shim_endpoint *endpoint)
{
    int status = allocate_block(endpoint);
    if (status != 0)
        return status;

    endpoint->name_size = sizeof endpoint->name;
    if (fi_getname(&endpoint->fid->fid, endpoint->name, &endpoint->name_size) == 0)
        endpoint->domain->name_size = endpoint->name_size;
    else
        endpoint->name_size = 0;

    /* Only now, as cxi replaces these tables while it enables the endpoint. */
    calls_install(endpoint);
    status = receiver_post(endpoint);
    endpoint->running = status == 0;
    return status;
}

static int enable(struct shim_endpoint *endpoint)
{
    struct shim_domain *domain = endpoint->domain;
    int status = bind_own_queue(endpoint);
    if (status != 0 || endpoint->notice_receives)
        return endpoint->running || status != 0 ? status : -FI_EOPBADSTATE;

    pthread_mutex_lock(&domain->lock);
    const char *reason = why_not_countable(endpoint);
    status = reason ? domain_refuse(domain, reason)
                    : INSIDE(endpoint->fid_ops.real->control(&endpoint->fid->fid, FI_ENABLE, NULL));
    if (status == 0 && (status = start(endpoint)) != 0)
        weft_log(WEFT_LOG_ERROR, "cannot set up the emulation of writes with remote data: %s",
                 REAL(fi_strerror, NULL)(-status));
    pthread_mutex_unlock(&domain->lock);
    return status;
}

static int endpoint_control(struct fid *fid, int command, void *argument)
{
    struct shim_endpoint *endpoint = STATE_OF(struct shim_endpoint, fid);

    if (command == FI_ENABLE)
        return enable(endpoint);
    if (command == FI_ALIAS)
        return domain_refuse(endpoint->domain, "an alias of an endpoint");

    const int status = endpoint->fid_ops.real->control(fid, command, argument);
    if (status == 0 && command == FI_SETOPSFLAG && *(uint64_t *)argument & FI_TRANSMIT)
        endpoint->tx_flags = *(uint64_t *)argument & ~FI_TRANSMIT;
    return status;
}

/* Delays closing. The program regards an injected write as done, but its notice may be unsent. */
static void linger(struct shim_endpoint *endpoint)
{
    const uint64_t deadline = clock_deadline(LINGER_NS);

    while (endpoint->running && (sender_has_unseen_work(endpoint) || answer_is_urgent(endpoint))) {
        if (clock_now_ns() >= deadline) {
            weft_log(WEFT_LOG_WARNING,
                     "an endpoint is closed with emulated writes that its peer has not taken");
            return;
        }
        progress_endpoint(endpoint);
        pthread_mutex_unlock(&endpoint->domain->lock);
        usleep(100);
        pthread_mutex_lock(&endpoint->domain->lock);
    }
}

static void close_region(struct shim_endpoint *endpoint)
{
    if (endpoint->mr) {
        fi_close(&endpoint->mr->fid);
        endpoint->mr = NULL;
        endpoint->running = false;
    }
}

/* A region that is bound to the endpoint must go first; any other must outlast its receives. */
static int close_with_region(struct shim_endpoint *endpoint)
{
    if (endpoint->domain->info->domain_attr->mr_mode & FI_MR_ENDPOINT)
        close_region(endpoint);
    const int status = endpoint->fid_ops.real->close(&endpoint->fid->fid);
    if (status == 0)
        close_region(endpoint);
    return status;
}

static int endpoint_close(struct fid *fid)
{
    struct shim_endpoint *endpoint = STATE_OF(struct shim_endpoint, fid);
    struct shim_domain *domain = endpoint->domain;
    struct fid_cq *own_queue = endpoint->own_queue;

    pthread_mutex_lock(&domain->lock);
    linger(endpoint);
    const int status = close_with_region(endpoint);
    if (status == 0) {
        endpoint->fid = NULL;
        endpoint->running = false;
        LIST_REMOVE(endpoint, link);
        sender_clear(endpoint);
        answer_clear(endpoint);

        /* Otherwise its queues free it, as they may yet report on its cancelled receives. */
        if (!endpoint->tx.queue && !endpoint->rx.queue)
            endpoint_free(endpoint);
    }
    pthread_mutex_unlock(&domain->lock);
    if (status == 0 && own_queue)
        fi_close(&own_queue->fid);
    return status;
}

int endpoint_adopt(struct shim_domain *domain, struct fid_ep *ep, struct fi_info *info)
{
    struct shim_endpoint *endpoint = calloc(1, sizeof *endpoint);

    if (!endpoint) {
        fi_close(&ep->fid);
        return -FI_ENOMEM;
    }
    endpoint->fid = ep;
    endpoint->domain = domain;
    endpoint->info = info;
    endpoint->tx.endpoint = endpoint->rx.endpoint = endpoint;
    endpoint->tx_flags = info->tx_attr->op_flags;
    STAILQ_INIT(&endpoint->spare);
    TABLE_TAKE(endpoint->fid_ops, ep->fid.ops);
    endpoint->fid_ops.ours.bind = endpoint_bind;
    endpoint->fid_ops.ours.control = endpoint_control;
    endpoint->fid_ops.ours.close = endpoint_close;

    pthread_mutex_lock(&domain->lock);
    LIST_INSERT_HEAD(&domain->endpoints, endpoint, link);
    pthread_mutex_unlock(&domain->lock);
    return 0;
}
