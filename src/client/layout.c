/* Weaves fields, interleaves channels, and makes blanks. */
#include "client/layout.h"

#include <string.h>

#include "base/util.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "v210 and f32le are copied as they lie");

static unsigned planes_in_file(const struct format *format)
{
    return format->slice_size[1] == 0 || format->file_lacks_key ? 1 : 2;
}

/* Where a field's first line of a plane lies in a unit. Its other lines are `fields` apart. */
static size_t offset_in_unit(const struct format *format, unsigned plane, uint32_t field)
{
    return plane * format_plane_size(format, 0) * format->fields +
           (size_t)(field ^ format->bottom_first) * format->slice_size[plane];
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

/* Fills `size` bytes with two words by turns. */
static void fill_words(uint8_t *out, size_t size, uint32_t even, uint32_t odd)
{
    for (size_t i = 0; i < size / sizeof even; i++)
        memcpy(out + i * sizeof even, i % 2 ? &odd : &even, sizeof even);
}

void layout_unit_to_grain(const struct format *format, const uint8_t *unit, uint32_t field,
                          uint8_t *grain)
{
    const uint32_t opaque = v210_word(V210_WHITE, V210_WHITE, V210_WHITE);

    for (unsigned plane = 0; plane < planes_in_file(format); plane++) {
        const size_t line = format->slice_size[plane];
        copy_lines(grain + plane * format_plane_size(format, 0), line,
                   unit + offset_in_unit(format, plane, field), line * format->fields,
                   format->slices);
    }
    if (format->file_lacks_key)
        fill_words(grain + format_plane_size(format, 0), format_plane_size(format, 1), opaque,
                   opaque);
}

void layout_grain_to_unit(const struct format *format, const uint8_t *grain, uint32_t field,
                          uint8_t *unit)
{
    for (unsigned plane = 0; plane < planes_in_file(format); plane++) {
        const size_t line = format->slice_size[plane];
        copy_lines(unit + offset_in_unit(format, plane, field), line * format->fields,
                   grain + plane * format_plane_size(format, 0), line, format->slices);
    }
}

/* Each size has a loop of its own, in which the copy is one move. */
static void copy_samples(const struct format *format, uint8_t *to, size_t to_step,
                         const uint8_t *from, size_t from_step, size_t count)
{
    if (format->has_doubles)
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, sizeof(double));
    else
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, sizeof(float));
}

void layout_units_to_window(const struct format *format, const void *units,
                            const mxlMutableWrappedMultiBufferSlice *window)
{
    const size_t size = format_sample_size(format), unit_size = format_unit_size(format);
    const uint8_t *from = units;

    for (size_t part = 0; part < 2; part++) {
        const mxlMutableBufferSlice fragment = window->base.fragments[part];
        const size_t count = fragment.size / size;
        for (size_t channel = 0; count > 0 && channel < window->count; channel++)
            copy_samples(format, (uint8_t *)fragment.pointer + channel * window->stride, size,
                         from + channel * size, unit_size, count);
        from += count * unit_size;
    }
}

void layout_window_to_units(const struct format *format, const mxlWrappedMultiBufferSlice *window,
                            void *units)
{
    const size_t size = format_sample_size(format), unit_size = format_unit_size(format);
    uint8_t *to = units;

    for (size_t part = 0; part < 2; part++) {
        const mxlBufferSlice fragment = window->base.fragments[part];
        const size_t count = fragment.size / size;
        for (size_t channel = 0; count > 0 && channel < window->count; channel++)
            copy_samples(format, to + channel * size, unit_size,
                         (const uint8_t *)fragment.pointer + channel * window->stride, size, count);
        to += count * unit_size;
    }
}

void layout_blank_unit(const struct format *format, uint8_t *unit)
{
    const size_t size = format_unit_size(format);
    const size_t fill_size = format->fields * format_plane_size(format, 0);
    const uint32_t clear = v210_word(V210_BLACK, V210_BLACK, V210_BLACK);

    if (format->kind != MXL_DATA_FORMAT_VIDEO) {
        memset(unit, 0, size);
        return;
    }
    fill_words(unit, fill_size, v210_word(V210_NO_COLOUR, V210_BLACK, V210_NO_COLOUR),
               v210_word(V210_BLACK, V210_NO_COLOUR, V210_BLACK));
    fill_words(unit + fill_size, size - fill_size, clear, clear);
}
