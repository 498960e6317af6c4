#include "fabrics/weft/receiver.h"

#include "base/error.h"
#include "fabrics/weft/events.h"
#include "fabrics/weft/receiver_path.h"

static enum receiver_result fault(const char *what)
{
    return FAIL(RECEIVER_FAULT, "the initiator broke the protocol: %s", what);
}

static struct weft_slot_key key_of(const struct receiver *receiver, const struct message *message,
                                   uint64_t index)
{
    return (struct weft_slot_key){message->epoch ? message->epoch : receiver->implied_epoch, index};
}

/* ---- Going back ---- */

/*
 * An initiator asks for a rewind when its source is behind what it has sent. It cannot know if the
 * target's own program has taken the flow further, so the newest media that it sends is checked
 * here. Media of the flow's own epoch is merely late.
 */
static void advance(struct receiver *receiver, const struct message *message, uint64_t first)
{
    if (message->index < receiver->front)
        return;
    receiver->front = message->index;
    const struct weft_slot_key key = key_of(receiver, message, first);
    if (inbox_is_behind(receiver->inbox, first) &&
        message->source_head < inbox_front(receiver->inbox) &&
        key.epoch != weft_ring_position(receiver->inbox->ring).epoch)
        inbox_rewind(receiver->inbox, key);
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
    if (!receiver_admits(receiver, message->epoch))
        return FAIL(RECEIVER_FAULT, "another path is active, and this initiator cannot stand by; "
                                    "turn remote writes off");
    if (message->index < receiver->front)
        return fault("a claim on an earlier grain than its last");

    advance(receiver, message, message->index);
    weft_ring_claim(receiver->inbox->ring, key_of(receiver, message, message->index));
    receiver->has_claim = true;
    receiver->claimed = message->index;
    receiver_reply(receiver, &(struct reply){.type = REPLY_GRANT,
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
        .committed = receiver_has_epochs(receiver)
                         ? (uint16_t)MIN(message->count, format->total_slices)
                         : format->total_slices,
        .follows_loss = message->marks & MESSAGE_AFTER_LOSS,
        .is_lost = is_lost,
    };
}

/* Returns whether the slot has all of the transfer so far. */
static bool copy_part(struct receiver *receiver, const struct weft_slices *slices,
                      const struct message *message, const uint8_t *payload, size_t size)
{
    struct inbox *inbox = receiver->inbox;
    const size_t offset =
        slices_piece(inbox->shape, slices->start, slices->end, message->offset).offset;

    if (receiver->part_is_dropped)
        return false;
    const uint32_t generation = weft_ring_copy(inbox->ring, slices, offset, payload, size);
    /* Another path may have had the slot between two parts. */
    receiver->part_is_dropped =
        receiver->merger && message->offset > 0 && generation != receiver->part_generation;
    receiver->part_generation = generation;
    return !receiver->part_is_dropped;
}

/* Only good media is merged, since another path may have what this one has lost. */
static void merge_slices(struct receiver *receiver, struct weft_slices *slices,
                         const struct message *message, const uint8_t *payload, size_t size)
{
    const uint64_t index = message->index;

    slices->is_redundant = true;
    slices->follows_loss = false;
    receiver->part_is_dropped =
        receiver->part_is_dropped || slices->is_lost || slices->good_end < slices->end ||
        !merger_admit(receiver->merger, slices->key.epoch, index, index + 1);
    if (copy_part(receiver, slices, message, payload, size) && !(message->marks & MESSAGE_MORE))
        weft_ring_land(receiver->inbox->ring, slices);
}

static enum receiver_result land_slices(struct receiver *receiver, const struct weft_slices *slices,
                                        const struct message *message, const uint8_t *payload,
                                        size_t size)
{
    struct inbox *inbox = receiver->inbox;
    const bool more = message->marks & MESSAGE_MORE;

    advance(receiver, message, message->index);
    if (is_displaced(receiver, message->index) || inbox_is_behind(inbox, message->index)) {
        inbox->status->lost += !more;
        receiver->part_is_dropped = true;
        return RECEIVER_EMPTY;
    }
    if (slices->follows_loss && receiver->latest != message->index)
        inbox_give_up(inbox, receiver->latest);
    receiver->latest = message->index;

    if ((message->type == MESSAGE_SLICES && !copy_part(receiver, slices, message, payload, size)) ||
        more)
        return RECEIVER_EMPTY;
    inbox_land_slices(inbox, slices);
    return RECEIVER_ARRIVAL;
}

static enum receiver_result take_slices(struct receiver *receiver, const struct message *message,
                                        const uint8_t *payload, size_t size)
{
    struct inbox *inbox = receiver->inbox;
    struct weft_slices slices = slices_of(receiver, message);
    const bool more = message->marks & MESSAGE_MORE;

    if (slices.start > slices.good_end || slices.good_end > slices.end ||
        slices.end > inbox->shape->format.total_slices)
        return fault("slices outside the grain");
    if (message->type == MESSAGE_WRITTEN &&
        (more || !receiver->has_claim || message->index > receiver->claimed))
        return fault("a write that was not granted");
    if (message->type == MESSAGE_SLICES && !is_next_part(receiver, message, size))
        return fault("bytes that are not the next of their slices");

    const bool is_last = !more && slices.good_end >= receiver->share.end;
    receiver_carry(receiver, slices.key);
    if (!slices.is_lost && !(slices.flags & MXL_GRAIN_FLAG_INVALID))
        receiver_hear(receiver, slices.key, is_last);
    receiver->part_is_dropped =
        (message->offset > 0 && receiver->part_is_dropped) ||
        !receiver_admits(receiver, slices.key.epoch) ||
        (receiver->selector && selector_is_past_end(receiver->selector, message->index));
    if (!receiver->merger && !receiver->part_is_dropped)
        return land_slices(receiver, &slices, message, payload, size);
    if (receiver->merger)
        merge_slices(receiver, &slices, message, payload, size);
    if (more)
        return RECEIVER_EMPTY;
    if (inbox->status->standby) {
        inbox->status->heartbeats++;
        return RECEIVER_EMPTY;
    }
    inbox_count_slices(inbox, &slices, is_last);
    return receiver->merger ? RECEIVER_ARRIVAL : RECEIVER_EMPTY;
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

    const struct weft_slot_key key = key_of(receiver, message, message->index - message->offset);
    receiver_carry(receiver, key);
    if (!is_lost)
        receiver_hear(receiver, key, true);
    if (!receiver_admits(receiver, key.epoch)) {
        inbox->status->heartbeats++;
        return RECEIVER_EMPTY;
    }
    if (receiver->merger) {
        if (!is_lost &&
            merger_admit(receiver->merger, key.epoch, message->index - reach, key.index))
            weft_ring_land_samples(inbox->ring, key, message->part_count, payload);
        inbox_count_samples(inbox, key.index, message->part_count, is_lost);
        return more ? RECEIVER_EMPTY : RECEIVER_ARRIVAL;
    }
    advance(receiver, message, message->index - reach);
    const bool landed =
        inbox_land_samples(inbox, key, message->part_count, is_lost ? NULL : payload);
    return landed && !more ? RECEIVER_ARRIVAL : RECEIVER_EMPTY;
}

/* ---- Events ---- */

static enum receiver_result take_events(struct receiver *receiver, const struct message *message,
                                        const uint8_t *payload, size_t size)
{
    const char *wrong = event_receiver_take(receiver, message, payload, size);

    return wrong ? fault(wrong) : RECEIVER_ARRIVAL;
}

/* ---- Messages ---- */

static enum receiver_result take_rewind(struct receiver *receiver, const struct message *message)
{
    receiver->implied_epoch = weft_ring_new_epoch();
    /* A merger decides that for itself, since the paths do not all step back at once. */
    if (!receiver->merger && receiver_admits(receiver, message->epoch))
        inbox_rewind(receiver->inbox, key_of(receiver, message, message->index));
    receiver->rewinds++;
    receiver->front = message->index;
    receiver->has_claim = false;
    return RECEIVER_EMPTY;
}

static enum receiver_result take_heartbeat(struct receiver *receiver, const struct message *message)
{
    if (!receiver->selector)
        return fault("a heartbeat on a link that does not stand by");
    receiver_hear(receiver, key_of(receiver, message, message->index), true);
    if (receiver->merger)
        inbox_resume(receiver->inbox, message->index);
    receiver->inbox->status->heartbeats++;
    return RECEIVER_EMPTY;
}

static enum receiver_result take(struct receiver *receiver, const struct message *message,
                                 const uint8_t *payload, size_t size)
{
    const enum flow_storage storage = receiver->inbox->shape->storage;

    if (message->index > INDEX_LIMIT)
        return fault("an index past the limit");
    receiver->source_head = message->source_head;
    if (storage == STORAGE_EVENTS && message->type < MESSAGE_STOPPED)
        return take_events(receiver, message, payload, size);
    /* Nothing may come between the parts of a transfer. */
    if (message->type != MESSAGE_SLICES)
        receiver->part_offset = 0;

    switch (message->type) {
    case MESSAGE_REWIND:
        return take_rewind(receiver, message);
    case MESSAGE_CLAIM:
        return take_claim(receiver, message);
    case MESSAGE_STOPPED:
        receiver->peer = receiver->peer == PEER_STOPPING ? PEER_STOPPED : receiver->peer;
        return RECEIVER_EMPTY;
    case MESSAGE_HEARTBEAT:
        return take_heartbeat(receiver, message);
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

/* Reads messages up to the end of the next transfer that this link lands or merges. */
static enum receiver_result next_transfer(struct receiver *receiver, struct arrival *arrival)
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
        receiver_obey_selector(receiver);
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

/* A message may bring only what the ring has, and a hole may be given up on with no message. */
static enum receiver_result next_events(struct receiver *receiver, struct arrival *arrival)
{
    enum receiver_result result = RECEIVER_ARRIVAL;
    uint64_t shown = 0;

    while (result == RECEIVER_ARRIVAL && shown == 0) {
        result = next_transfer(receiver, arrival);
        shown = event_receiver_settle(receiver);
    }
    *arrival = (struct arrival){weft_ring_head(receiver->inbox->ring), (uint32_t)shown};
    if (receiver->inbox->status->transfers > 0)
        receiver->inbox->status->last_index = arrival->index;
    return result == RECEIVER_EMPTY && shown > 0 ? RECEIVER_ARRIVAL : result;
}

enum receiver_result receiver_next(struct receiver *receiver, struct arrival *arrival)
{
    struct merger *merger = receiver->merger;
    enum receiver_result result = RECEIVER_ARRIVAL;

    receiver_obey_selector(receiver);
    if (receiver->inbox->shape->storage == STORAGE_EVENTS)
        return next_events(receiver, arrival);
    if (!merger)
        result = next_transfer(receiver, arrival);
    while (merger && result == RECEIVER_ARRIVAL && !merger_next(merger, arrival))
        result = next_transfer(receiver, arrival);
    if (result == RECEIVER_EMPTY && receiver->selector && receiver->path->role == PATH_EXPELLED)
        return RECEIVER_EXPELLED;
    return result;
}

void receiver_attach(struct receiver *receiver, struct link_in *link, bool writes,
                     uint64_t round_trip)
{
    const struct weft_ring_shape *shape = receiver->inbox->shape;

    *receiver = (struct receiver){.inbox = receiver->inbox,
                                  .source_head = receiver->source_head,
                                  .link = link,
                                  .writes = writes && shape->grain_count > 0 && !receiver->merger,
                                  .implied_epoch = weft_ring_new_epoch(),
                                  .selector = receiver->selector,
                                  .merger = receiver->merger,
                                  .path = receiver->path,
                                  .now = receiver->now,
                                  .share = {0, shape->format.total_slices}};
    if (!receiver->selector) {
        receiver_ask_for_media(receiver);
        return;
    }
    selector_up(receiver->selector, receiver->path,
                receiver->writes && shape->format.kind == MXL_DATA_FORMAT_VIDEO, round_trip,
                receiver->now);
    receiver->writes = receiver->path->writes;
    receiver_obey_selector(receiver);
}

void receiver_detach(struct receiver *receiver)
{
    if (!receiver->link)
        return;
    if (!receiver->selector || (receiver->writes && receiver->peer != PEER_STOPPED))
        weft_ring_drop_claims(receiver->inbox->ring);
    if (receiver->selector)
        selector_down(receiver->selector, receiver->path, receiver->now);
    receiver->inbox->status->standby = false;
    receiver->link = NULL;
}
