/* Drains the provider's queues, and gives each completion to its owner: the shim or the program. */
#include <stdlib.h>

#include "diagnose/shim/emulate/fifo.h"
#include "diagnose/shim/emulate/objects.h"

enum {
    BATCH = 32,
    MOST_BATCHES = 256, /* in one go, so that a flood does not keep the caller for ever */
};

static struct shim_endpoint *owner_of(const struct shim_cq *queue, const void *context)
{
    const struct shim_binding *binding;

    LIST_FOREACH (binding, &queue->bindings, link)
        if ((uintptr_t)context - (uintptr_t)binding->endpoint->notice_receives <
            binding->endpoint->block_size)
            return binding->endpoint;
    return NULL;
}

/* Endpoints that share a queue also share their message counters, so the first one's will do. */
static struct fid_cntr *counter_of(const struct shim_cq *queue, uint64_t flags)
{
    const struct shim_binding *binding;

    LIST_FOREACH (binding, &queue->bindings, link) {
        const struct shim_endpoint *endpoint = binding->endpoint;
        if (endpoint->running && flags & (binding == &endpoint->tx ? FI_SEND : FI_RECV))
            return binding == &endpoint->tx ? endpoint->sends : endpoint->receives;
    }
    return NULL;
}

static void give_to_program(struct shim_cq *queue, struct shim_completion completion)
{
    const uint64_t flags = completion.entry.flags;
    struct fid_cntr *counter = flags & (FI_MSG | FI_TAGGED) ? counter_of(queue, flags) : NULL;

    if (counter)
        (completion.failure ? fi_cntr_adderr : fi_cntr_add)(counter, 1);

    /*
     * When notices have used up their receives, further ones wait inside the provider, so a message
     * sent after them can complete first. Its completion is held back until they are in.
     */
    if (!queue->receives_ran_out || !fifo_push(&queue->late, completion))
        queue_push(queue, completion);
}

static void dispatch(struct shim_cq *queue, struct shim_completion completion)
{
    struct shim_context *context = completion.entry.op_context;
    struct shim_endpoint *endpoint = owner_of(queue, context);

    if (!endpoint) {
        give_to_program(queue, completion);
        return;
    }
    if (endpoint->running && context->is_receive) {
        queue->receives_ran_out |= ++queue->notices_in_a_row >= endpoint->receive_count;
        receiver_completed(endpoint, (struct notice_receive *)context, &completion);
    } else if (endpoint->running) {
        sender_completed((struct emulated_write *)context, completion.failure);
    }
    free(completion.failure);
}

static bool drain_failure(struct shim_cq *queue)
{
    struct shim_cq_error *failure = calloc(1, sizeof *failure);
    if (!failure)
        return false;

    failure->err_data = failure->bytes;
    failure->err_data_size = sizeof failure->bytes;
    failure->src_addr = FI_ADDR_NOTAVAIL;
    if (queue->ops.real->readerr(queue->fid, (struct fi_cq_err_entry *)failure, 0) != 1) {
        free(failure);
        return false;
    }
    failure->err_data_size =
        failure->err_data ? MIN(failure->err_data_size, sizeof failure->bytes) : 0;
    if (failure->err_data && failure->err_data != failure->bytes)
        memcpy(failure->bytes, failure->err_data, failure->err_data_size);
    dispatch(queue, (struct shim_completion){failure->entry, FI_ADDR_NOTAVAIL, failure});
    return true;
}

/* Returns whether the provider may have more. */
static bool drain_batch(struct shim_cq *queue)
{
    struct fi_cq_tagged_entry entries[BATCH];
    fi_addr_t sources[BATCH];

    memset(sources, 0xff, sizeof sources); /* FI_ADDR_NOTAVAIL */
    const ssize_t count = queue->ops.real->readfrom(queue->fid, entries, BATCH, sources);
    if (count == -FI_EAVAIL)
        return drain_failure(queue);
    if (count < 0 && count != -FI_EAGAIN)
        queue->broken = (int)count;
    for (ssize_t i = 0; i < count; i++)
        dispatch(queue, (struct shim_completion){entries[i], sources[i], NULL});
    return count > 0;
}

void progress_release_closed(struct shim_cq *queue)
{
    for (struct shim_binding *binding = LIST_FIRST(&queue->bindings), *next; binding;
         binding = next) {
        struct shim_endpoint *endpoint = binding->endpoint;
        next = LIST_NEXT(binding, link);
        if (endpoint->fid)
            continue;
        LIST_REMOVE(binding, link);
        binding->queue = NULL;
        if (!endpoint->tx.queue && !endpoint->rx.queue)
            endpoint_free(endpoint);
    }
}

static void drain(struct shim_cq *queue)
{
    if (queue->round == queue->domain->round)
        return;
    queue->round = queue->domain->round;

    for (int i = 0; i < MOST_BATCHES; i++) {
        if (drain_batch(queue))
            continue;
        queue->notices_in_a_row = 0;
        queue->receives_ran_out = false;
        progress_release_closed(queue);
        break;
    }
    while (queue->late.count > 0)
        queue_push(queue, fifo_pop(&queue->late));
}

/* Both directions: a program may read only one queue, and still count on its writes and answers. */
static void advance(struct shim_endpoint *endpoint)
{
    if (!endpoint->running)
        return;
    drain(endpoint->rx.queue);
    receiver_post(endpoint);
    if (answer_advance(endpoint) || !LIST_EMPTY(&endpoint->busy))
        drain(endpoint->tx.queue);
    sender_advance(endpoint);
}

void progress_endpoint(struct shim_endpoint *endpoint)
{
    endpoint->domain->round++;
    advance(endpoint);
}

void progress_queue(struct shim_cq *queue)
{
    const struct shim_binding *binding;

    queue->domain->round++;
    drain(queue);
    LIST_FOREACH (binding, &queue->bindings, link)
        if (binding == &binding->endpoint->rx || binding->endpoint->rx.queue != queue)
            advance(binding->endpoint);
}

void progress_domain(struct shim_domain *domain)
{
    struct shim_endpoint *endpoint;

    domain->round++;
    LIST_FOREACH (endpoint, &domain->endpoints, link) {
        if (endpoint->running)
            drain(endpoint->tx.queue);
        advance(endpoint);
    }
}

bool progress_is_readable(const struct shim_cq *queue)
{
    const struct shim_binding *binding;

    /* A program that has its completion may stop calling, and leave its peer unanswered. */
    LIST_FOREACH (binding, &queue->bindings, link)
        if (answer_is_urgent(binding->endpoint))
            return false;
    return queue->ready.count > 0 || queue->broken;
}

ssize_t progress_read(struct shim_cq *queue, void *entries, size_t count, fi_addr_t *sources)
{
    size_t taken = 0;

    if (count == 0 || queue->ready.count < count || !progress_is_readable(queue))
        progress_queue(queue);
    if (!progress_is_readable(queue))
        return -FI_EAGAIN;
    if (queue->ready.count == 0) {
        const int status = queue->broken;
        queue->broken = 0;
        return status;
    }
    if (fifo_at(&queue->ready, 0)->failure)
        return -FI_EAVAIL;

    /* Each format of entry is the start of the next larger one. */
    for (; taken < count && queue->ready.count > 0 && !fifo_at(&queue->ready, 0)->failure;
         taken++) {
        const struct shim_completion next = fifo_pop(&queue->ready);
        memcpy((char *)entries + taken * queue->entry_size, &next.entry, queue->entry_size);
        if (sources)
            sources[taken] = next.source;
    }
    return (ssize_t)taken;
}
