/* The life of an endpoint: opening, binding, enabling and closing. */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "standin/standin.h"

static void bind_queue(struct endpoint *endpoint, struct direction *direction, struct queue *queue,
                       uint64_t flags)
{
    direction->queue = queue;
    direction->selective = flags & FI_SELECTIVE_COMPLETION;
    queue->users++;
    if (queue->poll_fd >= 0)
        epoll_ctl(queue->poll_fd, EPOLL_CTL_ADD, endpoint->base_fd,
                  &(struct epoll_event){.events = EPOLLIN});
}

static void unbind_queue(const struct endpoint *endpoint, struct queue *queue)
{
    if (queue && queue->users-- > 0 && queue->poll_fd >= 0)
        epoll_ctl(queue->poll_fd, EPOLL_CTL_DEL, endpoint->base_fd, NULL);
}

static int endpoint_bind(struct fid *fid, struct fid *to, uint64_t flags)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    struct counter *counter = (struct counter *)to;

    switch (to->fclass) {
    case FI_CLASS_CQ:
        pthread_mutex_lock(&endpoint->domain->lock);
        if (flags & FI_TRANSMIT)
            bind_queue(endpoint, &endpoint->tx, (struct queue *)to, flags);
        if (flags & FI_RECV)
            bind_queue(endpoint, &endpoint->rx, (struct queue *)to, flags);
        pthread_mutex_unlock(&endpoint->domain->lock);
        return 0;
    case FI_CLASS_CNTR:
        endpoint->sends = flags & FI_SEND ? counter : endpoint->sends;
        endpoint->receives = flags & FI_RECV ? counter : endpoint->receives;
        endpoint->reads = flags & FI_READ ? counter : endpoint->reads;
        endpoint->writes = flags & FI_WRITE ? counter : endpoint->writes;
        return flags & (FI_REMOTE_READ | FI_REMOTE_WRITE) ? -FI_ENOSYS : 0;
    case FI_CLASS_EQ:
        endpoint->events = (struct events *)to;
        endpoint->events->users++;
        return 0;
    case FI_CLASS_AV:
        endpoint->av = (struct fid_av *)to;
        return fi_ep_bind(endpoint->base, to, flags);
    default:
        return fi_ep_bind(endpoint->base, to, flags);
    }
}

static int endpoint_control(struct fid *fid, int command, void *argument)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    const struct settings *settings = &endpoint->domain->settings;

    if (command != FI_ENABLE)
        return -FI_ENOSYS;
    if ((endpoint->caps & FI_SEND && !endpoint->tx.queue) ||
        (endpoint->caps & FI_RECV && !endpoint->rx.queue))
        return broken_rule(settings, FI_ENOCQ, "fi_enable without a queue");

    if (endpoint->enabled)
        return 0;
    if (!usage_take(settings, RESOURCE_ENDPOINTS, 1))
        return -FI_ENOMEM;

    pthread_mutex_lock(&endpoint->domain->lock);
    const int status = fi_enable(endpoint->base);
    endpoint->enabled = status == 0;
    pthread_mutex_unlock(&endpoint->domain->lock);
    if (endpoint->enabled)
        usage_take(settings, RESOURCE_PINNED, settings->endpoint_bytes);
    else
        usage_give_back(settings, RESOURCE_ENDPOINTS, 1);
    calls_install(endpoint); /* as cxi does, over whatever an interposer put there */
    return status;
}

/* efa and cxi wait for a dead peer as they close an endpoint, and efa holds its domain's lock. */
static void wait_at_gate(void)
{
    const char *gate = getenv("WEFT_STANDIN_CLOSE_GATE");
    const uint64_t deadline = clock_deadline(30 * NS_PER_S);

    while (gate && access(gate, F_OK) == 0 && clock_now_ns() < deadline)
        usleep(1000);
}

static int endpoint_close(struct fid *fid)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    struct domain *domain = endpoint->domain;

    if (endpoint->regions > 0)
        return broken_rule(&domain->settings, FI_EBUSY, "an endpoint is closed before its regions");
    pthread_mutex_lock(&domain->lock);
    LIST_REMOVE(endpoint, link);
    unbind_queue(endpoint, endpoint->tx.queue);
    unbind_queue(endpoint, endpoint->rx.queue);
    if (endpoint->base)
        fi_close(&endpoint->base->fid);
    if (endpoint->base_queue)
        fi_close(&endpoint->base_queue->fid);
    wire_forget(endpoint);
    wait_at_gate();
    pthread_mutex_unlock(&domain->lock);
    if (endpoint->events)
        endpoint->events->users--;
    if (endpoint->enabled) {
        usage_give_back(&domain->settings, RESOURCE_ENDPOINTS, 1);
        usage_give_back(&domain->settings, RESOURCE_PINNED, domain->settings.endpoint_bytes);
    }
    usage_give_back(&domain->settings, RESOURCE_BUFFERS, endpoint->locked);
    free(endpoint);
    return 0;
}

static ssize_t endpoint_cancel(fid_t fid, void *context)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    struct operation *operation;

    pthread_mutex_lock(&endpoint->domain->lock);
    TAILQ_FOREACH (operation, &endpoint->rx.operations, link)
        if (operation->request.context == context)
            break;
    const ssize_t status = operation ? fi_cancel(&endpoint->base->fid, operation) : -FI_ENOENT;
    pthread_mutex_unlock(&endpoint->domain->lock);
    return status;
}

static int endpoint_getopt(fid_t fid, int level, int name, void *value, size_t *size)
{
    enum {
        OPT_MAX_MSG_SIZE = 12
    }; /* FI_OPT_MAX_MSG_SIZE, which 1.17's headers lack */
    const struct settings *settings = &((struct endpoint *)fid)->domain->settings;

    if (name != OPT_MAX_MSG_SIZE || !settings->max_send)
        return -FI_ENOPROTOOPT;
    *(size_t *)value = MIN(settings->max_send, settings->max_msg);
    return 0;
}

static int endpoint_setopt(fid_t fid, int level, int name, const void *value, size_t size)
{
    if (name != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    return fi_setopt(&((struct endpoint *)fid)->base->fid, level, name, value, size);
}

static int endpoint_getname(fid_t fid, void *name, size_t *size)
{
    const struct endpoint *endpoint = (struct endpoint *)fid;

    if (!endpoint->enabled && endpoint->domain->settings.mr_mode & FI_MR_ENDPOINT)
        return broken_rule(&endpoint->domain->settings, FI_EOPBADSTATE, "no name before fi_enable");
    return fi_getname(&endpoint->base->fid, name, size);
}

static struct fi_ops endpoint_fid_ops = {
    sizeof endpoint_fid_ops, endpoint_close, endpoint_bind, endpoint_control,
    NOT_SUPPORTED,           NOT_SUPPORTED,  NOT_SUPPORTED,
};

static struct fi_ops_ep endpoint_ops = {
    sizeof endpoint_ops, endpoint_cancel, endpoint_getopt, endpoint_setopt,
    NOT_SUPPORTED,       NOT_SUPPORTED,   NOT_SUPPORTED,   NOT_SUPPORTED,
};

static struct fi_ops_cm endpoint_cm = {
    sizeof endpoint_cm, NOT_SUPPORTED, endpoint_getname, NOT_SUPPORTED, NOT_SUPPORTED,
    NOT_SUPPORTED,      NOT_SUPPORTED, NOT_SUPPORTED,    NOT_SUPPORTED, NOT_SUPPORTED,
};

/* Each endpoint has a tcp queue of its own, as a remote write's completion names no owner. */
static int open_base(struct endpoint *endpoint, const struct fi_info *info)
{
    const struct domain *domain = endpoint->domain;
    struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
    struct fi_info *base = real_dupinfo(domain->base_info);

    if (info->src_addr && info->src_addrlen == base->src_addrlen)
        memcpy(base->src_addr, info->src_addr, info->src_addrlen);
    int status = fi_cq_open(domain->base, &attr, &endpoint->base_queue, NULL);
    if (status == 0)
        status = fi_control(&endpoint->base_queue->fid, FI_GETWAIT, &endpoint->base_fd);
    if (status == 0)
        status = fi_endpoint(domain->base, base, &endpoint->base, NULL);
    if (status == 0)
        status = fi_ep_bind(endpoint->base, &endpoint->base_queue->fid, FI_TRANSMIT | FI_RECV);
    real_freeinfo(base);
    return status;
}

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **out, void *context)
{
    struct domain *domain = (struct domain *)fid;

    if (info->caps & ~domain->settings.caps)
        return broken_rule(&domain->settings, FI_EINVAL, "an endpoint with caps never granted");
    if (domain->settings.refuses_dscp && (info->tx_attr->tclass & FI_TC_DSCP))
        return -FI_EINVAL;

    struct endpoint *endpoint = malloc(sizeof *endpoint);
    *endpoint = (struct endpoint){
        .fid = {.fid = {FI_CLASS_EP, context, &endpoint_fid_ops}, &endpoint_ops, &endpoint_cm},
        .domain = domain,
        .caps = info->caps,
        .order = info->tx_attr->msg_order,
        .tx = {.flags = info->tx_attr->op_flags,
               .size = MIN(info->tx_attr->size, domain->settings.queue),
               .operations = TAILQ_HEAD_INITIALIZER(endpoint->tx.operations)},
        .rx = {.flags = info->rx_attr->op_flags,
               .size = MIN(info->rx_attr->size, domain->settings.rx_queue),
               .operations = TAILQ_HEAD_INITIALIZER(endpoint->rx.operations)},
    };
    calls_install(endpoint);

    pthread_mutex_lock(&domain->lock);
    const int status = MAY_LEAK(open_base(endpoint, info));
    LIST_INSERT_HEAD(&domain->endpoints, endpoint, link);
    pthread_mutex_unlock(&domain->lock);
    if (status != 0)
        endpoint_close(&endpoint->fid.fid);
    else
        *out = &endpoint->fid;
    return status;
}
