#include "replicate/source_monitor.h"

#include <weft/flow.h>

#include "replicate/link_health.h"

/* Each view costs a cache miss or two, and a server may have thousands of flows. */
enum {
    VIEWS_A_LOOK = 16
};

static void read_views(struct source_monitor *monitor, const struct read_flow *flow, uint64_t head,
                       uint64_t now)
{
    /* The head of a flow of samples is one past its newest, and a view may cover many. */
    const bool has_samples = format_storage(&flow->info.format) == STORAGE_CONTINUOUS;
    const uint64_t end = head + !has_samples;
    const uint64_t reach = has_samples ? flow->info.span : MIN(flow->info.span, VIEWS_A_LOOK);
    uint64_t index = monitor->next ? MAX(monitor->next, end - MIN(end, reach)) : end;

    for (unsigned i = 0; i < VIEWS_A_LOOK && index < end; i++) {
        weft_flow_view view;
        const mxlStatus status = has_samples
                                     ? weft_flow_read_begin(flow->reader, end, end - index, &view)
                                     : weft_flow_read_begin(flow->reader, index, 0, &view);
        if (status != MXL_STATUS_OK) {
            index += has_samples ? (end - index + 1) / 2 : 1;
            continue;
        }
        const bool is_invalid =
            view.lost || view.concealed || (view.flags & MXL_GRAIN_FLAG_INVALID);
        *(is_invalid ? &monitor->invalid_at : &monitor->good_at) = now;
        index = view.index + !has_samples;
    }
    monitor->next = end;
}

bool source_monitor_look(struct source_monitor *monitor, const struct read_flow *flow,
                         uint64_t head, uint64_t now)
{
    const enum source_quality before = monitor->quality;

    read_views(monitor, flow, head, now);
    if (!is_recent(monitor->invalid_at, now, HEALTH_SECONDS * NS_PER_S, &flow->info))
        monitor->quality = SOURCE_GOOD;
    else if (is_recent(monitor->good_at, now, LINK_RECENT_NS, &flow->info))
        monitor->quality = SOURCE_PARTLY_INVALID;
    else
        monitor->quality = SOURCE_INVALID;
    return monitor->quality != before;
}

void source_monitor_status(const struct source_monitor *monitor, const struct flow_info *info,
                           struct oper_status *status)
{
    if (monitor->quality == SOURCE_GOOD)
        oper_status_set(status, STATE_LIVE, "%s", "");
    else
        oper_status_degrade(
            status, CAUSE_INVALID_SOURCE, "%s of the source's %ss are flagged invalid or missing",
            monitor->quality == SOURCE_INVALID ? "all" : "some", flow_index_name(info));
}
