/* Checks each message against the local flow, grants slots, and records the media that arrives. */
#include "fabrics/weft/receiver.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "fabrics/weft/messages.h"
#include "fabrics/weft/slices.h"

bool receiver_init(struct receiver *receiver, struct inbox *inbox)
{
    const uint32_t count = inbox->shape->grain_count;
    const size_t words = slices_words(inbox->shape->format.total_slices);

    *receiver = (struct receiver){.inbox = inbox};
    if (count == 0)
        return true;

    receiver->slots = calloc(count, sizeof(struct grain_progress) + 2 * words * sizeof(uint64_t));
    if (!receiver->slots)
        return FAIL(false, "out of memory");
    uint64_t *sets = (uint64_t *)(receiver->slots + count);
    for (uint32_t i = 0; i < count; i++, sets += 2 * words)
        receiver->slots[i] = (struct grain_progress){.have = sets, .unverified = sets + words};
    return true;
}

void receiver_free(struct receiver *receiver)
{
    free(receiver->slots);
    receiver->slots = NULL;
}

static enum receiver_result fault(const char *what)
{
    return FAIL(RECEIVER_FAULT, "the initiator broke the protocol: %s", what);
}

static void send_reply(const struct receiver *receiver, const struct reply *reply)
{
    uint8_t bytes[REPLY_SIZE];

    reply_encode(reply, bytes);
    receiver->link->ops->reply(receiver->link, bytes, sizeof bytes);
}

/* ---- Slots ---- */

static struct grain_progress *slot_of(const struct receiver *receiver, uint64_t index)
{
    return &receiver->slots[index % receiver->inbox->shape->grain_count];
}

static bool holds(const struct grain_progress *slot, uint64_t index)
{
    return slot->known && slot->index == index;
}

static struct grain_progress *claim(struct receiver *receiver, uint64_t index)
{
    const struct weft_grain_state found = weft_ring_claim(receiver->inbox->ring, index);
    const uint16_t total = receiver->inbox->shape->format.total_slices;
    struct grain_progress *slot = slot_of(receiver, index);

    /* The flow may have some of it from before this target. */
    if (!holds(slot, index) || found.valid_slices != slices_unbroken_end(slot->have)) {
        const uint16_t valid = MIN(found.valid_slices, total);
        *slot = (struct grain_progress){.known = true,
                                        .index = index,
                                        .flags = found.flags,
                                        .have = slot->have,
                                        .unverified = slot->unverified};
        slices_put(slot->have, 0, total, false);
        slices_put(slot->unverified, 0, total, false);
        slices_put(slot->have, 0, valid, true);
        slices_put(slot->unverified, 0, valid, found.flags & MXL_GRAIN_FLAG_INVALID);
    }
    return slot;
}

static void land(struct receiver *receiver, struct grain_progress *slot)
{
    const uint16_t total = receiver->inbox->shape->format.total_slices;
    const struct weft_grain_state grain = {
        .index = slot->index,
        .flags =
            slot->flags | (slices_any(slot->unverified, 0, total) ? MXL_GRAIN_FLAG_INVALID : 0),
        .valid_slices = slices_unbroken_end(slot->have),
    };
    const bool flagged = grain.flags & MXL_GRAIN_FLAG_INVALID;
    weft_link_status *status = receiver->inbox->status;

    weft_ring_land(receiver->inbox->ring, grain);
    if (!slot->counted && (flagged || grain.valid_slices == total)) {
        *(flagged ? &status->flagged : &status->units) += 1;
        slot->counted = true;
    }
}

static uint32_t slots_ahead(const struct receiver *receiver)
{
    return receiver->writes ? inbox_slots_ahead(receiver->inbox) : 0;
}

static uint32_t span(const struct receiver *receiver)
{
    return receiver->inbox->shape->span - slots_ahead(receiver);
}

/*
 * Every write to an earlier index was announced before this message, and the initiator writes no
 * index below its newest; so nothing is in flight to the slots that are taken here.
 */
static void advance(struct receiver *receiver, uint64_t index)
{
    if (index < receiver->front || (index == receiver->front && receiver->has_grant))
        return;
    receiver->front = index;
    if (!receiver->writes)
        return;

    const struct reply grant = {
        .type = REPLY_GRANT, .epoch = receiver->epochs, .index = index + slots_ahead(receiver)};
    for (uint64_t granted = index; granted <= grant.index; granted++)
        claim(receiver, granted);
    receiver->has_grant = true;
    send_reply(receiver, &grant);
}

/* Its other slices will not come, and readers should not wait for them. */
static void give_up_on(struct receiver *receiver, uint64_t index)
{
    const uint16_t total = receiver->inbox->shape->format.total_slices;
    if (!holds(slot_of(receiver, index), index))
        return;

    struct grain_progress *slot = claim(receiver, index);
    const uint16_t valid = slices_unbroken_end(slot->have);
    if (valid == total || !slices_any(slot->have, 0, total))
        return;
    slices_put(slot->unverified, valid, valid + 1u, true);
    land(receiver, slot);
}

/* ---- Grains ---- */

static enum receiver_result finish_grain(struct receiver *receiver, const struct message *message)
{
    struct inbox *inbox = receiver->inbox;
    struct grain_progress *slot = claim(receiver, message->index);

    /* After a loss, the slices before these are missing, or so old that they may be another
     * epoch's. */
    const bool has_older =
        slices_any(slot->have, 0, message->start) && slot->losses != receiver->losses;
    if (has_older || (message->marks & MESSAGE_AFTER_LOSS))
        slices_put(slot->unverified, 0, message->start, true);
    if (message->end >= slices_reach(slot->have, inbox->shape->format.total_slices))
        slot->losses = receiver->losses;
    slot->flags = message->grain_flags;
    slices_put(slot->have, message->start, message->end, true);
    slices_put(slot->unverified, message->start, message->good_end, false);
    slices_put(slot->unverified, message->good_end, message->end, true);
    land(receiver, slot);

    inbox_reach_grain(inbox, message->index);
    inbox->status->bytes += slices_size(inbox->shape, message->start, message->end);
    return RECEIVER_ARRIVAL;
}

static bool is_next_part(struct receiver *receiver, const struct message *message, size_t size)
{
    const struct weft_ring_shape *shape = receiver->inbox->shape;
    const size_t whole = slices_size(shape, message->start, message->end);
    const bool follows =
        message->offset == 0 ||
        (message->offset == receiver->part_offset && message->index == receiver->part_index &&
         message->start == receiver->part_start && message->end == receiver->part_end);

    receiver->part_index = message->index;
    receiver->part_start = message->start;
    receiver->part_end = message->end;
    receiver->part_offset = message->offset + size;
    return follows &&
           size <= slices_piece(shape, message->start, message->end, message->offset).size &&
           (receiver->part_offset < whole) == ((message->marks & MESSAGE_MORE) != 0);
}

static void copy_part(struct receiver *receiver, const struct message *message,
                      const uint8_t *payload, size_t size)
{
    const struct weft_ring_shape *shape = receiver->inbox->shape;
    struct grain_progress *slot = claim(receiver, message->index);
    uint8_t *place =
        weft_ring_slot(receiver->inbox->ring, (uint32_t)(message->index % shape->grain_count)) +
        WEFT_GRAIN_PAYLOAD_OFFSET +
        slices_piece(shape, message->start, message->end, message->offset).offset;

    /*
     * Slices sent again are withdrawn while they change, so that no reader gets half of each. With
     * any in doubt, the grain is INVALID until they have all come, and its later slices may stay,
     * unless those are from before a loss.
     */
    const bool is_covered = slices_any(slot->unverified, message->start, message->end) &&
                            slot->losses == receiver->losses;
    if (slices_any(slot->have, message->start, message->end) && !is_covered) {
        if (memcmp(place, payload, size) == 0)
            return;
        slices_put(slot->have, message->start, shape->format.total_slices, false);
        land(receiver, slot);
    }
    memcpy(place, payload, size);
}

static enum receiver_result take_grain(struct receiver *receiver, const struct message *message,
                                       const uint8_t *payload, size_t size)
{
    struct inbox *inbox = receiver->inbox;
    const bool more = message->marks & MESSAGE_MORE;

    if (message->start > message->good_end || message->good_end > message->end ||
        message->end > inbox->shape->format.total_slices)
        return fault("slices outside the grain");
    if (message->type == MESSAGE_WRITTEN &&
        (more || !receiver->has_grant || message->index - receiver->front > slots_ahead(receiver)))
        return fault("a write that was not granted");
    if (message->type == MESSAGE_SLICES && !is_next_part(receiver, message, size))
        return fault("bytes that are not the next of their slices");

    receiver->losses += (message->marks & MESSAGE_AFTER_LOSS) != 0;
    /* Its slot belongs to a later grain. */
    if (message->index + span(receiver) <= receiver->front) {
        inbox->status->lost += !more;
        return RECEIVER_EMPTY;
    }
    if ((message->marks & MESSAGE_AFTER_LOSS) && receiver->latest != message->index)
        give_up_on(receiver, receiver->latest);
    receiver->latest = message->index;

    advance(receiver, message->index);
    if (message->type == MESSAGE_SLICES)
        copy_part(receiver, message, payload, size);
    return more ? RECEIVER_EMPTY : finish_grain(receiver, message);
}

/* ---- Samples ---- */

static enum receiver_result take_samples(struct receiver *receiver, const struct message *message,
                                         const uint8_t *payload, size_t size)
{
    struct inbox *inbox = receiver->inbox;
    const bool silent = message->marks & MESSAGE_SILENT, more = message->marks & MESSAGE_MORE;
    const uint64_t reach = (uint64_t)message->offset + message->part_count;

    if (message->count == 0 || reach > message->count || reach > message->index ||
        message->part_count > span(receiver) || more != (message->offset > 0) ||
        size !=
            (silent ? 0 : message->part_count * format_sample_frame_size(&inbox->shape->format)))
        return fault("samples that do not fit their block");

    const bool landed = inbox_land_samples(inbox, message->index - message->offset,
                                           message->part_count, silent ? NULL : payload);
    return landed && !more ? RECEIVER_ARRIVAL : RECEIVER_EMPTY;
}

/* ---- Messages ---- */

static void start_epoch(struct receiver *receiver, uint64_t index)
{
    inbox_start_run(receiver->inbox, index);
    for (uint32_t i = 0; receiver->slots && i < receiver->inbox->shape->grain_count; i++)
        receiver->slots[i].known = false;
    receiver->epochs++;
    receiver->front = index;
    receiver->has_grant = false;
}

static enum receiver_result take(struct receiver *receiver, const struct message *message,
                                 const uint8_t *payload, size_t size)
{
    const enum flow_storage storage = receiver->inbox->shape->storage;

    if (message->index > INDEX_LIMIT)
        return fault("an index past the limit");
    receiver->source_head = message->source_head;

    switch (message->type) {
    case MESSAGE_RUN:
        start_epoch(receiver, message->index);
        return RECEIVER_EMPTY;
    case MESSAGE_CLAIM:
        if (!receiver->writes)
            return fault("a claim on a link that does not write");
        advance(receiver, message->index);
        return RECEIVER_EMPTY;
    case MESSAGE_WRITTEN:
    case MESSAGE_SLICES:
        return storage == STORAGE_DISCRETE ? take_grain(receiver, message, payload, size)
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
        message.index, message.count ? inbox_openable(inbox, message.index, message.count) : 0};
    inbox_count_arrival(inbox, message.index);
    inbox->status->lag = message.source_head - MIN(message.source_head, inbox->newest);
    return RECEIVER_ARRIVAL;
}

void receiver_attach(struct receiver *receiver, struct link_in *link, bool writes)
{
    const struct inbox *inbox = receiver->inbox;
    struct reply state = {.type = REPLY_STATE, .source_head = receiver->source_head};

    receiver->link = link;
    receiver->writes = writes && receiver->slots;
    receiver->epochs = 0;
    receiver->has_grant = false;
    receiver->part_offset = 0;
    receiver->front = state.index = inbox_front(inbox);
    receiver->latest = state.index;
    state.span = span(receiver);
    if (receiver->slots && weft_ring_peek(inbox->ring, state.index).index == state.index)
        state.reach =
            slices_reach(claim(receiver, state.index)->have, inbox->shape->format.total_slices);
    send_reply(receiver, &state);
}

void receiver_detach(struct receiver *receiver)
{
    if (receiver->link)
        weft_ring_drop_claims(receiver->inbox->ring);
    receiver->link = NULL;
}
