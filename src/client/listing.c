/* Works out each flow's state from its writer lock and the time of its latest commit. */
#include "client/listing.h"

#include <dirent.h>
#include <mxl/time.h>
#include <poll.h>
#include <stdlib.h>
#include <weft/flow.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "client/kind.h"

/* A flow is live if it was written within this time plus the duration of two commits. */
#define LIVE_WITHIN_NS (500 * NS_PER_MS)
enum {
    WATCH_MS = 200
};

const char *flow_state_name(enum flow_state state)
{
    static const char *const names[] = {"live", "idle", "abandoned", "unreadable", "available"};
    return names[state];
}

const char *flow_demand_name(enum weft_demand demand)
{
    static const char *const names[] = {"", "none", "read", "lingering"};
    return names[demand];
}

static int names_a_flow(const struct dirent *entry)
{
    char id[FLOW_ID_SIZE];

    return domain_entry_is_flow(entry->d_name, id);
}

static bool is_recent(uint64_t time, const struct flow_info *info)
{
    const uint64_t now = mxlGetTime();
    return MAX(now, time) - MIN(now, time) <= LIVE_WITHIN_NS + flow_two_commits_ns(info);
}

/* An event carries its own time. */
static double lag_of_head(const struct read_flow *flow, uint64_t head)
{
    mxlEventInfo event;

    if (!flow_has_events(&flow->info) || head == 0 ||
        weft_flow_read_event(flow->reader, head - 1, 0, &event, NULL) != MXL_STATUS_OK)
        return flow_lag_ms(&flow->info, head);
    return (double)((__int128)mxlGetTime() - event.timestamp) / (double)NS_PER_MS;
}

/* Returns false if the flow has gone. */
static bool inspect_flow(mxlInstance domain, const char *id, struct flow_listing *listing)
{
    struct read_flow flow;
    mxlFlowRuntimeInfo runtime = {0};
    bool has_writer = false;

    mxlStatus status = flow_look(&flow, domain, id, WEFT_LOOK_GLANCE);
    const enum weft_demand demand =
        flow.reader ? weft_flow_demand(flow.reader) : WEFT_DEMAND_IGNORED;
    if (status == MXL_STATUS_OK)
        status = flow_runtime(&flow, &runtime);
    const double lag_ms = status == MXL_STATUS_OK ? lag_of_head(&flow, runtime.headIndex) : 0;
    flow_close(&flow);
    if (status != MXL_STATUS_OK) {
        *listing = (struct flow_listing){.state = FLOW_UNREADABLE};
        text_copy(listing->info.id, sizeof listing->info.id, id);
        text_printable(listing->error, sizeof listing->error, weft_last_error());
        return status != MXL_ERR_FLOW_NOT_FOUND;
    }
    mxlIsFlowActive(domain, id, &has_writer);

    *listing = (struct flow_listing){
        .info = flow.info,
        .state = has_writer ? FLOW_IDLE : FLOW_ABANDONED,
        .demand = has_writer ? demand : WEFT_DEMAND_IGNORED,
        .head = runtime.headIndex,
        .lag_ms = lag_ms,
    };
    if (listing->demand == WEFT_DEMAND_NONE)
        listing->state = FLOW_AVAILABLE;
    if (has_writer && listing->head != 0 && is_recent(runtime.lastWriteTime, &flow.info))
        listing->state = FLOW_LIVE;
    return true;
}

/* If a flow's writer may not set lastWriteTime, only a moving head shows that it is live. */
static void watch_idle_flows(mxlInstance domain, struct flow_listing *flows, size_t count)
{
    bool waited = false;

    for (struct flow_listing *flow = flows; flow < flows + count; flow++) {
        struct flow_listing later;
        if (flow->state != FLOW_IDLE || flow->head == 0 ||
            !client_kind(flow->info.format.kind)->may_lack_write_time)
            continue;
        if (!waited)
            poll(NULL, 0, WATCH_MS);
        waited = true;
        if (!inspect_flow(domain, flow->info.id, &later))
            continue;
        if (later.state == FLOW_IDLE && later.head != flow->head)
            later.state = FLOW_LIVE;
        *flow = later;
    }
}

bool domain_inspect_flows(const struct domain *domain, struct flow_listing **flows, size_t *count)
{
    struct dirent **entries;
    const int found = scandir(domain->path, &entries, names_a_flow, alphasort);

    if (found < 0)
        return FAIL(false, "cannot list %s: %m", domain->path);
    *flows = calloc((size_t)found + 1, sizeof **flows);
    *count = 0;
    for (int i = 0; i < found; i++) {
        entries[i]->d_name[FLOW_ID_SIZE - 1] = '\0';
        if (*flows && inspect_flow(domain->instance, entries[i]->d_name, *flows + *count))
            ++*count;
        free(entries[i]);
    }
    free(entries);
    return *flows || FAIL(false, "no memory to list %s", domain->path);
}

bool domain_list_flows(const struct domain *domain, struct flow_listing **flows, size_t *count)
{
    if (!domain_inspect_flows(domain, flows, count))
        return false;
    watch_idle_flows(domain->instance, *flows, *count);
    return true;
}
