#include "link/inbound.h"

#include "base/text.h"
#include "link/handshake.h"

/*
 * Credit is delayed so that it can be batched, but for much less than the sender's ping interval.
 */
#define CREDIT_DELAY (20 * NS_PER_MS)

#define CLOSE_BEHIND (250 * NS_PER_US)

static struct inbound *inbound_of(struct link_in *link)
{
    return CONTAINER_OF(link, struct inbound, link);
}

static void hold(struct inbound *in, const struct channel_message *message)
{
    struct wire_in header = {.data = message->bytes, .left = message->size};
    const uint64_t token = wire_get_u64(&header), number = wire_get_u64(&header);
    struct channel_message *place = &in->held[number % CHANNEL_WINDOW_MAX];

    if (header.overrun || token != in->token ||
        number - in->consumed >= in->channel->limits.window || place->bytes)
        in->channel->ops->release(in->channel, message->buffer);
    else
        *place = *message;
}

bool inbound_has_message(struct inbound *in)
{
    struct channel_message message;

    while (in->channel->ops->receive(in->channel, &message))
        hold(in, &message);
    return in->held[in->consumed % CHANNEL_WINDOW_MAX].bytes != NULL;
}

static const uint8_t *next_message(struct link_in *link, size_t *size)
{
    struct inbound *in = inbound_of(link);
    if (!inbound_has_message(in))
        return NULL;

    const struct channel_message *message = &in->held[in->consumed % CHANNEL_WINDOW_MAX];
    *size = message->size - MESSAGE_HEADER_SIZE;
    return message->bytes + MESSAGE_HEADER_SIZE;
}

static void consume_message(struct link_in *link)
{
    struct inbound *in = inbound_of(link);
    struct channel_message *message = &in->held[in->consumed++ % CHANNEL_WINDOW_MAX];

    in->channel->ops->release(in->channel, message->buffer);
    message->bytes = NULL;
}

static void send_reply(struct link_in *link, const uint8_t *reply, size_t size)
{
    FRAME(frame, FRAME_REPLY);

    wire_put(&frame.body, reply, size);
    control_queue(inbound_of(link)->replies, &frame);
}

void inbound_open(struct inbound *in, struct channel *channel, struct control *control,
                  uint64_t token)
{
    static const struct link_in_ops ops = {next_message, consume_message, send_reply};

    *in = (struct inbound){.link.ops = &ops,
                           .channel = channel,
                           .control = control,
                           .replies = control,
                           .back = CONTROL_CLOSED,
                           .token = token};
}

struct channel *inbound_channel(struct link_in *link)
{
    return inbound_of(link)->channel;
}

void inbound_close(struct inbound *in)
{
    if (!in->channel)
        return;
    control_close(&in->back);
    in->channel->ops->close(in->channel);
    in->channel = NULL;
}

void inbound_reply_on_channel(struct inbound *in)
{
    if (!in->channel->goes_back)
        return;
    in->back = CONTROL_OVER(in->channel->ops->write_back, in->channel);
    in->replies = &in->back;
}

void inbound_on_frame(struct inbound *in, unsigned type, struct wire_in *body, uint64_t now)
{
    in->announced = wire_get_u64(body);
    in->announced_at = now;
    if (type == FRAME_DOORBELL && wire_get_u8(body))
        in->owes_polled = true;
}

void inbound_step(struct inbound *in, bool thorough)
{
    in->channel->ops->step(in->channel, thorough);
    if (in->owes_polled)
        control_queue_empty(in->control, FRAME_POLLED);
    in->owes_polled = false;
}

static void give_credit(struct inbound *in, uint64_t now)
{
    const uint64_t owed = in->consumed - in->credited;
    const bool rides_along = in->replies->out.used > 0;

    if (owed == 0 || (!rides_along && owed < in->channel->limits.window / 2 &&
                      now < in->credited_at + CREDIT_DELAY))
        return;

    FRAME(credit, FRAME_CREDIT);
    wire_put_u64(&credit.body, in->consumed);
    control_queue(in->replies, &credit);
    in->credited = in->consumed;
    in->credited_at = now;
}

void inbound_flush(struct inbound *in, uint64_t now)
{
    give_credit(in, now);
    control_flush(&in->back);
    if (in->back.error && !channel_failed(in->channel))
        text_copy(in->channel->failure, sizeof in->channel->failure, "the peer reads no replies");
}

/* While messages follow one another closely, the next will be there before a doorbell could ring.
 */
static bool expects_message(struct inbound *in, uint64_t now)
{
    if (in->consumed != in->seen) {
        in->spin_until = now - in->seen_at < CLOSE_BEHIND ? now + POLLER_SPIN : 0;
        in->seen = in->consumed;
        in->seen_at = now;
    }
    return now < in->spin_until;
}

uint64_t inbound_deadline(struct inbound *in, uint64_t now)
{
    uint64_t deadline = in->consumed > in->credited ? in->credited_at + CREDIT_DELAY : CLOCK_NEVER;

    if (inbound_has_message(in) || !in->channel->ops->may_sleep(in->channel))
        return now;
    if (in->back.out.used > 0) /* the channel had no room */
        deadline = MIN(deadline, now + NS_PER_MS);
    if (in->channel->wakes)
        return deadline;
    if (expects_message(in, now))
        return now;

    if (!in->armed)
        control_queue_empty(in->control, FRAME_ARM);
    in->armed = true;
    /*
     * No doorbell rings until the peer has read ARM. A doorbell may also come before its message.
     */
    if (in->announced_at == 0)
        deadline = MIN(deadline, now + 20 * NS_PER_MS);
    if (in->announced > in->consumed)
        deadline = MIN(deadline, poller_back_off(now, in->announced_at, 100 * NS_PER_US));
    return deadline;
}
