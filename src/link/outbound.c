#include "link/outbound.h"

#include <stdlib.h>

#include "link/handshake.h"

/* A message that may take longer to cross than its credit takes to come back. */
#define LONG_MESSAGE ((size_t)256 << 10)

static struct outbound *outbound_of(const struct link_out *link)
{
    return CONTAINER_OF(link, struct outbound, link);
}

/*
 * The most messages that may be without credit. A byte stream keeps what the receiver has no buffer
 * for, so there the window can grow with the round trip.
 */
static uint64_t credit_window(const struct outbound *out)
{
    const uint64_t windows = out->channel->one_stream ? 1 + out->control->round_trip / LINK_FAR : 1;

    return windows * out->channel->limits.window;
}

static uint8_t *get_buffer(struct link_out *link)
{
    struct outbound *out = outbound_of(link);
    if (out->sent - out->credited >= credit_window(out))
        return NULL;

    uint8_t *buffer = out->channel->ops->buffer(out->channel);
    if (!buffer)
        return NULL;
    struct wire_out header = {.data = buffer, .size = MESSAGE_HEADER_SIZE};
    wire_put_u64(&header, out->token);
    wire_put_u64(&header, out->sent);
    return buffer + MESSAGE_HEADER_SIZE;
}

static void send_message(struct link_out *link, size_t size)
{
    struct outbound *out = outbound_of(link);

    out->sent++;
    out->channel->ops->send(out->channel, MESSAGE_HEADER_SIZE + size);
    if (size >= LONG_MESSAGE)
        out->last_long = out->channel->posted;
}

static uint64_t write_remote(struct link_out *link, const struct link_write *write)
{
    struct outbound *out = outbound_of(link);
    const struct channel_write keyed = {.to = write->key ? write->key : &out->keys[1 + write->to],
                                        .from = write->from,
                                        .from_offset = write->from_offset,
                                        .to_offset = write->to_offset,
                                        .size = write->size};
    const bool taken = out->channel->ops->write(out->channel, &keyed);

    link->write_size = out->channel->write_size; /* it may have shrunk */
    if (taken)
        out->last_long = out->channel->posted;
    return taken ? out->last_long : 0;
}

static bool has_landed(const struct link_out *link, uint64_t ticket)
{
    return outbound_of(link)->channel->completed >= ticket;
}

void outbound_open(struct outbound *out, struct channel *channel, struct control *control,
                   uint64_t token)
{
    static const struct link_out_ops ops = {get_buffer, send_message, write_remote, has_landed};

    *out = (struct outbound){
        .link = {.ops = &ops,
                 .message_size = channel->limits.buffer_size - MESSAGE_HEADER_SIZE,
                 .writes_in_order = channel->writes_in_order},
        .channel = channel,
        .control = control,
        .back = CONTROL_OVER(channel->ops->read_back, channel),
        .token = token,
    };
}

struct channel *outbound_channel(const struct link_out *link)
{
    return outbound_of(link)->channel;
}

void outbound_close(struct outbound *out)
{
    if (out->channel)
        out->channel->ops->close(out->channel);
    free(out->keys);
    *out = (struct outbound){0};
}

uint64_t outbound_peer_progress(const struct outbound *out)
{
    const struct channel *channel = out->channel;

    if (!channel || channel->completed >= out->last_long)
        return out->credited + out->last_long;
    return out->credited + channel->completed + channel->moved;
}

bool outbound_on_frame(struct outbound *out, unsigned type, struct wire_in *body)
{
    if (type == FRAME_CREDIT) {
        const uint64_t consumed = wire_get_u64(body);
        if (body->overrun || consumed < out->credited || consumed > out->sent)
            return false;
        out->credited = consumed;
    }
    if (type == FRAME_ARM) {
        out->armed = true;
        out->rung = 0; /* it may have gone to sleep just before the latest operation */
    }
    if (type == FRAME_POLLED)
        out->awaits_polled = false;
    return true;
}

void outbound_ring(struct outbound *out, bool will_sleep)
{
    struct channel *channel = out->channel;
    const bool unannounced = out->armed && channel->posted > out->rung;

    if (unannounced && channel_busy(channel))
        channel->ops->step(channel, false);

    /*
     * One operation may need each end to poll several times. POLLED wakes this end to poll, and the
     * next DOORBELL wakes the peer.
     */
    const bool needs_poll = channel_busy(channel) && !out->awaits_polled &&
                            (out->armed || (will_sleep && !channel->wakes));
    if (!unannounced && !needs_poll)
        return;

    FRAME(doorbell, FRAME_DOORBELL);
    wire_put_u64(&doorbell.body, out->sent);
    wire_put_u8(&doorbell.body, channel_busy(channel));
    control_queue(out->control, &doorbell);
    out->rung = channel->posted;
    out->awaits_polled = channel_busy(channel);
}
