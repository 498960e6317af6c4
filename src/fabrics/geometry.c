/* Locates slices and samples in a ring, and packs a flow's format for the handshake. */
#include "fabrics/geometry.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "link/wire.h"

const char *storage_units(enum flow_storage storage)
{
    static const char *const units[STORAGE_COUNT] = {"grains", "samples", "events"};

    return units[storage];
}

uint64_t ring_duration_ns(const struct weft_ring_shape *shape)
{
    return (uint64_t)MIN(shape->span * index_period_ns(shape), 86400.0 * NS_PER_S);
}

size_t slices_size(const struct weft_ring_shape *shape, uint16_t start, uint16_t end)
{
    size_t slice = 0;

    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        slice += shape->format.slice_sizes[plane];
    return slice * (size_t)(end - start);
}

struct span slices_piece(const struct weft_ring_shape *shape, uint16_t start, uint16_t end,
                         size_t done)
{
    size_t plane_offset = 0;

    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++) {
        const size_t slice = shape->format.slice_sizes[plane], size = slice * (size_t)(end - start);
        if (done < size)
            return (struct span){plane_offset + slice * start + done, size - done};
        done -= size;
        plane_offset += slice * shape->format.total_slices;
    }
    return (struct span){0, 0};
}

void samples_gather(const struct weft_ring *ring, uint64_t end, uint32_t count, uint8_t *block)
{
    const struct weft_ring_shape *shape = weft_ring_shape(ring);
    const size_t stride = (size_t)shape->buffer_length * shape->format.sample_size;
    const size_t offset = (end - count) % shape->buffer_length * shape->format.sample_size;
    const size_t size = (size_t)count * shape->format.sample_size,
                 first = MIN(size, stride - offset);
    const uint8_t *channel = weft_ring_channels(ring);

    for (uint32_t i = 0; i < shape->format.channel_count; i++, channel += stride, block += size) {
        memcpy(block, channel + offset, first);
        if (first < size)
            memcpy(block + first, channel, size - first);
    }
}

bool is_behind_ring(const struct weft_ring_shape *shape, uint32_t span, uint64_t front,
                    uint64_t first)
{
    /* A front of grains is the newest grain, and one of samples lies just past the newest sample.
     */
    return first + span < front + (shape->storage == STORAGE_DISCRETE);
}

void format_encode(const struct weft_ring_shape *shape, uint8_t wire[FORMAT_WIRE_SIZE])
{
    struct wire_out out = {.data = wire, .size = FORMAT_WIRE_SIZE};

    wire_put_u32(&out, shape->format.kind);
    wire_put_u64(&out, (uint64_t)shape->format.rate.numerator);
    wire_put_u64(&out, (uint64_t)shape->format.rate.denominator);
    wire_put_u32(&out, shape->format.grain_size);
    wire_put_u16(&out, shape->format.total_slices);
    wire_put_u16(&out, (uint16_t)shape->format.field_order);
    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        wire_put_u32(&out, shape->format.slice_sizes[plane]);
    wire_put_u32(&out, shape->format.frame_width);
    wire_put_u32(&out, shape->format.channel_count);
    wire_put_u32(&out, shape->format.sample_size);
}

static void format_decode(struct wire_in *in, struct weft_ring_shape *shape)
{
    shape->format.kind = (mxlDataFormat)wire_get_u32(in);
    shape->format.rate.numerator = (int64_t)wire_get_u64(in);
    shape->format.rate.denominator = (int64_t)wire_get_u64(in);
    shape->format.grain_size = wire_get_u32(in);
    shape->format.total_slices = wire_get_u16(in);
    shape->format.field_order = (enum field_order)(uint8_t)wire_get_u16(in);
    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        shape->format.slice_sizes[plane] = wire_get_u32(in);
    shape->format.frame_width = wire_get_u32(in);
    shape->format.channel_count = wire_get_u32(in);
    shape->format.sample_size = wire_get_u32(in);
}

bool format_matches(const struct weft_ring_shape *target, const uint8_t *wire, size_t size)
{
    struct wire_in in = {.data = wire, .left = size};
    struct weft_ring_shape other = {0};
    char ours[FORMAT_TEXT_SIZE], theirs[FORMAT_TEXT_SIZE];

    format_decode(&in, &other);
    if (!in.overrun && format_equal(&other.format, &target->format))
        return true;
    return FAIL(false, "the initiator sends %s, and the target's flow is %s",
                format_describe(&other.format, FORMAT_FULL, theirs),
                format_describe(&target->format, FORMAT_FULL, ours));
}
