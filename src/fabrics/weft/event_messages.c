/* Turns events, and the state of a target that takes them, into bytes and back. */
#include "fabrics/weft/events.h"

#include "base/clock.h"

static void put_without_trailing_zeros(struct wire_out *out, const void *bytes, size_t size)
{
    while (size > 0 && ((const uint8_t *)bytes)[size - 1] == 0)
        size--;
    wire_put_blob(out, bytes, size);
}

void event_encode(struct wire_out *out, const mxlEventInfo *info)
{
    wire_put_u64(out, info->timestamp);
    wire_put_u32(out, info->registryType);
    wire_put_u32(out, info->offset);
    wire_put_u8(out, info->complete);
    put_without_trailing_zeros(out, info->dataItemType, sizeof info->dataItemType);
    put_without_trailing_zeros(out, info->reserved, sizeof info->reserved);
    wire_put_u32(out, info->eventSize);
}

const uint8_t *event_decode(struct wire_in *in, uint32_t payload_max, mxlEventInfo *info)
{
    *info = (mxlEventInfo){.version = 1, .size = sizeof *info};
    info->timestamp = wire_get_u64(in);
    info->registryType = wire_get_u32(in);
    info->offset = wire_get_u32(in);
    info->complete = wire_get_u8(in);
    wire_get_blob(in, info->dataItemType, sizeof info->dataItemType);
    wire_get_blob(in, info->reserved, sizeof info->reserved);
    info->eventSize = wire_get_u32(in);
    if (in->overrun || info->eventSize > MIN(payload_max, in->left))
        return NULL;

    const uint8_t *payload = in->data;
    in->data += info->eventSize;
    in->left -= info->eventSize;
    return payload;
}

struct reply event_mark_encode(struct weft_event_mark mark, uint32_t span)
{
    return (struct reply){.type = REPLY_STATE,
                          .rewinds = (uint32_t)MIN(mark.age_ns / NS_PER_MS, UINT32_MAX),
                          .index = mark.next.index,
                          .source_head = mark.timestamp,
                          .span = span,
                          .epoch = mark.next.epoch};
}

struct weft_event_mark event_mark_decode(const struct reply *reply)
{
    return (struct weft_event_mark){
        {reply->epoch, reply->index}, reply->source_head, reply->rewinds * NS_PER_MS};
}
