/*
 * Sends transfers in order, by one of two methods.
 *
 * Slices that the target does not have yet go by remote write, into a slot that the target has
 * granted and hidden from its readers. The sender then checks that the source still holds the
 * grain, and announces the slices in a message. So no reader sees a write that was torn.
 *
 * Everything else is copied into messages, and checked against the source before each is sent:
 * samples, data grains, and slices that the target's readers may already see.
 */
#include "fabrics/weft/sender.h"

#include <string.h>

#include "base/error.h"
#include "fabrics/weft/messages.h"

enum method {
    METHOD_COPY,
    METHOD_WRITE,
};

void sender_attach(struct sender *sender, struct outbox *outbox, struct link_out *link,
                   uint32_t region_count)
{
    /* The source may have gone back, and caught up again, while there was no link. */
    const uint32_t source_epoch = sender->outbox ? sender->source_epoch : outbox->epoch;

    *sender = (struct sender){
        .outbox = outbox, .link = link, .region_count = region_count, .source_epoch = source_epoch};
    outbox->after_loss = true;
}

void sender_detach(struct sender *sender)
{
    while (sender->link && sender->outbox->started > 0)
        outbox_lost(sender->outbox);
    sender->link = NULL;
    sender->ready = false;
}

bool sender_hear(struct sender *sender, const uint8_t *bytes, size_t size)
{
    const struct weft_ring_shape *shape = sender->outbox->shape;
    struct reply reply;

    if (!reply_decode(bytes, size, &reply) || (reply.type == REPLY_STATE) == sender->ready)
        return FAIL(false, "the target sent a malformed reply");

    if (reply.type == REPLY_STATE) {
        if (reply.span == 0 || sender->link->message_size <
                                   MEDIA_HEADER_SIZE + format_sample_frame_size(&shape->format))
            return FAIL(false, "the link's messages are too small for one sample of each channel");
        sender->ready = true;
        sender->span = reply.span;
        sender->source_head = reply.source_head;
        sender->newest = reply.index;
        sender->reach = reply.reach;
    } else if (reply.type == REPLY_GRANT && reply.epoch == sender->epochs) {
        sender->has_grant = true;
        sender->granted = reply.index;
    }
    return true;
}

/* `buffer` is the link's, and has `payload` bytes in place after the header. */
static void send_message(struct sender *sender, uint8_t *buffer, const struct transfer *transfer,
                         struct message message, size_t payload)
{
    message.index = message.type == MESSAGE_RUN ? message.index : transfer->index;
    message.source_head = transfer->head;
    if (message.type > MESSAGE_CLAIM && sender->outbox->after_loss) {
        message.marks |= MESSAGE_AFTER_LOSS;
        sender->outbox->after_loss = message.marks & MESSAGE_MORE;
    }
    message_encode(&message, buffer);
    sender->link->ops->send(sender->link, MEDIA_HEADER_SIZE + payload);
}

static struct message grain_message(enum message_type type, const struct transfer *transfer)
{
    return (struct message){.type = (uint16_t)type,
                            .grain_flags = transfer->flags,
                            .start = transfer->start,
                            .end = transfer->end,
                            .good_end = transfer_good_end(transfer)};
}

static size_t size_of(const struct sender *sender, const struct transfer *transfer)
{
    return slices_size(sender->outbox->shape, transfer->start, transfer->end);
}

/* ---- Finishing the oldest transfer. Each of these sends one message. ---- */

static void announce_write(struct sender *sender, uint8_t *buffer, struct transfer *transfer)
{
    /* What was written may be torn. The grain still arrives, since its index is due. */
    if (outbox_lapped(sender->outbox, transfer)) {
        transfer->flags |= MXL_GRAIN_FLAG_INVALID;
        transfer->end = transfer->start;
        outbox_skip_to_live(sender->outbox);
    }
    send_message(sender, buffer, transfer, grain_message(MESSAGE_WRITTEN, transfer), 0);
    outbox_sent(sender->outbox, transfer_is_good(transfer));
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

    struct message message = grain_message(MESSAGE_SLICES, transfer);
    message.offset = (uint32_t)transfer->done;
    transfer->done += size;
    message.marks = transfer->done < size_of(sender, transfer) ? MESSAGE_MORE : 0;
    send_message(sender, buffer, transfer, message, size);
    if (!message.marks)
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
        outbox_sent(outbox, transfer->flags == 0);
}

static const struct {
    void (*begin)(const struct outbox *outbox, struct transfer *transfer); /* may be NULL */
    void (*copy)(struct sender *sender, uint8_t *buffer, struct transfer *transfer);
} operations[STORAGE_COUNT] = {
    [STORAGE_DISCRETE] = {outbox_begin_grain, copy_slices},
    [STORAGE_CONTINUOUS] = {NULL, copy_samples},
};

static bool finish_oldest(struct sender *sender)
{
    struct link_out *link = sender->link;
    struct transfer *transfer = outbox_at(sender->outbox, 0);

    if (sender->outbox->started == 0 ||
        (transfer->method == METHOD_WRITE && (transfer->done < size_of(sender, transfer) ||
                                              !link->ops->landed(link, transfer->ticket))))
        return false;

    uint8_t *buffer = link->ops->buffer(link);
    if (!buffer)
        return false;
    if (transfer->method == METHOD_WRITE)
        announce_write(sender, buffer, transfer);
    else
        operations[sender->outbox->shape->storage].copy(sender, buffer, transfer);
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
    return true;
}

/* The last test finds a target that is so far ahead of the source that it could take no media. */
static bool starts_epoch(const struct sender *sender, const struct transfer *transfer)
{
    const uint64_t last_slot = transfer_first(transfer) + sender->span - (transfer->count == 0);

    return transfer->epoch != sender->source_epoch || transfer->head < sender->source_head ||
           (last_slot < sender->newest && transfer->head < sender->newest);
}

/* RUN and CLAIM are sent between transfers, so no write is in flight when the target acts on them.
 */
static bool send_alone(struct sender *sender, const struct transfer *transfer,
                       struct message message)
{
    uint8_t *buffer = sender->outbox->started == 0 ? sender->link->ops->buffer(sender->link) : NULL;

    if (buffer)
        send_message(sender, buffer, transfer, message, 0);
    return buffer != NULL;
}

static bool start_epoch(struct sender *sender, const struct transfer *transfer)
{
    if (!send_alone(sender, transfer,
                    (struct message){.type = MESSAGE_RUN, .index = transfer_first(transfer)}))
        return false;
    sender->outbox->status->new_runs++;
    sender->epochs++;
    sender->source_epoch = transfer->epoch;
    sender->source_head = transfer->head;
    sender->newest = transfer_first(transfer);
    sender->reach = 0;
    sender->has_grant = sender->has_claimed = false;
    return true;
}

static void move_up_to(struct sender *sender, uint64_t index)
{
    if (index <= sender->newest)
        return;
    sender->newest = index;
    sender->reach = 0;
    sender->has_claimed = false;
}

static bool claim(struct sender *sender, const struct transfer *transfer)
{
    if ((sender->has_claimed && sender->newest == transfer->index) ||
        !send_alone(sender, transfer, (struct message){.type = MESSAGE_CLAIM}))
        return false;
    move_up_to(sender, transfer->index);
    sender->has_claimed = true;
    return true;
}

static bool may_write(const struct sender *sender, const struct transfer *transfer)
{
    return sender->link->write_size > 0 && sender->region_count > 0 && transfer->present &&
           transfer->end > transfer->start &&
           (transfer->index > sender->newest ||
            (transfer->index == sender->newest && transfer->start >= sender->reach));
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
    if (starts_epoch(sender, transfer))
        return start_epoch(sender, transfer);

    transfer->method = may_write(sender, transfer) ? METHOD_WRITE : METHOD_COPY;
    if (transfer->method == METHOD_WRITE &&
        !(sender->has_grant && transfer->index <= sender->granted))
        return claim(sender, transfer);
    if (transfer->method == METHOD_COPY && outbox->started > 0)
        return false;

    if (operations[outbox->shape->storage].begin)
        operations[outbox->shape->storage].begin(outbox, transfer);
    move_up_to(sender, transfer->index);
    if (transfer->index == sender->newest)
        sender->reach = MAX(sender->reach, transfer->end);
    sender->source_head = transfer->head;
    outbox->started++;
    return true;
}

static bool feed(struct sender *sender)
{
    const struct outbox *outbox = sender->outbox;

    if (outbox->started > 0) {
        struct transfer *latest = outbox_at(outbox, outbox->started - 1);
        if (latest->method == METHOD_WRITE && latest->done < size_of(sender, latest))
            return write_piece(sender, latest);
        if (latest->method == METHOD_COPY)
            return false;
    }
    return outbox->started < outbox->count && start_next(sender);
}

bool sender_pump(struct sender *sender)
{
    bool moved = false;

    while (sender->ready && (finish_oldest(sender) || feed(sender)))
        moved = true;
    return moved;
}
