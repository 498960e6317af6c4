/* Reads the latest entries of an event flow, for the status page. */
#include "service/preview.h"

#include <stdlib.h>
#include <weft/flow.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "client/event_json.h"
#include "client/flow.h"

enum {
    MOST_ENTRIES = 8,
    MOST_BYTES = 128,
};

/* Text is cut between characters, so that it is still text. */
static json_t *abridged(mxlEventInfo event, const uint8_t *payload)
{
    const uint32_t size = event.eventSize;

    event.eventSize = MIN(size, MOST_BYTES);
    while (event.eventSize < size && event.eventSize > MOST_BYTES - 3 &&
           (payload[event.eventSize] & 0xc0) == 0x80)
        event.eventSize--;
    json_t *entry = event_to_json(&event, payload);
    json_object_set_new(entry, "size", count_json(size));
    return entry;
}

static json_t *read_latest(const struct read_flow *flow)
{
    const uint64_t end = flow_head(flow);
    uint8_t *payload = malloc(flow->info.format.grain_size);
    json_t *entries = payload ? json_array() : FAIL(NULL, "no memory to read an event");
    mxlEventInfo event;

    for (uint64_t index = end - MIN(end, MOST_ENTRIES); entries && index < end; index++)
        if (weft_flow_read_event(flow->reader, index, 0, &event, payload) == MXL_STATUS_OK)
            json_array_append_new(entries, abridged(event, payload));
    free(payload);
    return entries;
}

json_t *preview_events(mxlInstance domain, const char *id)
{
    struct read_flow flow;

    if (flow_look(&flow, domain, id, WEFT_LOOK_GLANCE) != MXL_STATUS_OK)
        return NULL;
    json_t *entries =
        flow_has_events(&flow.info) ? read_latest(&flow) : FAIL(NULL, "the flow has no events");
    flow_close(&flow);
    return entries;
}
