/* Reads a flow's format from its configuration and its definition, and words it. */
#include "client/format.h"

#include <mxl/time.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/members.h"
#include "client/definition.h"

/* 0 for a dimension that is missing or absurd. */
static uint32_t dimension_of(const json_t *definition, const char *key)
{
    const double value = json_number_value(json_object_get(definition, key));
    return value >= 1 && value <= UINT16_MAX ? (uint32_t)value : 0;
}

static bool read_picture(struct format *format, const json_t *definition)
{
    const char *mode = text_of(definition, "interlace_mode");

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
    json_t *definition = definition_stored(domain, format->id);
    if (!definition)
        return FAIL_IN(false, "flow %s", format->id);
    text_printable(format->label, sizeof format->label, text_of(definition, "label"));
    text_printable(format->media_type, sizeof format->media_type,
                   text_of(definition, "media_type"));

    if (format_is_audio(format)) {
        format->channels = config->continuous.channelCount;
        format->has_doubles = json_number_value(json_object_get(definition, "bit_depth")) == 64;
        /* A hint may be anything, but no commit is longer than half the ring. */
        format->batch = MIN(format->batch, MAX(config->continuous.bufferLength / 2, 1));
    } else {
        memcpy(format->slice_size, config->discrete.sliceSizes, sizeof format->slice_size);
        format->slices = MXL_DATA_FORMAT_GRAIN_SIZE / MAX(format->slice_size[0], 1);
    }
    const bool usable = format->kind != MXL_DATA_FORMAT_VIDEO || read_picture(format, definition);
    json_decref(definition);
    return usable;
}

size_t format_unit_size(const struct format *format)
{
    if (format_is_audio(format))
        return format->channels * format_sample_size(format);
    const size_t key_size = format->file_lacks_key ? 0 : format_plane_size(format, 1);
    return format->fields * (format_plane_size(format, 0) + key_size);
}

double format_index_rate(const struct format *format)
{
    return (double)format->rate.numerator / (double)format->rate.denominator;
}

double format_byte_rate(const struct format *format)
{
    return (double)format_unit_size(format) / format->fields * format_index_rate(format);
}

uint64_t format_two_commits_ns(const struct format *format)
{
    const uint64_t commit = format_is_audio(format) ? format->batch : 1;

    return mxlIndexToTimestamp(&format->rate, 2 * commit);
}

bool format_check_grain(const struct format *format, uint32_t grain_size, uint16_t total_slices)
{
    const size_t expected = format_plane_size(format, 0) + format_plane_size(format, 1);

    if (grain_size == expected && total_slices == format->slices)
        return true;
    return FAIL(false, "flow %s has grains of %u bytes, but its definition makes them %zu",
                format->id, grain_size, expected);
}

const char *format_kind_name(const struct format *format)
{
    if (format->kind == MXL_DATA_FORMAT_VIDEO)
        return "video";
    return format_is_audio(format) ? "audio" : "data";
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
    const double rate = format_index_rate(format) / format->fields;

    if (format_is_audio(format))
        snprintf(out, FORMAT_TEXT_SIZE, "%.0f Hz, %u channel%s%s", rate, format->channels,
                 format->channels == 1 ? "" : "s", format->has_doubles ? ", 64-bit" : "");
    else if (format->kind == MXL_DATA_FORMAT_VIDEO)
        snprintf(out, FORMAT_TEXT_SIZE, "%ux%u%c%.*g %s", format->width,
                 format->slices * format->fields, format->fields == 2 ? 'i' : 'p',
                 rate < 100 ? 4 : 6, rate, format->slice_size[1] ? "v210a" : "v210");
    else
        snprintf(out, FORMAT_TEXT_SIZE, "data, %.*g grains/s", rate < 100 ? 4 : 6, rate);
    return out;
}
