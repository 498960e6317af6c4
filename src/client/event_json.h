/* An event as a JSON object, which `weft dump` prints and `weft play` reads. */
#pragma once

#include <jansson.h>
#include <mxl/flow.h>

enum {
    EVENT_TYPE_SIZE = sizeof((mxlEventInfo){0}.dataItemType) + 1,
};

/* The data item type, made safe to print. */
char *event_type(const mxlEventInfo *info, char text[EVENT_TYPE_SIZE]);

/* The payload goes in "text" if it is UTF-8 with no NUL, and otherwise in "data" as hex digits. */
json_t *event_to_json(const mxlEventInfo *info, const uint8_t *payload);

enum event_timing {
    EVENT_NONE,      /* the line is blank, or reports a gap */
    EVENT_NOW,       /* it has no time */
    EVENT_SCHEDULED, /* `info.timestamp` counts from the start of playing */
    EVENT_STAMPED,
};

/* What one line asks for. The payload may be larger than an entry. */
struct event_line {
    enum event_timing timing;
    mxlEventInfo info;
    uint8_t *payload; /* `info.eventSize` bytes, which the caller frees after any result */
};

bool event_parse_line(const char *text, size_t size, struct event_line *line);
