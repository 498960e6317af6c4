/* Data flows: SMPTE ST 291 ancillary data, in grains of 4,096 bytes. A slice is one byte. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "format/definition.h"

static bool parse(const json_t *root, struct flow_format *format)
{
    const char *type = definition_text(root, "media_type");

    if (!type)
        return false;
    if (strcmp(type, "video/smpte291") != 0)
        return FAIL(false, "\"media_type\" is \"%.80s\"; data must be video/smpte291", type);
    format->slice_sizes[0] = 1;
    format->total_slices = MXL_DATA_FORMAT_GRAIN_SIZE;
    format->grain_size = MXL_DATA_FORMAT_GRAIN_SIZE;
    return definition_rate(root, "grain_rate", &format->rate);
}

static void describe(const struct flow_format *format, enum format_wording wording,
                     char text[FORMAT_TEXT_SIZE])
{
    const double rate = format_unit_rate(format);

    if (wording == FORMAT_BRIEF)
        snprintf(text, FORMAT_TEXT_SIZE, "data, %.*g grains/s", rate < 100 ? 4 : 6, rate);
    else
        snprintf(text, FORMAT_TEXT_SIZE, "data in grains of %u bytes", format->grain_size);
}

const struct flow_kind kind_data = {
    .id = MXL_DATA_FORMAT_DATA,
    .storage = STORAGE_DISCRETE,
    .name = "data",
    .urn = "urn:x-nmos:format:data",
    .role = "Data",
    .unit = "grain",
    .parse = parse,
    .describe = describe,
};
