/*
 * The SDK writes a grain's header and payload at once. This writes the header with no slices, then
 * the payload, and only after checking the source the header again, with the remote data: a target
 * cannot tell the difference, except that a torn grain is flagged.
 */
#include "fabrics/sdk/writer.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "fabrics/sdk/layout.h"

bool sdk_writer_fits(const struct weft_ring_shape *shape, const struct mxlFabricsTargetInfo_t *info)
{
    char format[FORMAT_TEXT_SIZE];
    const uint64_t size =
        is_audio(shape) ? info->entry_size : WEFT_GRAIN_PAYLOAD_OFFSET + shape->format.grain_size;
    bool fits = is_audio(shape) == (info->entry_size > 0);

    if (fits && is_audio(shape))
        fits =
            size > sizeof(struct sdk_samples_header) &&
            (size - sizeof(struct sdk_samples_header)) % format_sample_frame_size(&shape->format) ==
                0;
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

static bool write_header(struct sdk_writer *writer, uint64_t index, uint32_t flags, uint16_t valid,
                         bool announce)
{
    const struct weft_ring_shape *shape = writer->outbox->shape;
    const uint32_t slot = (uint32_t)(index % writer->info->region_count);
    const struct sdk_grain_header header = {
        SDK_GRAIN_HEADER_VERSION, sizeof(mxlGrainInfo),       index, flags,
        shape->format.grain_size, shape->format.total_slices, valid};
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
    if (!grain->begun || grain->index != transfer->index || transfer->run != grain->run) {
        /* With a ring of one, this header could otherwise overtake the last one. */
        if (writer->info->region_count == 1 && channel_busy(writer->channel))
            return false;
        if (!write_header(writer, transfer->index, 0, 0, false))
            return false;
        *grain = (struct sdk_grain){.begun = true, .run = transfer->run, .index = transfer->index};
    }
    outbox_begin_grain(outbox, transfer);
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
    const bool vouched = !outbox_lapped(outbox, transfer) &&
                         transfer_good_end(transfer) == transfer->end &&
                         (joins || !outbox->after_loss);
    const bool replaces_all = transfer->start == 0 && transfer->end >= grain->reach;
    const bool in_doubt = !vouched || (grain->in_doubt && !replaces_all);
    const uint16_t reach = joins ? MAX(grain->reach, transfer->end) : grain->reach;
    const uint32_t flags = transfer->flags | (in_doubt ? MXL_GRAIN_FLAG_INVALID : 0);

    if (!write_header(writer, transfer->index, flags, reach, true))
        return false;
    grain->in_doubt = in_doubt;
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
    outbox->started = 1;
    if (room < frame ||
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
        outbox_sent(outbox, transfer->flags == 0);
    return true;
}

bool sdk_writer_pump(struct sdk_writer *writer)
{
    struct outbox *outbox = writer->outbox;
    bool moved = false;

    while (outbox->count > 0 &&
           (is_audio(outbox->shape) ? send_samples(writer, outbox_at(outbox, 0))
                                    : send_grain(writer, outbox_at(outbox, 0))))
        moved = true;
    return moved;
}
