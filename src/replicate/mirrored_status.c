/* Works out the status of a mirrored flow from those of its replicas. */
#include "base/text.h"
#include "fabrics/link_status.h"
#include "replicate/replica.h"

/* A flow is degraded for this long after its latest concealment. */
#define CONCEALED_RECENT_NS (HEALTH_SECONDS * NS_PER_S)

/* The earlier, the more a replica says about the flow. */
enum rank {
    RANK_LIVE,
    RANK_DEGRADED,
    RANK_IDLE,
    RANK_OTHER,
    RANK_UNLINKED,
    RANK_UNHEARD,
    RANK_LOOP,
    RANK_ENDED,
    RANK_ABSENT,
};

static enum rank rank(const struct replica *replica)
{
    if (replica->generation == 0 && !task_is_running(&replica->task))
        return replica->status.state == STATE_ENDED ? RANK_ENDED : RANK_ABSENT;
    if (replica->is_loop)
        return RANK_LOOP;
    if (replica->phase == REPLICA_AVAILABLE)
        return replica->status.state == STATE_AVAILABLE ? RANK_UNLINKED : RANK_UNHEARD;
    if (state_has_media(replica->status.state))
        return replica->status.state == STATE_LIVE ? RANK_LIVE : RANK_DEGRADED;
    return replica->status.state == STATE_IDLE ? RANK_IDLE : RANK_OTHER;
}

static const struct replica *find_carrier(const struct mirrored_flow *flow)
{
    const struct replica *replica, *best = NULL;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        if (!best || rank(replica) < rank(best) ||
            (rank(replica) == rank(best) && replica->upstream->priority < best->upstream->priority))
            best = replica;
    return best;
}

bool mirrored_flow_has_link(const struct mirrored_flow *flow, const struct replica *replica)
{
    return replica->phase != REPLICA_AVAILABLE &&
           (rank(replica) < RANK_LOOP || (flow->carrier && rank(replica) == rank(flow->carrier)));
}

const char *mirrored_flow_demand_name(const struct mirrored_flow *flow)
{
    static const char *const names[] = {[DEMAND_NONE] = "none",
                                        [DEMAND_READ] = "read",
                                        [DEMAND_DECLARED] = "declared",
                                        [DEMAND_LINGERING] = "lingering",
                                        [DEMAND_ALWAYS] = "always"};

    return flow->is_placeholder && flow->flow.writer ? names[flow->demand.state] : "";
}

static void take_totals(struct mirrored_flow *flow, uint64_t now)
{
    pthread_mutex_lock(&flow->writer.lock);
    link_status_copy_totals(&flow->sample.status, &flow->writer.totals);
    if (flow->writer.concealer.count > flow->concealed)
        flow->concealed_at = now;
    flow->concealed = flow->writer.concealer.count;
    pthread_mutex_unlock(&flow->writer.lock);
}

/* What one path loses, another may bring. So the merged stream is judged as a link of its own. */
static void judge_merged(struct mirrored_flow *flow, uint64_t now)
{
    const struct replica *carrier = flow->carrier;
    struct oper_status merged;

    link_monitor_assess(&flow->monitor, &merged, &flow->sample, &flow->flow.info, &carrier->source,
                        NULL, now);
    if (carrier->status.state == STATE_LIVE && merged.state == STATE_DEGRADED)
        flow->status = merged;
}

/* Protection is lost though no media is. A fault counts once it has lasted enough to be logged. */
static void add_other_paths(struct mirrored_flow *flow)
{
    const struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings) {
        const struct oper_status *path = &replica->status;

        if (state_is_fault(flow->status.state) || !mirrored_flow_has_link(flow, replica) ||
            !state_is_fault(path->state) || !state_is_fault(replica->state_log.logged))
            continue;
        if (path->state != STATE_DEGRADED ||
            !link_is_crossed(&replica->sample, &flow->flow.info, clock_now_ns())) {
            oper_status_path_down(&flow->status, replica->upstream->url, path);
            continue;
        }
        oper_status_degrade(&flow->status, path->cause, "on the path from %s: %s",
                            replica->upstream->url, path->reason);
        oper_status_advise(&flow->status, "%s", path->remedy);
    }
}

static void add_concealment(struct mirrored_flow *flow)
{
    struct oper_status outage = flow->status;

    if (!*outage.reason)
        text_copy(outage.reason, sizeof outage.reason,
                  outage.state == STATE_LIVE ? "some media came too late"
                                             : state_name(outage.state));
    oper_status_concealing(&flow->status, &outage);
}

void mirrored_flow_assess(struct mirrored_flow *flow, uint64_t now)
{
    const struct replica *carrier = flow->carrier = find_carrier(flow);

    flow->sample = carrier ? carrier->sample : (struct link_sample){0};
    take_totals(flow, now);
    if (carrier && (*carrier->label || carrier->generation != 0)) {
        text_copy(flow->label, sizeof flow->label, carrier->label);
        text_copy(flow->group, sizeof flow->group, carrier->group);
    }
    if (carrier)
        flow->status = carrier->status;
    else
        oper_status_set(&flow->status, STATE_IDLE, "no server offers it at present");

    if (carrier && task_is_running(&carrier->task) && replica_is_merged(carrier))
        judge_merged(flow, now);
    add_other_paths(flow);
    if (flow->concealed_at != 0 && now < flow->concealed_at + CONCEALED_RECENT_NS)
        add_concealment(flow);
}
