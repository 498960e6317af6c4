/* Event flows: a queue of timed messages, in entries of up to 4,096 bytes. The rate only sizes it.
 */
#include <stdio.h>

#include "format/definition.h"

static bool parse(const json_t *root, struct flow_format *format)
{
    format->grain_size = MXL_DATA_FORMAT_GRAIN_SIZE;
    return definition_rate(root, "grain_rate", &format->rate);
}

static void describe(const struct flow_format *format, enum format_wording wording,
                     char text[FORMAT_TEXT_SIZE])
{
    if (wording == FORMAT_BRIEF)
        snprintf(text, FORMAT_TEXT_SIZE, "events, up to %g/s", format_unit_rate(format));
    else
        snprintf(text, FORMAT_TEXT_SIZE, "events in entries of %u bytes", format->grain_size);
}

const struct flow_kind kind_event = {
    .id = MXL_DATA_FORMAT_EVENT,
    .storage = STORAGE_EVENTS,
    .name = "event",
    .urn = "urn:x-nmos:format:event",
    .other_urn = "urn:x-nmos:format:data.event",
    .role = "Events",
    .unit = "event",
    .parse = parse,
    .describe = describe,
};
