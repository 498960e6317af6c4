/* The completion queue that the program sees. It holds what progress.c has set aside for it. */
#include <stdlib.h>

#include "base/text.h"
#include "diagnose/shim/emulate/fifo.h"
#include "diagnose/shim/emulate/objects.h"
#include "diagnose/shim/real.h"

static ssize_t read_from(struct fid_cq *cq, void *entries, size_t count, fi_addr_t *sources)
{
    struct shim_cq *queue = STATE_OF(struct shim_cq, cq);

    /* A provider's fi_trywait looks into its own queue this way, while the shim holds the lock. */
    if (count == 0 && real_entered)
        return queue->ops.real->readfrom(cq, entries, 0, sources);
    pthread_mutex_lock(&queue->domain->lock);
    const ssize_t taken = progress_read(queue, entries, count, sources);
    pthread_mutex_unlock(&queue->domain->lock);
    return taken;
}

static ssize_t read_entries(struct fid_cq *cq, void *entries, size_t count)
{
    return read_from(cq, entries, count, NULL);
}

static ssize_t read_waiting(struct fid_cq *cq, void *entries, size_t count, const void *condition,
                            int timeout_ms)
{
    return wait_read(cq, entries, count, NULL, condition, timeout_ms);
}

/* As fi_cq(3) says: into the program's buffer if it gives one, else valid until the next read. */
static void copy_failure(const struct shim_cq *queue, struct shim_cq_error *failure,
                         struct fi_cq_err_entry *out)
{
    const bool has_source = queue->domain->fabric->api_version >= FI_VERSION(1, 20);

    failure->err_data = failure->err_data_size > 0 ? failure->bytes : NULL;
    if (out->err_data && out->err_data_size > 0) {
        failure->err_data_size = MIN(failure->err_data_size, out->err_data_size);
        failure->err_data = memcpy(out->err_data, failure->bytes, failure->err_data_size);
    }
    memcpy(out, failure,
           has_source ? offsetof(struct shim_cq_error, bytes)
                      : offsetof(struct shim_cq_error, src_addr));
}

static ssize_t read_failure(struct fid_cq *cq, struct fi_cq_err_entry *out, uint64_t flags)
{
    struct shim_cq *queue = STATE_OF(struct shim_cq, cq);

    (void)flags;
    pthread_mutex_lock(&queue->domain->lock);
    const bool found = queue->ready.count > 0 && fifo_at(&queue->ready, 0)->failure;
    if (found) {
        free(queue->last_failure);
        queue->last_failure = fifo_pop(&queue->ready).failure;
        copy_failure(queue, queue->last_failure, out);
    }
    pthread_mutex_unlock(&queue->domain->lock);
    return found ? 1 : -FI_EAGAIN;
}

static const char *explain(struct fid_cq *cq, int reason, const void *data, char *text, size_t size)
{
    static const char no_shim[] = "the peer does not answer: it must run under libweft-shim too";

    if (reason != REASON_NO_SHIM)
        return STATE_OF(struct shim_cq, cq)->ops.real->strerror(cq, reason, data, text, size);
    if (text && size > 0)
        text_copy(text, size, no_shim);
    return no_shim;
}

static int control(struct fid *fid, int command, void *argument)
{
    const struct shim_cq *queue = STATE_OF(struct shim_cq, fid);

    if (queue->poll_fd < 0 || (command != FI_GETWAIT && command != FI_GETWAITOBJ))
        return queue->fid_ops.real->control(fid, command, argument);
    *(int *)argument = command == FI_GETWAIT ? queue->poll_fd : FI_WAIT_FD;
    return 0;
}

static int queue_close(struct fid *fid)
{
    struct shim_cq *queue = STATE_OF(struct shim_cq, fid);
    const int status = queue->fid_ops.real->close(fid);
    if (status != 0)
        return status;

    pthread_mutex_lock(&queue->domain->lock);
    progress_release_closed(queue);
    pthread_mutex_unlock(&queue->domain->lock);
    wait_close(queue);
    fifo_free(&queue->ready);
    fifo_free(&queue->late);
    free(queue->last_failure);
    free(queue);
    return 0;
}

struct shim_cq *queue_of(struct fid *fid)
{
    return fid->ops->close == queue_close ? STATE_OF(struct shim_cq, fid) : NULL;
}

static int create(struct shim_cq *queue, const struct fi_cq_attr *wanted, void *context)
{
    const struct shim_domain *domain = queue->domain;
    struct fi_cq_attr attr = *wanted;

    attr.format = FI_CQ_FORMAT_TAGGED;
    attr.size += attr.size ? NOTICE_RECEIVES : 0;
    attr.wait_cond = FI_CQ_COND_NONE;
    attr.wait_obj = wanted->wait_obj == FI_WAIT_NONE ? FI_WAIT_NONE : FI_WAIT_FD;
    const int status = domain->ops.real->cq_open(domain->fid, &attr, &queue->fid, context);
    if (status == 0 || wanted->wait_obj == FI_WAIT_NONE || wanted->wait_obj == FI_WAIT_FD)
        return status;
    attr.wait_obj = FI_WAIT_NONE; /* the shim's timer then does the waking */
    return domain->ops.real->cq_open(domain->fid, &attr, &queue->fid, context);
}

static void adopt(struct shim_cq *queue)
{
    TABLE_TAKE(queue->fid_ops, queue->fid->fid.ops);
    TABLE_TAKE(queue->ops, queue->fid->ops);
    queue->fid_ops.ours.close = queue_close;
    queue->fid_ops.ours.control = control;

    struct fi_ops_cq *ops = &queue->ops.ours;
    ops->read = read_entries;
    ops->readfrom = read_from;
    ops->readerr = read_failure;
    ops->sread = read_waiting;
    ops->sreadfrom = wait_read;
    ops->signal = wait_signal;
    ops->strerror = explain;
}

int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
    static const size_t entry_sizes[] = {
        [FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
        [FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
        [FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
        [FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
        [FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
    };
    struct shim_domain *domain = STATE_OF(struct shim_domain, fid);
    const struct fi_cq_attr wanted = attr ? *attr : (struct fi_cq_attr){0};

    if (wanted.format >= COUNT_OF(entry_sizes) || wanted.flags & FI_PEER)
        return domain_refuse(domain, "a completion queue of this kind");
    if (wanted.wait_obj != FI_WAIT_NONE && wanted.wait_obj != FI_WAIT_UNSPEC &&
        wanted.wait_obj != FI_WAIT_FD && wanted.wait_obj != FI_WAIT_YIELD)
        return domain_refuse(domain, "a wait set, FI_WAIT_MUTEX_COND or FI_WAIT_POLLFD");

    struct shim_cq *queue = malloc(sizeof *queue);
    if (!queue)
        return -FI_ENOMEM;
    *queue = (struct shim_cq){.domain = domain,
                              .entry_size = entry_sizes[wanted.format],
                              .poll_fd = -1,
                              .wake_fd = -1,
                              .timer_fd = -1};
    int status = create(queue, &wanted, context);
    if (status != 0) {
        free(queue);
        return status;
    }
    adopt(queue);
    status = wanted.wait_obj == FI_WAIT_NONE ? 0 : wait_open(queue);
    if (status != 0)
        queue_close(&queue->fid->fid);
    else
        *cq = queue->fid;
    return status;
}
