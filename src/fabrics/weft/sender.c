/*
 * Sends transfers in order, by one of two methods.
 *
 * Slices that the target does not have yet go by remote write. The sender first claims their slot,
 * which the target then hides from its readers, and waits for the grant unless the link keeps the
 * write behind the claim. Afterwards it checks that the source still holds the grain, and announces
 * the slices in a message. So no reader sees a write that was torn.
 *
 * Everything else is copied into messages, and checked against the source before each is sent:
 * samples, data grains, and slices that the target's readers may already see.
 */
#include "fabrics/weft/sender.h"

#include <string.h>

#include "base/error.h"
#include "fabrics/weft/events.h"
#include "fabrics/weft/messages.h"

/* Audio may be committed every millisecond, which is more often than a target needs to hear. */
#define HEARTBEAT_NS (10.0 * NS_PER_MS)

enum method {
    METHOD_COPY,
    METHOD_WRITE,
};

void sender_attach(struct sender *sender, struct outbox *outbox, struct link_out *link,
                   uint32_t region_count)
{
    *sender = (struct sender){.outbox = outbox, .link = link, .region_count = region_count};
    outbox->after_loss = true;
    outbox->taken_over = outbox->reached = (struct weft_slot_key){0};
    outbox_set_share(outbox, (struct share){0, outbox->shape->format.total_slices}, 0);
}

void sender_detach(struct sender *sender)
{
    while (sender->link && sender->outbox->started > 0)
        outbox_lost(sender->outbox);
    sender->link = NULL;
    sender->ready = false;
}

static bool take_state(struct sender *sender, const struct reply *reply)
{
    struct outbox *outbox = sender->outbox;
    const bool resumes = sender->ready;

    if (reply->span == 0 ||
        sender->link->message_size <
            MEDIA_HEADER_SIZE + format_sample_frame_size(&outbox->shape->format))
        return FAIL(false, "the link's messages are too small for one sample of each channel");
    sender->ready = true;
    sender->span = reply->span;
    sender->epoch = reply->epoch;
    sender->newest = reply->index;
    sender->reach = reply->reach;
    sender->unanswered = 0;
    sender->has_grant = sender->has_claim = sender->owes_stop = false;
    if (resumes || outbox->status->standby)
        outbox_resume(outbox, (struct weft_slot_key){reply->epoch, reply->index});
    else if (outbox->sends_all)
        outbox_catch_up(outbox, (struct weft_slot_key){reply->epoch, reply->index});
    return true;
}

bool sender_hear(struct sender *sender, const uint8_t *bytes, size_t size)
{
    struct outbox *outbox = sender->outbox;
    const bool is_sending = sender->ready && !outbox->status->standby;
    struct reply reply;

    /* A target that takes writes waits for STOPPED before it asks for media again. */
    if (!reply_decode(bytes, size, &reply) ||
        (reply.type == REPLY_STATE ? is_sending || sender->has_claim
                                   : !sender->ready && reply.type != REPLY_STANDBY) ||
        (reply.type == REPLY_SHARE &&
         (reply.span > reply.reach || reply.reach > outbox->shape->format.total_slices)))
        return FAIL(false, "the target sent a malformed reply");

    if (reply.type == REPLY_STATE)
        return outbox->shape->storage == STORAGE_EVENTS ? event_sender_resume(sender, &reply)
                                                        : take_state(sender, &reply);
    if (reply.type == REPLY_STANDBY) {
        sender->ready = sender->owes_stop = sender->is_path = true;
        outbox_stand_by(outbox);
    } else if (reply.type == REPLY_SHARE) {
        outbox_set_share(outbox, (struct share){(uint16_t)reply.span, reply.reach}, reply.index);
    } else if (reply.type == REPLY_GRANT && reply.rewinds == sender->rewinds) {
        sender->has_grant = true;
        sender->granted = reply.index;
        sender->unanswered -= sender->unanswered > 0;
    }
    return true;
}

/* `buffer` is the link's, and has `payload` bytes in place after the header. */
static void send_message(struct sender *sender, uint8_t *buffer, const struct transfer *transfer,
                         struct message message, size_t payload)
{
    message.index = message.type == MESSAGE_REWIND ? message.index : transfer->index;
    message.source_head = transfer->source.head;
    message.epoch = transfer->view.epoch;
    if (message.type > MESSAGE_CLAIM && sender->outbox->after_loss) {
        message.marks |= MESSAGE_AFTER_LOSS;
        sender->outbox->after_loss = message.marks & MESSAGE_MORE;
    }
    message_encode(&message, buffer);
    sender->link->ops->send(sender->link, MEDIA_HEADER_SIZE + payload);
}

static struct message grain_message(const struct sender *sender, enum message_type type,
                                    const struct transfer *transfer)
{
    return (struct message){
        .type = (uint16_t)type,
        .marks = transfer->view.lost ? MESSAGE_LOST : 0,
        .grain_flags = transfer_flags(transfer),
        .start = transfer->start,
        .end = transfer->end,
        .good_end = transfer_good_end(transfer),
        .count = transfer->view.validSlices,
        .part_count = sender->outbox->shape->format.grain_size - transfer->view.grainSize,
    };
}

static size_t size_of(const struct sender *sender, const struct transfer *transfer)
{
    return slices_size(sender->outbox->shape, transfer->start, transfer->end);
}

/* ---- Going back ---- */

/* Its grain, before any of it has gone; or the first of its samples that has not. */
static uint64_t next_index(const struct transfer *transfer)
{
    return transfer_first(transfer) + transfer->done;
}

/*
 * The target must go back if it is ahead of the source, and either its media is of another epoch or
 * the source's has no place in its ring.
 */
static bool needs_rewind(const struct sender *sender, const struct transfer *transfer)
{
    return transfer->source.head < sender->newest &&
           (transfer->view.epoch != sender->epoch ||
            is_behind_ring(sender->outbox->shape, sender->span, sender->newest,
                           next_index(transfer)));
}

static bool send_order(struct sender *sender, const struct transfer *transfer,
                       struct message message)
{
    uint8_t *buffer = sender->link->ops->buffer(sender->link);

    if (buffer)
        send_message(sender, buffer, transfer, message, 0);
    return buffer != NULL;
}

/* No write may be in flight when the target empties its ring. */
static bool rewind_target(struct sender *sender, const struct transfer *transfer)
{
    if (!send_order(sender, transfer,
                    (struct message){.type = MESSAGE_REWIND, .index = next_index(transfer)}))
        return false;
    sender->outbox->status->new_runs++;
    sender->rewinds++;
    sender->epoch = transfer->view.epoch;
    sender->newest = next_index(transfer);
    sender->reach = 0;
    sender->unanswered = 0;
    sender->has_grant = sender->has_claim = false;
    return true;
}

/* ---- Finishing the oldest transfer. Each of these sends one message. ---- */

static void announce_write(struct sender *sender, uint8_t *buffer, struct transfer *transfer)
{
    /* What was written may be torn. The grain still arrives, since its index is due. */
    if (outbox_lapped(sender->outbox, transfer)) {
        transfer->view.lost = true;
        transfer->end = transfer->start;
        outbox_skip_to_live(sender->outbox);
    }
    send_message(sender, buffer, transfer, grain_message(sender, MESSAGE_WRITTEN, transfer), 0);
    outbox_sent(sender->outbox, transfer_is_good(transfer));
    sender->written--;
}

static void copy_slices(struct sender *sender, uint8_t *buffer, struct transfer *transfer)
{
    struct outbox *outbox = sender->outbox;
    const struct span piece =
        slices_piece(outbox->shape, transfer->start, transfer->end, transfer->done);
    const size_t size = MIN(piece.size, sender->link->message_size - MEDIA_HEADER_SIZE);
    const uint8_t *slot =
        weft_ring_slot(outbox->ring, (uint32_t)(transfer->index % outbox->shape->grain_count));

    memcpy(buffer + MEDIA_HEADER_SIZE, slot + WEFT_GRAIN_PAYLOAD_OFFSET + piece.offset, size);
    if (outbox_lapped(outbox, transfer)) {
        outbox_lost(outbox);
        outbox_skip_to_live(outbox);
        return;
    }

    struct message message = grain_message(sender, MESSAGE_SLICES, transfer);
    message.offset = (uint32_t)transfer->done;
    transfer->done += size;
    const bool more = transfer->done < size_of(sender, transfer);
    message.marks |= more ? MESSAGE_MORE : 0;
    send_message(sender, buffer, transfer, message, size);
    if (!more)
        outbox_sent(outbox, transfer_is_good(transfer));
}

static void copy_samples(struct sender *sender, uint8_t *buffer, struct transfer *transfer)
{
    struct outbox *outbox = sender->outbox;
    const size_t frame = format_sample_frame_size(&outbox->shape->format);
    const size_t most = MIN((sender->link->message_size - MEDIA_HEADER_SIZE) / frame, sender->span);
    struct sample_part part;

    if (!outbox_read_samples(outbox, transfer, (uint32_t)most, buffer + MEDIA_HEADER_SIZE, &part)) {
        outbox_lost(outbox);
        return;
    }

    /* A block may span two epochs. A target takes another only after the samples that it has. */
    if (needs_rewind(sender, transfer)) {
        rewind_target(sender, transfer);
        return;
    }
    if (part.end > sender->newest) {
        sender->newest = part.end;
        sender->epoch = transfer->view.epoch;
    }

    const bool more = part.end < transfer->index;
    const struct message message = {
        .type = MESSAGE_SAMPLES,
        .marks = (more ? MESSAGE_MORE : 0) | (part.silent ? MESSAGE_SILENT : 0),
        .count = transfer->count,
        .offset = (uint32_t)(transfer->index - part.end),
        .part_count = part.count,
    };
    transfer->done += part.count;
    send_message(sender, buffer, transfer, message, part.silent ? 0 : part.count * frame);
    if (!more)
        outbox_sent(outbox, !transfer->is_flagged);
}

static void (*const copy[STORAGE_COUNT])(struct sender *, uint8_t *, struct transfer *) = {
    [STORAGE_DISCRETE] = copy_slices,
    [STORAGE_CONTINUOUS] = copy_samples,
};

static bool finish_oldest(struct sender *sender)
{
    struct link_out *link = sender->link;
    struct transfer *transfer = outbox_at(sender->outbox, 0);

    if (sender->outbox->started == 0 ||
        (transfer->method == METHOD_WRITE &&
         (sender->written == 0 || !link->ops->landed(link, transfer->ticket))))
        return false;

    uint8_t *buffer = link->ops->buffer(link);
    if (!buffer)
        return false;
    if (transfer->method == METHOD_WRITE)
        announce_write(sender, buffer, transfer);
    else
        copy[sender->outbox->shape->storage](sender, buffer, transfer);
    return true;
}

/* ---- Starting the next transfer ---- */

static bool write_piece(struct sender *sender, struct transfer *transfer)
{
    const struct weft_ring_shape *shape = sender->outbox->shape;
    const struct span piece = slices_piece(shape, transfer->start, transfer->end, transfer->done);
    const struct link_write write = {
        .from = (uint32_t)(transfer->index % shape->grain_count),
        .from_offset = WEFT_GRAIN_PAYLOAD_OFFSET + piece.offset,
        .to = (uint32_t)(transfer->index % sender->region_count),
        .to_offset = piece.offset,
        .size = MIN(piece.size, sender->link->write_size),
    };
    const uint64_t ticket = sender->link->ops->write(sender->link, &write);

    if (ticket == 0)
        return false;
    transfer->ticket = ticket;
    transfer->done += write.size;
    sender->written += transfer->done == size_of(sender, transfer);
    return true;
}

/* A target on version 1 takes one claim at a time, and grants the next slots unasked. */
static bool is_version_1(const struct sender *sender)
{
    return sender->link->version < PROTOCOL_WITH_EPOCHS;
}

static bool is_granted(const struct sender *sender, const struct transfer *transfer)
{
    return (sender->link->writes_in_order && !is_version_1(sender)) ||
           (sender->has_grant && transfer->index <= sender->granted);
}

/*
 * Claims may run ahead of their grants and announcements, so that a long round trip does not limit
 * the frame rate. They stop at half a ring: each takes a grain from the target's readers, and a
 * target that has stalled should not have to wade through old grains when it resumes.
 */
static bool claim(struct sender *sender, const struct transfer *transfer)
{
    const struct outbox *outbox = sender->outbox;
    const uint32_t window = MAX(MIN(sender->span, outbox->shape->span) / 2, 1);
    const bool is_claimed = sender->has_claim && transfer->index == sender->newest &&
                            transfer->view.epoch == sender->epoch;

    if (is_claimed || (is_version_1(sender) && is_granted(sender, transfer)))
        return true;

    const bool must_wait =
        is_version_1(sender)
            ? outbox->started > 0
            : sender->unanswered >= window ||
                  (outbox->started > 0 && transfer->index - outbox_at(outbox, 0)->index >= window);
    if (must_wait || !send_order(sender, transfer, (struct message){.type = MESSAGE_CLAIM}))
        return false;
    sender->unanswered++;
    return true;
}

static bool may_write(const struct sender *sender, const struct transfer *transfer)
{
    return sender->link->write_size > 0 && sender->region_count > 0 &&
           transfer->end > transfer->start &&
           (transfer->index > sender->newest ||
            (transfer->index == sender->newest && transfer->start >= sender->reach));
}

static void note_slices(struct sender *sender, const struct transfer *transfer)
{
    const bool is_written = transfer->method == METHOD_WRITE;

    /* The rest of the last epoch's grain will not come. */
    if (transfer->view.epoch != sender->epoch) {
        sender->outbox->after_loss = true;
        sender->has_claim = false;
    }
    sender->epoch = transfer->view.epoch;
    if (transfer->index > sender->newest) {
        sender->newest = transfer->index;
        sender->reach = 0;
        sender->has_claim = false;
    }
    if (transfer->index == sender->newest)
        sender->reach = MAX(sender->reach, transfer->end);
    sender->has_claim |= is_written;
}

static bool start_next(struct sender *sender)
{
    struct outbox *outbox = sender->outbox;
    struct transfer *transfer = outbox_at(outbox, outbox->started);

    if (outbox_lapped(outbox, transfer)) {
        const bool is_oldest = outbox->started == 0;
        if (is_oldest) {
            outbox_lost(outbox);
            outbox_skip_to_live(outbox);
        }
        return is_oldest;
    }
    if (sender->takes_turns && transfer->index != sender->turn)
        return false;
    /* If the next part started sooner, the announcement of this one would wait behind its bytes. */
    if (sender->part > 0 && outbox->started > 0)
        return false;
    if (sender->part > 0)
        transfer = outbox_split_oldest(outbox, sender->part);
    outbox_begin(outbox, transfer);
    if (needs_rewind(sender, transfer))
        return outbox->started == 0 && rewind_target(sender, transfer);

    transfer->method = may_write(sender, transfer) ? METHOD_WRITE : METHOD_COPY;
    if (transfer->method == METHOD_WRITE ? !claim(sender, transfer) : outbox->started > 0)
        return false;
    if (transfer->count == 0)
        note_slices(sender, transfer);
    outbox->started++;
    return true;
}

/* While one write waits for its grant, the next transfer may claim its slot. */
static bool feed(struct sender *sender)
{
    const struct outbox *outbox = sender->outbox;

    if (sender->written < outbox->started) {
        struct transfer *next = outbox_at(outbox, sender->written);
        if (next->method == METHOD_COPY)
            return false;
        if (is_granted(sender, next))
            return write_piece(sender, next);
    }
    return outbox->started < outbox->count && start_next(sender);
}

/* ---- Standing by ---- */

static bool is_heartbeat_due(const struct sender *sender)
{
    const struct outbox *outbox = sender->outbox;

    return outbox->run.is_good &&
           (outbox->run.epoch != sender->announced.epoch ||
            (double)(outbox->latest - sender->announced.index) * index_period_ns(outbox->shape) >=
                HEARTBEAT_NS);
}

static bool stand_by(struct sender *sender)
{
    const struct outbox *outbox = sender->outbox;

    if (!outbox->status->standby || outbox->count > 0 ||
        !(sender->owes_stop || is_heartbeat_due(sender)))
        return false;

    uint8_t *buffer = sender->link->ops->buffer(sender->link);
    if (!buffer)
        return false;
    message_encode(
        &(struct message){.type = sender->owes_stop ? MESSAGE_STOPPED : MESSAGE_HEARTBEAT,
                          .index = outbox->latest,
                          .source_head = outbox->source_head,
                          .epoch = outbox->run.epoch},
        buffer);
    sender->link->ops->send(sender->link, MEDIA_HEADER_SIZE);
    if (!sender->owes_stop) {
        sender->announced = (struct weft_slot_key){outbox->run.epoch, outbox->latest};
        outbox->status->heartbeats++;
    }
    sender->owes_stop = sender->has_claim = false;
    return true;
}

static bool step(struct sender *sender)
{
    if (sender->outbox->shape->storage == STORAGE_EVENTS)
        return event_sender_step(sender);
    return finish_oldest(sender) || feed(sender);
}

bool sender_pump(struct sender *sender)
{
    bool moved = false;

    while (sender->ready && (step(sender) || stand_by(sender)))
        moved = true;
    return moved;
}
