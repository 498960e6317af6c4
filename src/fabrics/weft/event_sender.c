/* Copies runs of events from the source's ring into messages. */
#include "fabrics/weft/events.h"

#include <mxl/time.h>

#include "base/error.h"
#include "fabrics/weft/sender.h"

/* Three of these make the silence after which a selector changes path. */
#define HEARTBEAT_NS (25 * NS_PER_MS)

bool event_sender_resume(struct sender *sender, const struct reply *state)
{
    struct outbox *outbox = sender->outbox;
    const struct weft_event_mark mark = event_mark_decode(state);

    if (state->span == 0 || sender->link->message_size < MEDIA_HEADER_SIZE + EVENTS_PREFIX_SIZE +
                                                             EVENT_HEADER_MAX +
                                                             outbox->shape->format.grain_size)
        return FAIL(false, "the link's messages are too small for an event");
    sender->ready = true;
    sender->is_path = state->reach != 0;
    sender->owes_stop = outbox->status->standby = false;
    sender->span = state->span;
    sender->epoch = mark.next.epoch;
    sender->newest = mark.next.index;
    outbox->next_event = weft_ring_seek_event(outbox->ring, mark);
    outbox_push_events(outbox);
    return true;
}

/* Lets a target that has had another source tell whether any event falls between the two. */
static uint64_t timestamp_before(const struct outbox *outbox, uint64_t index, uint64_t sequence)
{
    struct weft_event event;

    if (index == 0 && sequence == 0)
        return 0;
    return weft_ring_read_event(outbox->ring, index - 1, &event, NULL) ? event.info.timestamp
                                                                       : WEFT_EVENT_UNKNOWN;
}

/* Adds the next entry, if it fits and its key follows that of the message's last. */
static bool add_event(struct outbox *outbox, struct message *message, struct wire_out *out)
{
    const size_t most = outbox->shape->format.grain_size;
    struct weft_event event;

    if (out->size - out->used < EVENT_HEADER_MAX + most)
        return false;
    /* The payload is read in one piece with the fields that say how far to move it back. */
    uint8_t *payload = out->data + out->used + EVENT_HEADER_MAX;
    if (!weft_ring_read_event(outbox->ring, outbox->next_event, &event, payload))
        return false;
    if (message->count == 0) {
        message->epoch = event.key.epoch;
        message->index = event.key.index;
    }
    if (event.key.epoch != message->epoch || event.key.index != message->index + message->count)
        return false;

    event_encode(out, &event.info);
    memmove(out->data + out->used, payload, event.info.eventSize);
    out->used += event.info.eventSize;
    message->count++;
    outbox->status->bytes += event.info.eventSize;
    outbox->next_event++;
    return true;
}

static void count_sent(struct sender *sender, const struct message *message)
{
    weft_link_status *status = sender->outbox->status;

    if (message->epoch == sender->epoch)
        status->lost += message->index - MIN(message->index, sender->newest);
    sender->epoch = message->epoch;
    sender->newest = message->index + message->count;
    status->transfers++;
    status->units += message->count;
    status->last_index = sender->outbox->next_event - 1;
}

static void send_run(struct sender *sender, uint8_t *buffer)
{
    struct outbox *outbox = sender->outbox;
    const uint64_t first = outbox->next_event;
    /* The target's readers get the events of a message all at once. */
    const uint64_t end = MIN(outbox->latest, first + MAX(sender->span / 4, 1));
    struct wire_out out = {.data = buffer,
                           .size = sender->link->message_size,
                           .used = MEDIA_HEADER_SIZE + EVENTS_PREFIX_SIZE};
    struct wire_out prefix = {.data = buffer + MEDIA_HEADER_SIZE, .size = EVENTS_PREFIX_SIZE};
    struct message message = {.type = MESSAGE_EVENTS};

    while (outbox->next_event < end && add_event(outbox, &message, &out))
        continue;
    if (message.count == 0) {
        outbox->next_event++;
        return;
    }
    message.source_head = message.index + (outbox->latest - first) - 1;
    message_encode(&message, buffer);
    wire_put_u64(&prefix, timestamp_before(outbox, first, message.index));
    sender->link->ops->send(sender->link, out.used);
    count_sent(sender, &message);
}

uint64_t event_sender_deadline(const struct sender *sender)
{
    return sender->ready && sender->is_path && sender->outbox->shape->storage == STORAGE_EVENTS
               ? sender->heartbeat_at
               : CLOCK_NEVER;
}

void event_sender_tick(struct sender *sender, uint64_t now)
{
    if (now < event_sender_deadline(sender))
        return;

    const struct outbox *outbox = sender->outbox;
    sender->heartbeat_at = now + HEARTBEAT_NS;
    sender->owes_heartbeat = weft_ring_has_writer(outbox->ring);
    sender->announced = (struct weft_slot_key){weft_ring_event_epoch(outbox->ring),
                                               mxlGetCurrentIndex(&outbox->shape->format.rate)};
}

static bool send_heartbeat(struct sender *sender)
{
    uint8_t *buffer = sender->link->ops->buffer(sender->link);

    if (!buffer)
        return false;
    message_encode(&(struct message){.type = MESSAGE_HEARTBEAT,
                                     .index = sender->announced.index,
                                     .epoch = sender->announced.epoch},
                   buffer);
    sender->link->ops->send(sender->link, MEDIA_HEADER_SIZE);
    sender->owes_heartbeat = false;
    sender->outbox->status->heartbeats++;
    return true;
}

bool event_sender_step(struct sender *sender)
{
    struct outbox *outbox = sender->outbox;

    if (sender->owes_heartbeat)
        return send_heartbeat(sender);
    if (outbox->count == 0)
        return false;
    outbox->next_event = MAX(outbox->next_event, weft_ring_event_range(outbox->ring).first);
    if (outbox->next_event < outbox->latest) {
        uint8_t *buffer = sender->link->ops->buffer(sender->link);
        if (!buffer)
            return false;
        send_run(sender, buffer);
    }
    outbox->count = outbox->next_event < outbox->latest;
    return true;
}
