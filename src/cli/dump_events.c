/* Prints the entries of an event flow, for `weft dump`. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json_fields.h"
#include "cli/cli.h"
#include "cli/dump.h"
#include "client/event_json.h"

#define ROW "%-10s  %-20s  %-24s  %-16s  %s\n"

static void print_entry(const mxlEventInfo *event, const uint8_t *payload)
{
    json_t *entry = event_to_json(event, payload);
    const char *text = text_or_null(entry, "text");
    const bool is_mxl = event->registryType == MXL_EVENT_REGISTRY_TYPE_MXL;
    char index[24], type[EVENT_TYPE_SIZE + 16], size[40], content[MXL_DATA_FORMAT_GRAIN_SIZE + 1];

    snprintf(index, sizeof index, "%" PRIu64, event->index);
    snprintf(type, sizeof type, "%s%s%s", is_mxl ? "" : text_of(entry, "registry"),
             is_mxl ? "" : " ", text_of(entry, "type"));
    if (event->offset == 0 && event->complete)
        snprintf(size, sizeof size, "%" PRIu32, event->eventSize);
    else
        snprintf(size, sizeof size, "%" PRIu32 " at %" PRIu32 "%s", event->eventSize, event->offset,
                 event->complete ? "" : "+");
    printf(ROW, index, text_of(entry, "timestamp"), type, size,
           text ? text_printable(content, sizeof content, text) : text_of(entry, "data"));
    json_decref(entry);
}

static void print_gap(uint64_t index, uint64_t count, bool json)
{
    if (json)
        dump_print_gap_json(index, count);
    else
        printf("%-10" PRIu64 "  %" PRIu64 " event%s lost, or not read in time\n", index, count,
               count == 1 ? "" : "s");
}

/* Text is flushed only before a wait, since a flow may have many thousands of events a second. */
static mxlStatus next_event(mxlFlowReader reader, mxlEventInfo *event, uint8_t **payload)
{
    const mxlStatus status = mxlFlowReaderGetEventNonBlocking(reader, event, payload);

    if (status != MXL_ERR_OUT_OF_RANGE_TOO_EARLY)
        return status;
    fflush(stdout);
    return mxlFlowReaderGetEvent(reader, STOP_CHECK_MS * NS_PER_MS, event, payload);
}

/* For a read of `index` that found the flow invalid, which otherwise means that it has ended. */
static bool is_damaged(const struct read_flow *flow, uint64_t index)
{
    mxlFlowRuntimeInfo runtime;

    return flow_runtime(flow, &runtime) != MXL_STATUS_OK || runtime.headIndex > index;
}

int dump_events(const struct found_flow *found, const struct dump_options *options)
{
    uint64_t deadline = clock_deadline(options->timeout_ns), shown = 0, lost = 0;
    /* All of a flow is wanted if it was waited for, or is still empty. */
    uint64_t next = found->is_new || flow_head(&found->flow) == 0 ? 0 : MXL_UNDEFINED_INDEX;
    mxlEventInfo event;
    uint8_t *payload;

    if (!options->json)
        printf(ROW, "INDEX", "TIMESTAMP", "TYPE", "BYTES", "DATA");
    while (shown < options->count && !cli_stopping() && !ferror(stdout)) {
        const mxlStatus status = next_event(found->flow.reader, &event, &payload);
        if (status == MXL_ERR_FLOW_INVALID && is_damaged(&found->flow, shown > 0 ? next : 0))
            return cli_fail("%s", weft_last_error());
        if (status == MXL_ERR_FLOW_INVALID)
            break;
        if (status != MXL_STATUS_OK && clock_now_ns() >= deadline)
            return cli_fail("flow %s had no event for %g s", found->flow.info.id,
                            (double)options->timeout_ns / (double)NS_PER_S);
        if (status != MXL_STATUS_OK)
            continue;

        if (event.index > next) {
            print_gap(next, event.index - next, options->json);
            lost += event.index - next;
        }
        if (options->json)
            cli_print_json(event_to_json(&event, payload));
        else
            print_entry(&event, payload);
        next = event.index + 1;
        shown++;
        deadline = clock_deadline(options->timeout_ns);
    }
    fflush(stdout);
    return lost > 0 ? cli_fail("missed %" PRIu64 " of the flow's events", lost) : CLI_OK;
}
