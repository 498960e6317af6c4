/* Audio flows: channels of floating-point samples. */
#include <stdio.h>

#include "base/error.h"
#include "format/definition.h"

/* As in the SDK, "media_type" may be anything: the samples are always floating point. */
static bool parse(const json_t *root, struct flow_format *format)
{
    uint64_t bits, channels = 1;

    if (!definition_number(root, "bit_depth", 1, UINT16_MAX, &bits))
        return false;
    if (bits != 32 && bits != 64)
        return FAIL(false, "\"bit_depth\" must be 32 or 64: audio is floating point");
    if (json_object_get(root, "channel_count") &&
        !definition_number(root, "channel_count", 1, DEFINITION_MAX_CHANNELS, &channels))
        return false;
    format->sample_size = (uint32_t)bits / 8;
    format->channel_count = (uint32_t)channels;
    return definition_rate(root, "sample_rate", &format->rate);
}

static void describe(const struct flow_format *format, enum format_wording wording,
                     char text[FORMAT_TEXT_SIZE])
{
    const uint32_t channels = format->channel_count;

    if (wording == FORMAT_BRIEF)
        snprintf(text, FORMAT_TEXT_SIZE, "%.0f Hz, %u channel%s%s", format_unit_rate(format),
                 channels, channels == 1 ? "" : "s",
                 format->sample_size == sizeof(double) ? ", 64-bit" : "");
    else
        snprintf(text, FORMAT_TEXT_SIZE, "audio, %u channels of %u bits", channels,
                 format->sample_size * 8);
}

const struct flow_kind kind_audio = {
    .id = MXL_DATA_FORMAT_AUDIO,
    .storage = STORAGE_CONTINUOUS,
    .name = "audio",
    .urn = "urn:x-nmos:format:audio",
    .role = "Audio",
    .unit = "sample",
    .parse = parse,
    .describe = describe,
};
