/* Describes flows, and copies between their rings and the layout of files. */
#include "media/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uuid/uuid.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "v210 and f32le are copied as they lie");

static json_t *stored_definition(mxlInstance domain, const char *id)
{
    size_t size = 0;

    if (mxlGetFlowDef(domain, id, NULL, &size) != MXL_ERR_INVALID_ARG || size == 0)
        return NULL;
    char *text = malloc(size);
    if (!text)
        return FAIL(NULL, "no memory for the definition of flow %s", id);
    json_t *definition = NULL;
    if (mxlGetFlowDef(domain, id, text, &size) == MXL_STATUS_OK)
        definition = json_parse_string(text, "flow_def.json");
    free(text);
    return definition;
}

static const char *string_of(const json_t *definition, const char *key)
{
    const char *text = json_string_value(json_object_get(definition, key));
    return text ? text : "";
}

/* 0 for a dimension that is missing or absurd. */
static uint32_t dimension_of(const json_t *definition, const char *key)
{
    const double value = json_number_value(json_object_get(definition, key));
    return value >= 1 && value <= UINT16_MAX ? (uint32_t)value : 0;
}

static bool read_picture(struct format *format, const json_t *definition)
{
    const char *mode = string_of(definition, "interlace_mode");

    format->bottom_first = strcmp(mode, "interlaced_bff") == 0;
    format->fields = format->bottom_first || strcmp(mode, "interlaced_tff") == 0 ? 2 : 1;
    format->width = dimension_of(definition, "frame_width");
    format->slices = dimension_of(definition, "frame_height") / format->fields;
    if (format->slices == 0 || format->slice_size[0] != (format->width + 47) / 48 * 128)
        return FAIL(false, "the frame size in the definition of flow %s is not that of its grains",
                    format->id);
    return true;
}

bool format_of_flow(struct format *format, mxlInstance domain, const mxlFlowConfigInfo *config)
{
    *format = (struct format){
        .kind = (mxlDataFormat)config->common.format,
        .rate = config->common.grainRate,
        .batch = MAX(config->common.maxCommitBatchSizeHint, 1),
        .fields = 1,
    };
    uuid_unparse_lower(config->common.id, format->id);
    json_t *definition = stored_definition(domain, format->id);
    if (!definition)
        return FAIL_IN(false, "flow %s", format->id);
    text_printable(format->label, sizeof format->label, string_of(definition, "label"));
    text_printable(format->media_type, sizeof format->media_type,
                   string_of(definition, "media_type"));

    if (format_is_audio(format)) {
        format->channels = config->continuous.channelCount;
    } else {
        memcpy(format->slice_size, config->discrete.sliceSizes, sizeof format->slice_size);
        format->slices = MXL_DATA_FORMAT_GRAIN_SIZE / MAX(format->slice_size[0], 1);
    }
    const bool usable = format->kind != MXL_DATA_FORMAT_VIDEO || read_picture(format, definition);
    json_decref(definition);
    return usable;
}

static size_t plane_size(const struct format *format, unsigned plane)
{
    return (size_t)format->slices * format->slice_size[plane];
}

static unsigned planes_in_file(const struct format *format)
{
    return format->slice_size[1] == 0 || format->file_lacks_key ? 1 : 2;
}

size_t format_unit_size(const struct format *format)
{
    if (format_is_audio(format))
        return format->channels * sizeof(float);
    const size_t key_size = planes_in_file(format) == 2 ? plane_size(format, 1) : 0;
    return format->fields * (plane_size(format, 0) + key_size);
}

bool format_check_grain(const struct format *format, uint32_t grain_size, uint16_t total_slices)
{
    const size_t expected = plane_size(format, 0) + plane_size(format, 1);

    if (grain_size == expected && total_slices == format->slices)
        return true;
    return FAIL(false, "flow %s has grains of %u bytes, but its definition makes them %zu",
                format->id, grain_size, expected);
}

const char *format_unit_name(const struct format *format)
{
    if (format->kind == MXL_DATA_FORMAT_VIDEO)
        return "frame";
    return format_is_audio(format) ? "sample" : "grain";
}

const char *format_index_name(const struct format *format)
{
    return format->fields == 2 ? "field" : format_unit_name(format);
}

char *format_describe(const struct format *format, char out[FORMAT_TEXT_SIZE])
{
    const double rate =
        (double)format->rate.numerator / (double)format->rate.denominator / format->fields;

    if (format_is_audio(format))
        snprintf(out, FORMAT_TEXT_SIZE, "%.0f Hz, %u channel%s", rate, format->channels,
                 format->channels == 1 ? "" : "s");
    else if (format->kind == MXL_DATA_FORMAT_VIDEO)
        snprintf(out, FORMAT_TEXT_SIZE, "%ux%u%c%.*g %s", format->width,
                 format->slices * format->fields, format->fields == 2 ? 'i' : 'p',
                 rate < 100 ? 4 : 6, rate, format->slice_size[1] ? "v210a" : "v210");
    else
        snprintf(out, FORMAT_TEXT_SIZE, "data, %.*g grains/s", rate < 100 ? 4 : 6, rate);
    return out;
}

/* Where a field's first line of a plane lies in a unit. Its other lines are `fields` apart. */
static size_t offset_in_unit(const struct format *format, unsigned plane, uint32_t field)
{
    return plane * plane_size(format, 0) * format->fields +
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

void format_unit_to_grain(const struct format *format, const uint8_t *unit, uint32_t field,
                          uint8_t *grain)
{
    const uint32_t opaque = v210_word(V210_WHITE, V210_WHITE, V210_WHITE);

    for (unsigned plane = 0; plane < planes_in_file(format); plane++) {
        const size_t line = format->slice_size[plane];
        copy_lines(grain + plane * plane_size(format, 0), line,
                   unit + offset_in_unit(format, plane, field), line * format->fields,
                   format->slices);
    }
    if (format->file_lacks_key)
        fill_words(grain + plane_size(format, 0), plane_size(format, 1), opaque, opaque);
}

void format_grain_to_unit(const struct format *format, const uint8_t *grain, uint32_t field,
                          uint8_t *unit)
{
    for (unsigned plane = 0; plane < planes_in_file(format); plane++) {
        const size_t line = format->slice_size[plane];
        copy_lines(unit + offset_in_unit(format, plane, field), line * format->fields,
                   grain + plane * plane_size(format, 0), line, format->slices);
    }
}

void format_samples_to_window(const float *samples, const mxlMutableWrappedMultiBufferSlice *window)
{
    for (size_t part = 0; part < 2; part++) {
        const mxlMutableBufferSlice fragment = window->base.fragments[part];
        const size_t length = fragment.size / sizeof(float);
        for (size_t channel = 0; length > 0 && channel < window->count; channel++) {
            float *ring = (float *)((uint8_t *)fragment.pointer + channel * window->stride);
            for (size_t i = 0; i < length; i++)
                ring[i] = samples[i * window->count + channel];
        }
        samples += length * window->count;
    }
}

void format_window_to_samples(const mxlWrappedMultiBufferSlice *window, float *samples)
{
    for (size_t part = 0; part < 2; part++) {
        const mxlBufferSlice fragment = window->base.fragments[part];
        const size_t length = fragment.size / sizeof(float);
        for (size_t channel = 0; length > 0 && channel < window->count; channel++) {
            const float *ring =
                (const float *)((const uint8_t *)fragment.pointer + channel * window->stride);
            for (size_t i = 0; i < length; i++)
                samples[i * window->count + channel] = ring[i];
        }
        samples += length * window->count;
    }
}

void format_blank_unit(const struct format *format, uint8_t *unit)
{
    const size_t size = format_unit_size(format);
    const size_t fill_size = format->fields * plane_size(format, 0);
    const uint32_t clear = v210_word(V210_BLACK, V210_BLACK, V210_BLACK);

    if (format->kind != MXL_DATA_FORMAT_VIDEO) {
        memset(unit, 0, size);
        return;
    }
    fill_words(unit, fill_size, v210_word(V210_NO_COLOUR, V210_BLACK, V210_NO_COLOUR),
               v210_word(V210_BLACK, V210_NO_COLOUR, V210_BLACK));
    fill_words(unit + fill_size, size - fill_size, clear, clear);
}
