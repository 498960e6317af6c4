/* Weaves and separates video fields, and interleaves and separates audio channels. */
#include "client/layout.h"

#include <string.h>

#include "base/util.h"
#include "client/kind.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "v210 and f32le are copied as they lie");

static unsigned planes_in_file(const struct flow_info *info)
{
    return info->format.slice_sizes[1] == 0 || info->file_lacks_key ? 1 : 2;
}

/* The offset in a unit of a field's first line. In interlaced video, it has every second line. */
static size_t offset_in_unit(const struct flow_info *info, unsigned plane, uint32_t field)
{
    return plane * flow_plane_size(info, 0) * format_fields(&info->format) +
           (size_t)(field ^ (info->format.field_order == FIELDS_BOTTOM_FIRST)) *
               info->format.slice_sizes[plane];
}

static void copy_lines(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride,
                       size_t lines)
{
    if (to_stride == from_stride) {
        memcpy(to, from, lines * to_stride);
        return;
    }
    for (size_t line = 0; line < lines; line++)
        memcpy(to + line * to_stride, from + line * from_stride, MIN(to_stride, from_stride));
}

void v210_fill(uint8_t *out, size_t size, uint32_t even, uint32_t odd)
{
    for (size_t i = 0; i < size / sizeof even; i++)
        memcpy(out + i * sizeof even, i % 2 ? &odd : &even, sizeof even);
}

void layout_unit_to_grain(const struct flow_info *info, const uint8_t *unit, uint32_t field,
                          uint8_t *grain)
{
    const uint32_t opaque = v210_word(V210_WHITE, V210_WHITE, V210_WHITE);

    for (unsigned plane = 0; plane < planes_in_file(info); plane++) {
        const size_t line = info->format.slice_sizes[plane];
        copy_lines(grain + plane * flow_plane_size(info, 0), line,
                   unit + offset_in_unit(info, plane, field), line * format_fields(&info->format),
                   info->format.total_slices);
    }
    if (info->file_lacks_key)
        v210_fill(grain + flow_plane_size(info, 0), flow_plane_size(info, 1), opaque, opaque);
}

void layout_grain_to_unit(const struct flow_info *info, const uint8_t *grain, uint32_t field,
                          uint8_t *unit)
{
    for (unsigned plane = 0; plane < planes_in_file(info); plane++) {
        const size_t line = info->format.slice_sizes[plane];
        copy_lines(unit + offset_in_unit(info, plane, field), line * format_fields(&info->format),
                   grain + plane * flow_plane_size(info, 0), line, info->format.total_slices);
    }
}

/* Each sample size has its own loop, so that the compiler turns memcpy() into a single move. */
static void copy_samples(const struct flow_info *info, uint8_t *to, size_t to_step,
                         const uint8_t *from, size_t from_step, size_t count)
{
    if (info->format.sample_size == sizeof(double))
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, sizeof(double));
    else
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, sizeof(float));
}

void layout_units_to_window(const struct flow_info *info, const void *units,
                            const mxlMutableWrappedMultiBufferSlice *window)
{
    const size_t size = info->format.sample_size, unit_size = flow_unit_size(info);
    const uint8_t *from = units;

    for (size_t part = 0; part < 2; part++) {
        const mxlMutableBufferSlice fragment = window->base.fragments[part];
        const size_t count = fragment.size / size;
        for (size_t channel = 0; count > 0 && channel < window->count; channel++)
            copy_samples(info, (uint8_t *)fragment.pointer + channel * window->stride, size,
                         from + channel * size, unit_size, count);
        from += count * unit_size;
    }
}

void layout_window_to_units(const struct flow_info *info, const mxlWrappedMultiBufferSlice *window,
                            void *units)
{
    const size_t size = info->format.sample_size, unit_size = flow_unit_size(info);
    uint8_t *to = units;

    for (size_t part = 0; part < 2; part++) {
        const mxlBufferSlice fragment = window->base.fragments[part];
        const size_t count = fragment.size / size;
        for (size_t channel = 0; count > 0 && channel < window->count; channel++)
            copy_samples(info, to + channel * size, unit_size,
                         (const uint8_t *)fragment.pointer + channel * window->stride, size, count);
        to += count * unit_size;
    }
}

void layout_blank_unit(const struct flow_info *info, uint8_t *unit)
{
    const struct client_kind *kind = client_kind(info->format.kind);

    if (kind->blank)
        kind->blank(info, unit);
    else
        memset(unit, 0, flow_unit_size(info));
}
