/* Turns messages and replies into bytes and back. */
#include "fabrics/weft/messages.h"

#include "fabrics/weft/events.h"
#include "link/wire.h"

void message_encode(const struct message *message, uint8_t bytes[MEDIA_HEADER_SIZE])
{
    struct wire_out out = {.data = bytes, .size = MEDIA_HEADER_SIZE};

    wire_put_u16(&out, message->type);
    wire_put_u16(&out, message->marks);
    wire_put_u32(&out, message->grain_flags);
    wire_put_u64(&out, message->index);
    wire_put_u64(&out, message->source_head);
    wire_put_u16(&out, message->start);
    wire_put_u16(&out, message->end);
    wire_put_u16(&out, message->good_end);
    wire_put_u16(&out, (uint16_t)(message->epoch >> 32));
    wire_put_u32(&out, message->count);
    wire_put_u32(&out, message->offset);
    wire_put_u32(&out, message->part_count);
    wire_put_u32(&out, (uint32_t)message->epoch);
}

bool message_decode(const uint8_t *bytes, size_t size, struct message *message)
{
    struct wire_in in = {.data = bytes, .left = size};

    message->type = wire_get_u16(&in);
    message->marks = wire_get_u16(&in);
    message->grain_flags = wire_get_u32(&in);
    message->index = wire_get_u64(&in);
    message->source_head = wire_get_u64(&in);
    message->start = wire_get_u16(&in);
    message->end = wire_get_u16(&in);
    message->good_end = wire_get_u16(&in);
    message->epoch = (uint64_t)wire_get_u16(&in) << 32;
    message->count = wire_get_u32(&in);
    message->offset = wire_get_u32(&in);
    message->part_count = wire_get_u32(&in);
    message->epoch |= wire_get_u32(&in);
    return size >= MEDIA_HEADER_SIZE;
}

size_t reply_encode(const struct reply *reply, uint8_t bytes[REPLY_SIZE_MAX])
{
    struct wire_out out = {.data = bytes, .size = REPLY_SIZE_MAX};

    wire_put_u16(&out, reply->type);
    wire_put_u16(&out, reply->reach);
    wire_put_u32(&out, reply->rewinds);
    wire_put_u64(&out, reply->index);
    wire_put_u64(&out, reply->source_head);
    wire_put_u32(&out, reply->span);
    if (reply->epoch != 0)
        wire_put_u64(&out, reply->epoch);
    return out.used;
}

bool reply_decode(const uint8_t *bytes, size_t size, struct reply *reply)
{
    struct wire_in in = {.data = bytes, .left = size};

    reply->type = wire_get_u16(&in);
    reply->reach = wire_get_u16(&in);
    reply->rewinds = wire_get_u32(&in);
    reply->index = wire_get_u64(&in);
    reply->source_head = wire_get_u64(&in);
    reply->span = wire_get_u32(&in);
    reply->epoch = wire_get_u64(&in);
    return size >= REPLY_SIZE;
}

size_t message_size_for(const struct weft_ring_shape *shape)
{
    if (shape->storage == STORAGE_EVENTS)
        return EVENTS_MESSAGE_SIZE;

    /*
     * A message holds 2,048 samples of each channel, as the usual block lasts 1 to 20 ms; or a
     * grain, up to 128 KiB, as video needs messages only where remote writes do not work.
     */
    const size_t payload = MAX(format_sample_frame_size(&shape->format) * 2048,
                               MIN(shape->format.grain_size, (size_t)128 << 10));

    return MEDIA_HEADER_SIZE + MAX(payload, 4096);
}
