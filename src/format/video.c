/* Video flows: v210, or v210a, which adds a key plane. A slice is one line of the picture. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "format/definition.h"

/* Indexed by enum field_order. */
static const char *const interlace_modes[] = {"progressive", "interlaced_tff", "interlaced_bff"};
static const char *const scans[] = {"p", "i (top field first)", "i (bottom field first)"};

static bool read_field_order(const json_t *root, enum field_order *order)
{
    if (!json_object_get(root, "interlace_mode"))
        return true;

    const char *mode = definition_text(root, "interlace_mode");
    if (!mode)
        return false;
    for (*order = 0; *order < COUNT_OF(interlace_modes); ++*order)
        if (strcmp(mode, interlace_modes[*order]) == 0)
            return true;
    return FAIL(false, "\"interlace_mode\" is \"%.80s\", not %s, %s or %s", mode,
                interlace_modes[0], interlace_modes[1], interlace_modes[2]);
}

/* Interlaced video has a grain for each field: half the lines, at twice the rate. */
static bool split_into_fields(struct flow_format *format)
{
    const mxlRational rate = format->rate;

    if (!(rate.numerator == 25 && rate.denominator == 1) &&
        !(rate.numerator == 30000 && rate.denominator == 1001))
        return FAIL(false, "\"grain_rate\" of interlaced video counts frames, and must be 25/1 or "
                           "30000/1001");
    if (format->total_slices % 2 != 0)
        return FAIL(false, "\"frame_height\" of interlaced video must be even");
    format->rate.numerator *= 2;
    format->total_slices /= 2;
    return true;
}

static bool parse(const json_t *root, struct flow_format *format)
{
    const char *type = definition_text(root, "media_type");
    uint64_t width, height;

    if (!type)
        return false;
    const bool has_key = strcmp(type, "video/v210a") == 0;
    if (!has_key && strcmp(type, "video/v210") != 0)
        return FAIL(false, "\"media_type\" is \"%.80s\"; video must be video/v210 or video/v210a",
                    type);
    if (!definition_rate(root, "grain_rate", &format->rate) ||
        !definition_number(root, "frame_width", 2, DEFINITION_MAX_SIDE, &width) ||
        !definition_number(root, "frame_height", 1, DEFINITION_MAX_SIDE, &height) ||
        !read_field_order(root, &format->field_order))
        return false;

    format->frame_width = (uint32_t)width;
    format->total_slices = (uint16_t)height;
    if (format->field_order != FIELDS_PROGRESSIVE && !split_into_fields(format))
        return false;

    format->slice_sizes[0] = format_v210_line_size(format->frame_width);
    format->slice_sizes[1] = has_key ? format_key_line_size(format->frame_width) : 0;
    format->grain_size = (format->slice_sizes[0] + format->slice_sizes[1]) * format->total_slices;
    return true;
}

static void describe(const struct flow_format *format, enum format_wording wording,
                     char text[FORMAT_TEXT_SIZE])
{
    const char *type = format->slice_sizes[1] != 0 ? "v210a" : "v210";
    const uint32_t width = format->frame_width, height = format_frame_height(format);
    const size_t order = format->field_order % COUNT_OF(scans); /* a peer may send any value */
    const double rate = format_unit_rate(format);

    switch (wording) {
    case FORMAT_BRIEF:
        snprintf(text, FORMAT_TEXT_SIZE, "%ux%u%c%.*g %s", width, height, scans[order][0],
                 rate < 100 ? 4 : 6, rate, type);
        break;
    case FORMAT_FULL:
        snprintf(text, FORMAT_TEXT_SIZE, "%s video, %ux%u%s", type, width, height, scans[order]);
        break;
    case FORMAT_DEFINED:
        snprintf(text, FORMAT_TEXT_SIZE, "%ux%u %s %s", width, height, interlace_modes[order],
                 type);
        break;
    }
}

const struct flow_kind kind_video = {
    .id = MXL_DATA_FORMAT_VIDEO,
    .storage = STORAGE_DISCRETE,
    .name = "video",
    .urn = "urn:x-nmos:format:video",
    .role = "Video",
    .unit = "frame",
    .parse = parse,
    .describe = describe,
};
