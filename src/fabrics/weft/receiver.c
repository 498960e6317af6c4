#include "fabrics/weft/receiver.h"

#include "base/error.h"
#include "fabrics/weft/messages.h"

static enum receiver_result fault(const char *what)
{
    return FAIL(RECEIVER_FAULT, "the initiator broke the protocol: %s", what);
}

static void send_reply(const struct receiver *receiver, const struct reply *reply)
{
    uint8_t bytes[REPLY_SIZE_MAX];

    receiver->link->ops->reply(receiver->link, bytes, reply_encode(reply, bytes));
}

static bool has_epochs(const struct receiver *receiver)
{
    return receiver->link->version >= PROTOCOL_WITH_EPOCHS;
}

static struct weft_slot_key key_of(const struct receiver *receiver, const struct message *message,
                                   uint64_t index)
{
    return (struct weft_slot_key){message->epoch ? message->epoch : receiver->implied_epoch, index};
}

/*
 * An initiator asks for a rewind when its source is behind what it has sent. It cannot know if the
 * target's own program has taken the flow further, so the newest media that it sends is checked
 * here.
 */
static void advance(struct receiver *receiver, const struct message *message, uint64_t first)
{
    if (message->index < receiver->front)
        return;
    receiver->front = message->index;
    if (inbox_is_behind(receiver->inbox, first) &&
        message->source_head < inbox_front(receiver->inbox))
        inbox_rewind(receiver->inbox, key_of(receiver, message, first));
}

/* ---- Grains ---- */

static bool is_displaced(const struct receiver *receiver, uint64_t index)
{
    return index + receiver->inbox->shape->span <= receiver->front;
}

/* The initiator claims a slot only when no write to it is in flight. */
static enum receiver_result take_claim(struct receiver *receiver, const struct message *message)
{
    if (!receiver->writes)
        return fault("a claim on a link that does not write");
    if (message->index < receiver->front)
        return fault("a claim on an earlier grain than its last");

    advance(receiver, message, message->index);
    weft_ring_claim(receiver->inbox->ring, key_of(receiver, message, message->index));
    receiver->has_claim = true;
    receiver->claimed = message->index;
    send_reply(receiver, &(struct reply){.type = REPLY_GRANT,
                                         .rewinds = receiver->rewinds,
                                         .index = message->index});
    return RECEIVER_EMPTY;
}

static bool is_next_part(struct receiver *receiver, const struct message *message, size_t size)
{
    const struct weft_ring_shape *shape = receiver->inbox->shape;
    const struct weft_slot_key key = key_of(receiver, message, message->index);
    const size_t whole = slices_size(shape, message->start, message->end);
    const bool follows =
        message->offset == 0 ||
        (message->offset == receiver->part_offset && key.epoch == receiver->part_key.epoch &&
         key.index == receiver->part_key.index && message->start == receiver->part_start &&
         message->end == receiver->part_end);

    receiver->part_key = key;
    receiver->part_start = message->start;
    receiver->part_end = message->end;
    receiver->part_offset = message->offset + size;
    return follows &&
           size <= slices_piece(shape, message->start, message->end, message->offset).size &&
           (receiver->part_offset < whole) == ((message->marks & MESSAGE_MORE) != 0);
}

/*
 * Version 1 flags a grain that it has lost just as a writer would, and does not say how much was
 * committed. To take that for all of the grain makes a gap of any that is flagged and not whole.
 */
static struct weft_slices slices_of(const struct receiver *receiver, const struct message *message)
{
    const struct flow_format *format = &receiver->inbox->shape->format;
    const bool is_lost = message->marks & MESSAGE_LOST;

    return (struct weft_slices){
        .key = key_of(receiver, message, message->index),
        .start = message->start,
        .end = message->end,
        .good_end = message->good_end,
        .flags = message->grain_flags & ~(uint32_t)(is_lost ? MXL_GRAIN_FLAG_INVALID : 0),
        .size = format->grain_size - MIN(message->part_count, format->grain_size),
        .committed = has_epochs(receiver) ? (uint16_t)MIN(message->count, format->total_slices)
                                          : format->total_slices,
        .follows_loss = message->marks & MESSAGE_AFTER_LOSS,
        .is_lost = is_lost,
    };
}

static enum receiver_result take_slices(struct receiver *receiver, const struct message *message,
                                        const uint8_t *payload, size_t size)
{
    struct inbox *inbox = receiver->inbox;
    const struct weft_slices slices = slices_of(receiver, message);
    const bool more = message->marks & MESSAGE_MORE;

    if (slices.start > slices.good_end || slices.good_end > slices.end ||
        slices.end > inbox->shape->format.total_slices)
        return fault("slices outside the grain");
    if (message->type == MESSAGE_WRITTEN &&
        (more || !receiver->has_claim || message->index > receiver->claimed))
        return fault("a write that was not granted");
    if (message->type == MESSAGE_SLICES && !is_next_part(receiver, message, size))
        return fault("bytes that are not the next of their slices");

    advance(receiver, message, message->index);
    if (is_displaced(receiver, message->index) || inbox_is_behind(inbox, message->index)) {
        inbox->status->lost += !more;
        return RECEIVER_EMPTY;
    }
    if (slices.follows_loss && receiver->latest != message->index)
        inbox_give_up(inbox, receiver->latest);
    receiver->latest = message->index;

    if (message->type == MESSAGE_SLICES)
        weft_ring_copy(inbox->ring, &slices,
                       slices_piece(inbox->shape, slices.start, slices.end, message->offset).offset,
                       payload, size);
    if (more)
        return RECEIVER_EMPTY;
    inbox_land_slices(inbox, &slices);
    return RECEIVER_ARRIVAL;
}

/* ---- Samples ---- */

static enum receiver_result take_samples(struct receiver *receiver, const struct message *message,
                                         const uint8_t *payload, size_t size)
{
    struct inbox *inbox = receiver->inbox;
    const bool is_lost = message->marks & MESSAGE_SILENT, more = message->marks & MESSAGE_MORE;
    const uint64_t reach = (uint64_t)message->offset + message->part_count;

    if (message->count == 0 || reach > message->count || reach > message->index ||
        message->part_count > inbox->shape->span || more != (message->offset > 0) ||
        size !=
            (is_lost ? 0 : message->part_count * format_sample_frame_size(&inbox->shape->format)))
        return fault("samples that do not fit their block");

    advance(receiver, message, message->index - reach);
    const bool landed =
        inbox_land_samples(inbox, key_of(receiver, message, message->index - message->offset),
                           message->part_count, is_lost ? NULL : payload);
    return landed && !more ? RECEIVER_ARRIVAL : RECEIVER_EMPTY;
}

/* ---- Messages ---- */

static enum receiver_result take_rewind(struct receiver *receiver, const struct message *message)
{
    receiver->implied_epoch = weft_ring_new_epoch();
    inbox_rewind(receiver->inbox, key_of(receiver, message, message->index));
    receiver->rewinds++;
    receiver->front = message->index;
    receiver->has_claim = false;
    return RECEIVER_EMPTY;
}

static enum receiver_result take(struct receiver *receiver, const struct message *message,
                                 const uint8_t *payload, size_t size)
{
    const enum flow_storage storage = receiver->inbox->shape->storage;

    if (message->index > INDEX_LIMIT)
        return fault("an index past the limit");
    receiver->source_head = message->source_head;
    /* Nothing may come between the parts of a transfer. */
    if (message->type != MESSAGE_SLICES)
        receiver->part_offset = 0;

    switch (message->type) {
    case MESSAGE_REWIND:
        return take_rewind(receiver, message);
    case MESSAGE_CLAIM:
        return take_claim(receiver, message);
    case MESSAGE_WRITTEN:
    case MESSAGE_SLICES:
        return storage == STORAGE_DISCRETE ? take_slices(receiver, message, payload, size)
                                           : fault("a grain for an audio flow");
    case MESSAGE_SAMPLES:
        return storage == STORAGE_CONTINUOUS ? take_samples(receiver, message, payload, size)
                                             : fault("samples for a flow of grains");
    default:
        return fault("a message of an unknown type");
    }
}

enum receiver_result receiver_next(struct receiver *receiver, struct arrival *arrival)
{
    struct inbox *inbox = receiver->inbox;
    struct link_in *link = receiver->link;
    enum receiver_result result = RECEIVER_EMPTY;
    struct message message = {0};
    const uint8_t *bytes;
    size_t size;

    while (link && result == RECEIVER_EMPTY && (bytes = link->ops->next(link, &size)) != NULL) {
        result = message_decode(bytes, size, &message)
                     ? take(receiver, &message, bytes + MEDIA_HEADER_SIZE, size - MEDIA_HEADER_SIZE)
                     : fault("a message cut short");
        link->ops->consume(link);
    }
    if (result != RECEIVER_ARRIVAL)
        return result;

    /* A block may be longer than this ring lets the writer open. The head passes the rest too. */
    *arrival = (struct arrival){
        message.index,
        message.type == MESSAGE_SAMPLES ? inbox_openable(inbox, message.index, message.count) : 0};
    inbox_count_arrival(inbox, message.index);
    inbox->status->lag = message.source_head - MIN(message.source_head, inbox->newest);
    return RECEIVER_ARRIVAL;
}

void receiver_attach(struct receiver *receiver, struct link_in *link, bool writes)
{
    struct inbox *inbox = receiver->inbox;
    const uint64_t front = inbox_front(inbox);
 const bool is_empty = inbox->shape->grain_count == 0 || (front == 0 && !inbox->has_newest && weft_ring_contents(inbox->ring, 0).receivedSlices == 0);

 *receiver = (struct receiver){.inbox = inbox,
                                  .source_head = receiver->source_head,
                                  .link = link,
                                  .writes = writes && inbox->shape->grain_count > 0,
                                  .implied_epoch = weft_ring_new_epoch(),
                                  .front = front,
                                  .latest = front};
    /* Readers may have any slice of the newest grain, so none of it may be written to. */
    send_reply(
        receiver,
        &(struct reply){.type = REPLY_STATE,
                        .reach = is_empty ? 0 : inbox->shape->format.total_slices,
                        .index = front,
                        .source_head = receiver->source_head,
                        .span = inbox->shape->span,
                        .epoch = has_epochs(receiver) ? weft_ring_position(inbox->ring).epoch : 0});
}

void receiver_detach(struct receiver *receiver)
{
    if (receiver->link)
        weft_ring_drop_claims(receiver->inbox->ring);
    receiver->link = NULL;
}
