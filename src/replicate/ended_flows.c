#include "replicate/ended_flows.h"

#include <time.h>

static struct ended_flow *oldest_of(const struct sorted_map *ended)
{
    struct ended_flow *oldest = ended->items[0];

    for (size_t i = 1; i < ended->count; i++)
        if (((struct ended_flow *)ended->items[i])->since < oldest->since)
            oldest = ended->items[i];
    return oldest;
}

void ended_flows_add(struct sorted_map *ended, const struct served_flow *served,
                     const struct control_loop *loop)
{
    if (!served->has_writer)
        return;

    struct ended_flow *flow = sorted_map_find(ended, served->id);
    if (!flow && ended->count == LIMIT_ENDED)
        sorted_map_remove(ended, oldest_of(ended));
    if (!flow && !(flow = sorted_map_add(ended, served->id, sizeof *flow)))
        return;
    flow->info = served->flow.info;
    memcpy(flow->info.label, served->label, sizeof flow->info.label);
    memcpy(flow->group, served->group, sizeof flow->group);
    flow->since = loop->now;
    flow->was_mirror = served->via.count > 0;
    oper_status_set(&flow->status, STATE_ENDED, "%s",
                    served->via.count ? "it was a mirror, and its puller removed it"
                                      : "its writer has ended");
    flow->status.ended_at = (uint64_t)time(NULL);
    loop->log("flow %s (%s): ended: %s", flow->id, flow->info.label, flow->status.reason);
}

bool ended_flows_expire(struct sorted_map *ended, const struct sorted_map *served, uint64_t now)
{
    const size_t count = ended->count;

    for (size_t i = count; i-- > 0;) {
        struct ended_flow *flow = ended->items[i];
        if (now >= flow->since + ENDED_STAYS_NS || sorted_map_find(served, flow->id))
            sorted_map_remove(ended, flow);
    }
    return ended->count != count;
}

void ended_flows_list(const struct sorted_map *ended, struct summary_list *listing)
{
    for (size_t i = 0; i < ended->count; i++) {
        const struct ended_flow *flow = ended->items[i];
        struct flow_summary *summary = &listing->items[listing->count++];
        *summary = (struct flow_summary){.label = flow->info.label,
                                         .group = flow->group,
                                         .state = STATE_ENDED,
                                         .reason = flow->status.reason,
                                         .ended_at = flow->status.ended_at,
                                         .is_mirror = flow->was_mirror};
        memcpy(summary->id, flow->id, FLOW_ID_SIZE);
    }
    summary_list_sort(listing);
}

void ended_flows_free(struct sorted_map *ended)
{
    while (ended->count > 0)
        sorted_map_remove(ended, ended->items[ended->count - 1]);
}
