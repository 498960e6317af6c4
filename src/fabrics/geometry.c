/* Positions in grains and sample buffers, and the comparison of formats. */
#include "fabrics/geometry.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "link/wire.h"

uint32_t ring_span(const struct weft_ring_shape *shape)
{
    return is_audio(shape) ? shape->buffer_length / 2 : shape->grain_count;
}

uint64_t ring_duration_ns(const struct weft_ring_shape *shape)
{
    const double seconds =
        ring_span(shape) * (double)shape->rate.denominator / (double)shape->rate.numerator;

    return (uint64_t)(MIN(seconds, 86400.0) * (double)NS_PER_S);
}

size_t slices_size(const struct weft_ring_shape *shape, uint16_t start, uint16_t end)
{
    size_t slice = 0;

    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        slice += shape->slice_sizes[plane];
    return slice * (size_t)(end - start);
}

struct span slices_piece(const struct weft_ring_shape *shape, uint16_t start, uint16_t end,
                         size_t done)
{
    size_t plane_offset = 0;

    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++) {
        const size_t slice = shape->slice_sizes[plane], size = slice * (size_t)(end - start);
        if (done < size)
            return (struct span){plane_offset + slice * start + done, size - done};
        done -= size;
        plane_offset += slice * shape->total_slices;
    }
    return (struct span){0, 0};
}

void samples_gather(const struct weft_ring *ring, uint64_t end, uint32_t count, uint8_t *block)
{
    const struct weft_ring_shape *shape = weft_ring_shape(ring);
    const size_t stride = (size_t)shape->buffer_length * shape->sample_size;
    const size_t offset = (end - count) % shape->buffer_length * shape->sample_size;
    const size_t size = (size_t)count * shape->sample_size, first = MIN(size, stride - offset);
    const uint8_t *channel = weft_ring_channels(ring);

    for (uint32_t i = 0; i < shape->channel_count; i++, channel += stride, block += size) {
        memcpy(block, channel + offset, first);
        if (first < size)
            memcpy(block + first, channel, size - first);
    }
}

void samples_scatter(const mxlMutableWrappedMultiBufferSlice *window, const uint8_t *block)
{
    for (size_t channel = 0; channel < window->count; channel++) {
        for (size_t i = 0; i < 2 && window->base.fragments[i].size > 0; i++) {
            const mxlMutableBufferSlice *fragment = &window->base.fragments[i];
            uint8_t *samples = (uint8_t *)fragment->pointer + channel * window->stride;
            if (block) {
                memcpy(samples, block, fragment->size);
                block += fragment->size;
            } else {
                memset(samples, 0, fragment->size);
            }
        }
    }
}

void format_encode(const struct weft_ring_shape *shape, uint8_t wire[FORMAT_WIRE_SIZE])
{
    struct wire_out out = {.data = wire, .size = FORMAT_WIRE_SIZE};

    wire_put_u32(&out, shape->format);
    wire_put_u64(&out, (uint64_t)shape->rate.numerator);
    wire_put_u64(&out, (uint64_t)shape->rate.denominator);
    wire_put_u32(&out, shape->grain_size);
    wire_put_u16(&out, shape->total_slices);
    wire_put_u16(&out, shape->field_order);
    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        wire_put_u32(&out, shape->slice_sizes[plane]);
    wire_put_u32(&out, shape->frame_width);
    wire_put_u32(&out, shape->channel_count);
    wire_put_u32(&out, shape->sample_size);
}

static void format_decode(struct wire_in *in, struct weft_ring_shape *shape)
{
    shape->format = (mxlDataFormat)wire_get_u32(in);
    shape->rate.numerator = (int64_t)wire_get_u64(in);
    shape->rate.denominator = (int64_t)wire_get_u64(in);
    shape->grain_size = wire_get_u32(in);
    shape->total_slices = wire_get_u16(in);
    shape->field_order = (uint8_t)wire_get_u16(in);
    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        shape->slice_sizes[plane] = wire_get_u32(in);
    shape->frame_width = wire_get_u32(in);
    shape->channel_count = wire_get_u32(in);
    shape->sample_size = wire_get_u32(in);
}

bool format_matches(const struct weft_ring_shape *target, const uint8_t *wire, size_t size)
{
    struct wire_in in = {.data = wire, .left = size};
    struct weft_ring_shape other = {0};
    char ours[FORMAT_TEXT_MAX], theirs[FORMAT_TEXT_MAX];

    format_decode(&in, &other);
    /* A width of 0 is one that could not be read. */
    const bool known = target->frame_width && other.frame_width;
    if (!in.overrun && other.format == target->format && other.rate.denominator > 0 &&
        (__int128)other.rate.numerator * target->rate.denominator ==
            (__int128)target->rate.numerator * other.rate.denominator &&
        other.grain_size == target->grain_size && other.total_slices == target->total_slices &&
        memcmp(other.slice_sizes, target->slice_sizes, sizeof other.slice_sizes) == 0 &&
        (!known ||
         (other.frame_width == target->frame_width && other.field_order == target->field_order)) &&
        other.channel_count == target->channel_count && other.sample_size == target->sample_size)
        return true;
    return FAIL(false, "the initiator sends %s, and the target's flow is %s",
                format_text(&other, theirs), format_text(target, ours));
}

char *format_text(const struct weft_ring_shape *shape, char text[FORMAT_TEXT_MAX])
{
    static const char *const scans[] = {"p", "i (top field first)", "i (bottom field first)"};
    char what[96];

    if (shape->format == MXL_DATA_FORMAT_VIDEO)
        snprintf(what, sizeof what, "%s video, %ux%u%s", shape->slice_sizes[1] ? "v210a" : "v210",
                 shape->frame_width, shape->total_slices * (shape->field_order ? 2u : 1u),
                 scans[shape->field_order % COUNT_OF(scans)]);
    else if (shape->format == MXL_DATA_FORMAT_AUDIO)
        snprintf(what, sizeof what, "audio, %u channels of %u bits", shape->channel_count,
                 shape->sample_size * 8);
    else
        snprintf(what, sizeof what, "data in grains of %u bytes", shape->grain_size);
    snprintf(text, FORMAT_TEXT_MAX, "%s at %" PRId64 "/%" PRId64, what, shape->rate.numerator,
             shape->rate.denominator);
    return text;
}
