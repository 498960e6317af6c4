/* Posts a libfabric channel's operations and reads their completions. */
#include <errno.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <string.h>

#include "base/error.h"
#include "link/ofi/endpoint.h"

/* Takes the locks for calling the provider. If it returns true, call `leave` afterwards. */
static bool enter(struct ofi_endpoint *endpoint)
{
    if (!ofi_trylock_acquire(&endpoint->trylock))
        return false;
    ofi_pool_lock(endpoint->pool);
    return true;
}

static void leave(struct ofi_endpoint *endpoint)
{
    ofi_pool_unlock(endpoint->pool);
    ofi_trylock_release(&endpoint->trylock);
}

static uint8_t *buffer_at(const struct ofi_endpoint *endpoint, uint32_t buffer)
{
    return endpoint->buffers + buffer * endpoint->buffer_stride;
}

/* Whether the provider took an operation. If it is merely busy, the next step tries again. */
static bool taken(struct ofi_endpoint *endpoint, const char *call, ssize_t result)
{
    if (result != -FI_EAGAIN && !ofi_check(endpoint->provider, call, result))
        ofi_endpoint_fail(endpoint);
    return result >= 0;
}

/* ---- Sending ---- */

static bool post_send(struct ofi_endpoint *endpoint, struct ofi_operation *operation)
{
    if (endpoint->provider->tagged) {
        const struct fi_msg_tagged message = {.msg_iov = &operation->local,
                                              .desc = &operation->descriptor,
                                              .iov_count = 1,
                                              .addr = endpoint->peer,
                                              .context = operation};
        return taken(endpoint, "fi_tsendmsg",
                     fi_tsendmsg(endpoint->ep, &message, operation->flags));
    }

    const struct fi_msg message = {.msg_iov = &operation->local,
                                   .desc = &operation->descriptor,
                                   .iov_count = 1,
                                   .addr = endpoint->peer,
                                   .context = operation};
    return taken(endpoint, "fi_sendmsg", fi_sendmsg(endpoint->ep, &message, operation->flags));
}

static bool post_write(struct ofi_endpoint *endpoint, struct ofi_operation *operation)
{
    const struct fi_rma_iov remote = {operation->address, operation->local.iov_len, operation->key};
    const struct fi_msg_rma message = {.msg_iov = &operation->local,
                                       .desc = &operation->descriptor,
                                       .iov_count = 1,
                                       .addr = endpoint->peer,
                                       .rma_iov = &remote,
                                       .rma_iov_count = 1,
                                       .context = operation,
                                       .data = operation->data};
    return taken(endpoint, "fi_writemsg", fi_writemsg(endpoint->ep, &message, operation->flags));
}

static void hand_over(struct ofi_endpoint *endpoint)
{
    const struct channel *channel = &endpoint->channel;

    while (channel->up && !channel_failed(channel) && endpoint->handed_over < channel->posted) {
        struct ofi_operation *next =
            &endpoint->operations[endpoint->handed_over % OFI_OPERATIONS_MAX];
        if (!(next->is_write ? post_write(endpoint, next) : post_send(endpoint, next)))
            return;
        endpoint->handed_over++;
    }
}

static bool has_room(const struct ofi_endpoint *endpoint)
{
    return endpoint->channel.posted - endpoint->channel.completed < endpoint->operation_limit;
}

uint8_t *ofi_buffer(struct channel *channel)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    if (!has_room(endpoint) || endpoint->ring.in_use == channel->limits.window)
        return NULL;
    return buffer_at(endpoint, buffer_ring_peek(&endpoint->ring));
}

static struct ofi_operation take_buffer(struct ofi_endpoint *endpoint, size_t size)
{
    const uint32_t index = buffer_ring_take(&endpoint->ring, endpoint->channel.limits.window);

    return (struct ofi_operation){.local = {buffer_at(endpoint, index), size},
                                  .descriptor = endpoint->buffers_descriptor,
                                  .has_buffer = true};
}

static void submit(struct ofi_endpoint *endpoint, const struct ofi_operation *operation)
{
    endpoint->operations[endpoint->channel.posted++ % OFI_OPERATIONS_MAX] = *operation;
    if (!enter(endpoint))
        return;
    hand_over(endpoint);
    leave(endpoint);
}

void ofi_send(struct channel *channel, size_t size)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    struct ofi_operation operation = take_buffer(endpoint, size);

    /* Either way, once it completes the message no longer depends on this process. */
    operation.flags = FI_COMPLETION | (channel->one_stream ? 0 : FI_TRANSMIT_COMPLETE);
    submit(endpoint, &operation);
}

bool ofi_write(struct channel *channel, const struct channel_write *write)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    const struct ofi_source *source =
        write->from == CHANNEL_BUFFER ? NULL : &endpoint->domain->sources[write->from];
    struct ofi_operation operation;

    if (!has_room(endpoint))
        return false;
    if (!source) {
        operation = take_buffer(endpoint, write->size);
    } else if (endpoint->domain->staged) {
        uint8_t *stage = ofi_buffer(channel);
        if (!stage)
            return false;
        memcpy(stage, source->base + write->from_offset, write->size);
        operation = take_buffer(endpoint, write->size);
    } else {
        operation =
            (struct ofi_operation){.local = {source->base + write->from_offset, write->size},
                                   .descriptor = source->descriptor};
    }

    operation.is_write = true;
    operation.address = write->to->address + write->to_offset;
    operation.key = write->to->key;
    operation.data = write->data;
    /*
     * Only delivery makes sure that a later message cannot overtake the data; FI_ORDER_SAW orders
     * no more than their headers. One byte stream needs no such round trip.
     */
    operation.flags = FI_COMPLETION | (write->has_data ? FI_REMOTE_CQ_DATA : 0) |
                      (channel->one_stream && !write->has_data ? 0 : FI_DELIVERY_COMPLETE);
    submit(endpoint, &operation);
    return true;
}

static void retire(struct ofi_endpoint *endpoint)
{
    struct channel *channel = &endpoint->channel;

    for (; channel->completed < endpoint->handed_over; channel->completed++) {
        const struct ofi_operation *operation =
            &endpoint->operations[channel->completed % OFI_OPERATIONS_MAX];
        if (!operation->done)
            break;
        endpoint->ring.in_use -= operation->has_buffer;
    }
}

/* ---- Receiving ---- */

static uint8_t *receive_buffer_at(const struct ofi_endpoint *endpoint, uint32_t buffer)
{
    return endpoint->receive_buffers + buffer * endpoint->receive_stride;
}

static bool post_receive(struct ofi_endpoint *endpoint, uint32_t index)
{
    uint8_t *buffer = receive_buffer_at(endpoint, index);
    const size_t size = endpoint->receive_size;
    void *descriptor = endpoint->buffers_descriptor, *context = &endpoint->receives[index];

    if (endpoint->provider->tagged)
        return taken(
            endpoint, "fi_trecv",
            fi_trecv(endpoint->ep, buffer, size, descriptor, FI_ADDR_UNSPEC, 0, 0, context));
    return taken(endpoint, "fi_recv",
                 fi_recv(endpoint->ep, buffer, size, descriptor, FI_ADDR_UNSPEC, context));
}

static void post_receives(struct ofi_endpoint *endpoint)
{
    while (endpoint->unposted && !channel_failed(&endpoint->channel) &&
           post_receive(endpoint, (uint32_t)__builtin_ctzll(endpoint->unposted)))
        endpoint->unposted &= endpoint->unposted - 1;
}

void ofi_post_receives(struct ofi_endpoint *endpoint)
{
    if (!enter(endpoint))
        return;
    post_receives(endpoint);
    leave(endpoint);
}

static void free_receive(struct ofi_endpoint *endpoint, uint32_t buffer)
{
    if (buffer < CHANNEL_WINDOW_MAX && buffer < endpoint->receive_count)
        endpoint->unposted |= UINT64_C(1) << buffer;
}

void ofi_release(struct channel *channel, uint32_t buffer)
{
    free_receive(ofi_endpoint_of(channel), buffer);
    ofi_post_receives(ofi_endpoint_of(channel));
}

bool ofi_receive(struct channel *channel, struct channel_message *message)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    if (endpoint->arrival_count == 0)
        return false;
    *message = endpoint->arrivals[endpoint->first_arrival];
    endpoint->first_arrival = (endpoint->first_arrival + 1) % OFI_ARRIVALS_MAX;
    endpoint->arrival_count--;
    return true;
}

/* The receive that a completion's context stands for, or CHANNEL_WINDOW_MAX if none. */
static uint32_t receive_of(const struct ofi_endpoint *endpoint, const void *context)
{
    const uintptr_t offset = (uintptr_t)context - (uintptr_t)endpoint->receives;

    return (uint32_t)MIN(offset / sizeof endpoint->receives[0], CHANNEL_WINDOW_MAX);
}

/* A write's data is in the completion alone, though with FI_RX_CQ_DATA it uses up a receive. */
static void note_arrival(struct ofi_endpoint *endpoint, const struct ofi_completion *completion)
{
    struct channel_message message = {.buffer = receive_of(endpoint, completion->context)};

    if (completion->has_data) {
        message.data = completion->data;
    } else if (message.buffer < CHANNEL_WINDOW_MAX) {
        message.bytes = receive_buffer_at(endpoint, message.buffer);
        message.size = MIN(completion->size, endpoint->receive_size);
    } else {
        return;
    }
    endpoint->arrivals[(endpoint->first_arrival + endpoint->arrival_count++) % OFI_ARRIVALS_MAX] =
        message;
}

/* ---- The way back ---- */

static ssize_t moved_or_again(size_t moved)
{
    errno = EAGAIN;
    return moved > 0 ? (ssize_t)moved : -1;
}

ssize_t ofi_write_back(void *channel, void *bytes, size_t size)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    const size_t most = MIN(endpoint->provider->info->tx_attr->inject_size, OFI_BACK_SIZE);
    size_t sent = 0;

    while (sent < size && !channel_failed(channel) &&
           taken(endpoint, "fi_inject",
                 fi_inject(endpoint->ep, (uint8_t *)bytes + sent, MIN(size - sent, most), 0)))
        sent += MIN(size - sent, most);
    return moved_or_again(sent);
}

ssize_t ofi_read_back(void *channel, void *bytes, size_t size)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    size_t got = 0;

    while (got < size && endpoint->arrival_count > 0) {
        struct channel_message *oldest = &endpoint->arrivals[endpoint->first_arrival], spent;
        const size_t part = MIN(oldest->size, size - got);

        if (part > 0) {
            memcpy((uint8_t *)bytes + got, oldest->bytes, part);
            got += part;
            oldest->bytes += part;
            oldest->size -= part;
        }
        if (oldest->size == 0 && ofi_receive(channel, &spent))
            ofi_release(channel, spent.buffer);
    }
    return moved_or_again(got);
}

/* ---- Completions and events ---- */

static void note_failure(struct ofi_endpoint *endpoint, const struct ofi_completion *completion)
{
    const uint32_t buffer = receive_of(endpoint, completion->context);

    /* Anybody can send to a connectionless endpoint, and must not be able to break it so. */
    if (!endpoint->sends && !endpoint->provider->connected && completion->error == FI_ETRUNC) {
        free_receive(endpoint, buffer);
        return;
    }
    const char *needs = endpoint->settled ? NULL : endpoint->channel.needs;
    weft_error_set("%s: a transfer failed: %s%s%s", endpoint->provider->name,
                   endpoint->provider->library->strerror(completion->error), needs ? "; " : "",
                   needs ? needs : "");
    ofi_endpoint_fail(endpoint);
}

static void note_completion(struct ofi_endpoint *endpoint, const struct ofi_completion *completion)
{
    const uintptr_t offset = (uintptr_t)completion->context - (uintptr_t)endpoint->operations;

    if (completion->error)
        note_failure(endpoint, completion);
    else if (endpoint->sends && offset < sizeof endpoint->operations)
        endpoint->operations[offset / sizeof endpoint->operations[0]].done = true;
    else if (endpoint->receive_count > 0)
        note_arrival(endpoint, completion);
}

static void read_completions(struct ofi_endpoint *endpoint)
{
    struct ofi_completion batch[OFI_COMPLETION_BATCH];
    ssize_t count = OFI_COMPLETION_BATCH;

    /* Providers connect and retransmit only while polled. Anything else wakes the pool's thread. */
    if (endpoint->queue)
        ofi_queue_fetch(endpoint->queue, !endpoint->settled || channel_busy(&endpoint->channel));
    while (count == OFI_COMPLETION_BATCH &&
           endpoint->arrival_count + OFI_COMPLETION_BATCH <= OFI_ARRIVALS_MAX) {
        count = endpoint->queue ? ofi_queue_read(endpoint->queue, batch)
                                : ofi_completions_read(endpoint->cq, batch);
        for (ssize_t i = 0; i < count; i++)
            note_completion(endpoint, &batch[i]);
    }
    taken(endpoint, "fi_cq_read", count);
}

static bool next_event(struct ofi_endpoint *endpoint, struct ofi_event *event)
{
    return endpoint->queue ? ofi_queue_read_event(endpoint->queue, event)
                           : ofi_events_read(&endpoint->events, event);
}

static void read_events(struct ofi_endpoint *endpoint)
{
    const struct ofi_provider *provider = endpoint->provider;
    struct ofi_event event;

    while (!channel_failed(&endpoint->channel) && next_event(endpoint, &event)) {
        if (provider->quirks->packet_size &&
            (event.error == FI_ENOMEM || event.error == FI_EPERM)) {
            const size_t entries = endpoint->info->tx_attr->size + endpoint->info->rx_attr->size;
            ofi_explain_locking(provider, -event.error, entries * provider->quirks->packet_size);
            ofi_endpoint_fail(endpoint);
        } else if (event.error) {
            weft_error_set("%s: the connection failed: %s", provider->name,
                           provider->library->strerror(event.error));
            ofi_endpoint_fail(endpoint);
        } else if (event.type == FI_SHUTDOWN) {
            weft_error_set("the peer closed the connection");
            ofi_endpoint_fail(endpoint);
        } else if (event.type == FI_CONNECTED) {
            endpoint->channel.up = true;
        }
    }
}

void ofi_step(struct channel *channel, bool thorough)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    if (!enter(endpoint))
        return;
    /* Completions are read even after a failure: those before it still count. */
    read_completions(endpoint);
    if (endpoint->provider->connected ? thorough || !channel->up : endpoint->events.eq != NULL)
        read_events(endpoint);
    retire(endpoint);
    hand_over(endpoint);
    post_receives(endpoint);
    leave(endpoint);
}
