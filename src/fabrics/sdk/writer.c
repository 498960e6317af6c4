/*
 * The MXL SDK sends a grain's header and payload in one write. Weft makes three: the header with no
 * valid slices, the payload, and then, once it has checked that the source still holds the grain,
 * the header again with the remote CQ data. A target sees no difference, except that a torn grain
 * arrives flagged.
 */
#include "fabrics/sdk/writer.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "fabrics/sdk/layout.h"

static bool write_header(struct sdk_writer *writer, const struct transfer *transfer, uint32_t flags,
                         uint16_t valid, bool announce)
{
    const struct weft_ring_shape *shape = writer->outbox->shape;
    const uint64_t index = transfer->index;
    const uint32_t slot = (uint32_t)(index % writer->info->region_count);
    const struct sdk_grain_header header = {
        SDK_GRAIN_HEADER_VERSION, sizeof(mxlGrainInfo),       index, flags,
        transfer->view.grainSize, shape->format.total_slices, valid};
    const struct channel_write write = {.to = &writer->info->regions[slot],
                                        .from = CHANNEL_BUFFER,
                                        .size = SDK_GRAIN_HEADER_SIZE,
                                        .has_data = announce,
                                        .data = sdk_grain_data(slot, valid)};
    uint8_t *buffer = writer->channel->ops->buffer(writer->channel);

    if (!buffer)
        return false;
    memcpy(buffer, &header, SDK_GRAIN_HEADER_SIZE);
    return writer->channel->ops->write(writer->channel, &write);
}

static struct sdk_grain *grain_of(struct sdk_writer *writer, uint64_t index)
{
    return &writer->grains[index % writer->info->region_count % COUNT_OF(writer->grains)];
}

static bool start_grain(struct sdk_writer *writer, struct transfer *transfer)
{
    struct outbox *outbox = writer->outbox;
    struct sdk_grain *grain = grain_of(writer, transfer->index);

    if (outbox_lapped(outbox, transfer)) {
        outbox_lost(outbox);
        return true;
    }
    outbox_begin(outbox, transfer);
    if (!grain->begun || grain->index != transfer->index || transfer->view.epoch != grain->epoch) {
        /* With a ring of one, this header could otherwise overtake the last one. */
        if (writer->info->region_count == 1 && channel_busy(writer->channel))
            return false;
        if (!write_header(writer, transfer, 0, 0, false))
            return false;
        *grain = (struct sdk_grain){
            .begun = true, .epoch = transfer->view.epoch, .index = transfer->index};
    }
    outbox->started = 1;
    return true;
}

static bool write_piece(struct sdk_writer *writer, struct transfer *transfer, struct span piece)
{
    const struct channel_write write = {
        .to = &writer->info->regions[transfer->index % writer->info->region_count],
        .from = (uint32_t)(transfer->index % writer->outbox->shape->grain_count),
        .from_offset = WEFT_GRAIN_PAYLOAD_OFFSET + piece.offset,
        .to_offset = WEFT_GRAIN_PAYLOAD_OFFSET + piece.offset,
        .size = MIN(piece.size, writer->channel->write_size),
    };

    if (!writer->channel->ops->write(writer->channel, &write))
        return false;
    transfer->done += write.size;
    return true;
}

static bool announce_grain(struct sdk_writer *writer, const struct transfer *transfer)
{
    struct outbox *outbox = writer->outbox;
    struct sdk_grain *grain = grain_of(writer, transfer->index);
    const bool joins = transfer->start <= grain->reach;
    const bool verified = !outbox_lapped(outbox, transfer) &&
                          transfer_good_end(transfer) == transfer->end &&
                          (joins || !outbox->after_loss);
    const bool replaces_all = transfer->start == 0 && transfer->end >= grain->reach;
    const bool unverified = !verified || (grain->unverified && !replaces_all);
    const uint16_t reach = joins ? MAX(grain->reach, transfer->end) : grain->reach;
    const uint32_t flags = transfer_flags(transfer) | (unverified ? MXL_GRAIN_FLAG_INVALID : 0);

    if (!write_header(writer, transfer, flags, reach, true))
        return false;
    grain->unverified = unverified;
    grain->reach = reach;
    outbox->after_loss = false;
    outbox_sent(outbox, !(flags & MXL_GRAIN_FLAG_INVALID));
    return true;
}

static bool send_grain(struct sdk_writer *writer, struct transfer *transfer)
{
    if (writer->outbox->started == 0)
        return start_grain(writer, transfer);

    const struct span piece =
        slices_piece(writer->outbox->shape, transfer->start, transfer->end, transfer->done);
    if (piece.size > 0)
        return write_piece(writer, transfer, piece);
    return !channel_busy(writer->channel) && announce_grain(writer, transfer);
}

/* A block that is larger than an entry arrives as several. */
static bool send_samples(struct sdk_writer *writer, struct transfer *transfer)
{
    struct outbox *outbox = writer->outbox;
    struct channel *channel = writer->channel;
    const size_t frame = format_sample_frame_size(&outbox->shape->format);
    const size_t room =
        MIN(MIN(writer->info->entry_size, channel->limits.buffer_size), channel->write_size) -
        sizeof(struct sdk_samples_header);
    /* Only one stream keeps them in order. */
    const uint64_t depth = channel->one_stream ? writer->info->region_count : 1;
    uint8_t *buffer =
        channel->posted - channel->completed < depth ? channel->ops->buffer(channel) : NULL;
    struct sample_part part;

    if (!buffer)
        return false;
    uint8_t *block = buffer + sizeof(struct sdk_samples_header);
    const bool is_lapped = outbox->started == 0 && outbox_lapped(outbox, transfer);
    if (outbox->started == 0)
        outbox_begin(outbox, transfer);
    outbox->started = 1;
    if (is_lapped || room < frame ||
        !outbox_read_samples(outbox, transfer, (uint32_t)(room / frame), block, &part) ||
        part.count == 0) {
        outbox_lost(outbox);
        return true;
    }

    const uint32_t entry = (uint32_t)(writer->entries_written++ % writer->info->region_count);
    const struct sdk_samples_header header = {part.end, part.count};
    memcpy(buffer, &header, sizeof header);
    if (part.silent)
        memset(block, 0, part.count * frame);
    channel->ops->write(channel, &(struct channel_write){.to = &writer->info->regions[entry],
                                                         .from = CHANNEL_BUFFER,
                                                         .size = sizeof header + part.count * frame,
                                                         .has_data = true,
                                                         .data = entry});
    transfer->done += part.count;
    if (part.end == transfer->index)
        outbox_sent(outbox, !transfer->is_flagged);
    return true;
}

static uint64_t slot_size(const struct weft_ring_shape *shape,
                          const struct mxlFabricsTargetInfo_t *info)
{
    return info->entry_size == 0 ? WEFT_GRAIN_PAYLOAD_OFFSET + shape->format.grain_size : 0;
}

static uint64_t entry_size(const struct weft_ring_shape *shape,
                           const struct mxlFabricsTargetInfo_t *info)
{
    const uint64_t payload =
        info->entry_size - MIN(info->entry_size, sizeof(struct sdk_samples_header));

    return payload > 0 && payload % format_sample_frame_size(&shape->format) == 0 ? info->entry_size
                                                                                  : 0;
}

static const struct {
    /* The size that each of the target's regions must have, or 0 if it takes other media. */
    uint64_t (*region_size)(const struct weft_ring_shape *shape,
                            const struct mxlFabricsTargetInfo_t *info);
    bool (*send)(struct sdk_writer *writer, struct transfer *transfer);
} operations[STORAGE_COUNT] = {
    [STORAGE_DISCRETE] = {slot_size, send_grain},
    [STORAGE_CONTINUOUS] = {entry_size, send_samples},
};

bool sdk_writer_fits(const struct weft_ring_shape *shape, const struct mxlFabricsTargetInfo_t *info)
{
    char format[FORMAT_TEXT_SIZE];
    const uint64_t size = operations[shape->storage].region_size(shape, info);
    bool fits = size != 0;

    for (uint32_t i = 0; i < info->region_count; i++)
        fits = fits && info->regions[i].size == size;
    if (fits)
        return true;

    format_describe(&shape->format, FORMAT_FULL, format);
    if (info->entry_size > 0)
        return FAIL(
            false,
            "the initiator sends %s, and the target takes audio in blocks of %" PRIu64 " bytes",
            format, info->entry_size - MIN(info->entry_size, sizeof(struct sdk_samples_header)));
    return FAIL(false, "the initiator sends %s, and the target takes grains of %" PRIu64 " bytes",
                format,
                info->regions[0].size - MIN(info->regions[0].size, WEFT_GRAIN_PAYLOAD_OFFSET));
}

bool sdk_writer_pump(struct sdk_writer *writer)
{
    struct outbox *outbox = writer->outbox;
    bool moved = false;

    while (outbox->count > 0 &&
           operations[outbox->shape->storage].send(writer, outbox_at(outbox, 0)))
        moved = true;
    return moved;
}
