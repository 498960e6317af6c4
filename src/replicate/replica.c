/* Keeps a link true to the server's description of its flow. replica.h draws the phases. */
#include "replicate/replica.h"

#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "format/definition.h"
#include "replicate/bandwidth.h"

/* After a flow has gone or changed, its link has this long to deliver the last media. */
#define DRAIN_NS (500 * NS_PER_MS)

/* A replica that nobody wants is woken by whatever concerns it, so this is only a safeguard. */
#define UNWANTED_CHECK_NS (30 * NS_PER_S)

bool replica_open(struct replica *replica, struct upstream *upstream)
{
    replica->upstream = upstream;
    replica->mirrored = destination_flow(upstream->destination, replica->id);
    if (replica->mirrored)
        LIST_INSERT_HEAD(&replica->mirrored->replicas, replica, siblings);
    return replica->mirrored != NULL;
}

static const struct flow_info *info_of(const struct replica *replica)
{
    return &replica->mirrored->flow.info;
}

/* ---- Messages from the server ---- */

void replica_take_summary(struct replica *replica, const struct flow_summary *summary, uint64_t now)
{
    const uint64_t generation = summary ? summary->generation : 0;

    if (generation != replica->generation) {
        replica->phase = generation ? REPLICA_DESCRIBING : REPLICA_REMOVING;
        replica->generation = generation;
        replica->changed_at = now;
        replica->retry_at = 0;
    }
    replica->skip_until = 0;
    if (!summary) {
        oper_status_set(&replica->source, STATE_CONNECTING, "%s has no such flow",
                        replica->upstream->url);
        return;
    }
    if (generation && summary->rewrites != replica->rewrites)
        replica->phase = REPLICA_DESCRIBING;
    replica->rewrites = summary->rewrites;
    flow_summary_status(summary, &replica->source);
    if (summary->state == STATE_FAILED && !*summary->label)
        return;
    text_printable(replica->label, sizeof replica->label, summary->label);
    text_printable(replica->group, sizeof replica->group, summary->group);
}

void replica_take_description(struct replica *replica, struct flow_description *description)
{
    if (description->generation != replica->generation)
        return;
    flow_description_free(&replica->description);
    replica->description = *description;
    *description = (struct flow_description){0};
    if (replica->phase == REPLICA_DESCRIBING)
        replica->phase = REPLICA_STARTING;
}

bool replica_needs_description(const struct replica *replica)
{
    return replica->phase == REPLICA_DESCRIBING && replica->source.state != STATE_FAILED;
}

/* ---- Closing the link ---- */

/* The lane steps the mirror, and publishes to its task, until the mirror is closed. */
static void leave_lane(struct replica *replica)
{
    lane_lock(replica->lane);
    if (replica->mirror.target)
        lane_stop_target(replica->lane, replica->mirror.target);
    mirror_close(&replica->mirror);
    lane_unlock(replica->lane);
    task_stop(&replica->task);
    lane_leave(replica->lane, flow_byte_rate(info_of(replica)));
    replica->lane = NULL;
}

void replica_stop_listening(struct replica *replica)
{
    replica->upstream->links_changed |= task_is_running(&replica->task);
    if (replica->lane) {
        leave_lane(replica);
    } else {
        task_stop(&replica->task);
        mirror_close(&replica->mirror);
    }
    bandwidth_unbook(replica);
    replica->skip_until = 0;
    if (replica->phase == REPLICA_RECEIVING)
        replica->phase = REPLICA_STARTING;
}

void replica_restart(struct replica *replica)
{
    replica_stop_listening(replica);
    if (replica->phase == REPLICA_AVAILABLE)
        replica->phase = REPLICA_STARTING;
}

void replica_close(struct replica *replica)
{
    struct mirrored_flow *mirrored = replica->mirrored;

    replica_stop_listening(replica);
    if (replica->generation != 0 && !mirrored_flow_is_offered(mirrored, replica))
        mirrored_flow_release(mirrored, false);
    LIST_REMOVE(replica, siblings);
    mirrored->carrier = NULL;
    mirrored->recorded = mirrored->recorded == replica ? NULL : mirrored->recorded;
    mirrored->is_due = true;
    flow_description_free(&replica->description);
}

/* ---- Opening the link. A function that fails here sets the local error. ---- */

bool replica_fail(struct replica *replica)
{
    return oper_status_set(&replica->local_error, STATE_FAILED, "%s", weft_last_error());
}

static bool check_description(struct replica *replica)
{
    const struct path_vector *via = &replica->description.via;
    const struct hop *own_hop = path_vector_find(via, &replica->mirrored->local->hop);
    json_t *definition =
        json_parse_string(replica->description.definition, "the flow's definition");
    uuid_t id, own;

    if (!definition)
        return replica_fail(replica);
    const bool is_own = definition_parse_id(text_of(definition, "id"), id) &&
                        definition_parse_id(replica->id, own) && uuid_compare(id, own) == 0;
    json_decref(definition);
    if (!is_own || via->count == 0)
        return oper_status_set(&replica->local_error, STATE_FAILED,
                               "its description has another flow's id, or no origin");
    replica->is_loop = own_hop != NULL;
    if (own_hop)
        return oper_status_set(&replica->local_error, STATE_REFUSED,
                               "loop: it has been through this domain, %s, on its way to %s",
                               own_hop->name, replica->upstream->url);
    return via->count <= LIMIT_HOPS ||
           oper_status_set(&replica->local_error, STATE_REFUSED,
                           "it has come through over %d domains", LIMIT_HOPS);
}

static bool step(struct task *task, struct step_result *outcome)
{
    struct mirror *mirror = &CONTAINER_OF(task, struct replica, task)->mirror;
    const bool goes_on = mirror_step(mirror, 0) >= 0 &&
                         weft_target_prepare_wait(mirror->target, &outcome->fd,
                                                  &outcome->timeout_ms) == MXL_STATUS_OK;

    outcome->status = mirror_status(mirror);
    return goes_on;
}

static void step_on_lane(void *context)
{
    struct replica *replica = context;
    const bool goes_on = mirror_step(&replica->mirror, 0) >= 0;
    const weft_link_status status = mirror_status(&replica->mirror);

    task_publish(&replica->task, &status, !goes_on);
}

static void nudge(void *context)
{
    task_kick(&((struct replica *)context)->task);
}

/* The lane steps the mirror for its own media. This is for a change that another path has made. */
static bool step_when_nudged(struct task *task, struct step_result *outcome)
{
    struct replica *replica = CONTAINER_OF(task, struct replica, task);
    struct mirror *mirror = &replica->mirror;

    lane_lock(replica->lane);
    const bool goes_on = !mirror->target || mirror_step(mirror, 0) >= 0;
    *outcome = (struct step_result){.fd = -1, .timeout_ms = -1};
    if (mirror->target)
        outcome->status = mirror_status(mirror);
    lane_unlock(replica->lane);
    return goes_on;
}

static bool join_lane(struct replica *replica, const struct transport *transport,
                      struct workers *workers)
{
    struct mirrored_flow *mirrored = replica->mirrored;
    struct lane *lane =
        lanes_join_to_receive(&replica->upstream->lanes, info_of(replica), transport, workers);

    replica->lane = lane;
    if (!lane || !task_start_beside(&replica->task, &lane->task, step_when_nudged, NULL,
                                    flow_byte_rate(info_of(replica))))
        return false;
    lane_lock(lane);
    const bool is_open = mirror_open_on_lane(
        &replica->mirror, &mirrored->flow, mirrored->local->domain.fabrics, transport, lane->in,
        (struct weft_lane_waker){step_on_lane, replica, nudge});
    replica->mirror.shared = &mirrored->writer;
    replica_reprioritize(replica);
    lane_unlock(lane);
    return is_open;
}

/* This is for a server of release 0.1.0, which cannot be told to stop its remote writes. */
static bool listen_alone(struct replica *replica, struct transport transport,
                         struct workers *workers)
{
    struct mirrored_flow *mirrored = replica->mirrored;
    struct mirror_domain *local = mirrored->local;

    transport.no_remote_write |= replica_may_have_backup(replica);
    if (!queues_start(&local->queues, local->domain.fabrics, workers) ||
        !mirror_open(&replica->mirror, &mirrored->flow, local->domain.fabrics, &transport))
        return false;
    replica->mirror.shared = &mirrored->writer;
    replica_reprioritize(replica);
    return task_start(&replica->task, workers, step, NULL, flow_byte_rate(info_of(replica)));
}

void replica_reprioritize(const struct replica *replica)
{
    if (replica->mirror.target)
        weft_lane_set_priority(replica->mirror.target, replica->upstream->priority);
}

/* Keeps as much of an earlier mirror as still fits the description. */
static bool prepare(struct replica *replica, struct control_loop *loop)
{
    const struct upstream *upstream = replica->upstream;

    if (!check_description(replica))
        return false;
    /* A placeholder keeps a descriptor for its writer's lock, which no worker counts. */
    const size_t descriptors =
        (upstream->has_lanes ? DESCRIPTORS_A_FLOW : DESCRIPTORS_A_LINK) +
        (upstream->is_on_demand ? replica->mirrored->local->claimed.count : 0);
    if (!task_is_running(&replica->task) && !workers_have_room(loop->workers, descriptors))
        return replica_fail(replica);
    return mirrored_flow_prepare(replica->mirrored, replica, loop);
}

static bool open_link(struct replica *replica, struct control_loop *loop)
{
    const struct upstream *upstream = replica->upstream;

    if (!mirrored_flow_fill(replica->mirrored, replica, loop))
        return false;
    return task_is_running(&replica->task) ||
           (upstream->has_lanes ? join_lane(replica, &upstream->transport, loop->workers)
                                : listen_alone(replica, upstream->transport, loop->workers)) ||
           replica_fail(replica);
}

/* ---- The lifecycle ---- */

/* A failure may pass, so the flow stays for its readers. A refused flow is not ours to keep. */
static void back_off(struct replica *replica, const struct control_loop *loop)
{
    replica_stop_listening(replica);
    if (replica->local_error.state == STATE_REFUSED &&
        !mirrored_flow_is_offered(replica->mirrored, replica))
        mirrored_flow_release(replica->mirrored, true);
    replica->retry_at = loop->now + RETRY_NS;
    if (replica->local_error.state == STATE_STANDBY)
        replica->skip_until = replica->retry_at;
}

static void rest(struct replica *replica)
{
    replica_stop_listening(replica);
    replica->local_error.state = STATE_NONE;
    replica->link.generation = replica->generation;
    replica->phase = REPLICA_AVAILABLE;
}

/* A flow that is refused for its rate keeps whatever files it has, since room may come soon. */
static bool book(struct replica *replica, const struct control_loop *loop)
{
    if (bandwidth_book(replica))
        return true;
    replica_stop_listening(replica);
    replica->retry_at = loop->now + RETRY_NS;
    return false;
}

static void start(struct replica *replica, struct control_loop *loop)
{
    struct mirrored_flow *mirrored = replica->mirrored;

    /* An ordinary mirror takes all its memory as it is made, which a refused one should not. */
    if (!replica->upstream->is_on_demand && !mirrored->flow.writer && check_description(replica) &&
        !book(replica, loop))
        return;

    const bool is_prepared = prepare(replica, loop);
    if (is_prepared && !replica->upstream->is_on_demand && !mirrored_flow_is_wanted(mirrored))
        mirrored->demand.look_at = 0;
    if (is_prepared && !mirrored_flow_needs_link(mirrored, replica)) {
        rest(replica);
        return;
    }
    if (is_prepared && !book(replica, loop))
        return;
    if (!is_prepared || !open_link(replica, loop)) {
        if (!mirrored->maker || replica->is_loop)
            back_off(replica, loop);
        return;
    }
    replica->local_error.state = STATE_NONE;
    replica->link = (struct link_request){.generation = replica->generation,
                                          .target = replica->lane ? replica->lane->target
                                                                  : replica->mirror.info,
                                          .is_on_lane = replica->lane != NULL};
    memcpy(replica->link.id, replica->id, FLOW_ID_SIZE);
    replica->upstream->links_changed = true;
    replica->phase = REPLICA_RECEIVING;
}

/* A function may be moving to another server, and its readers should carry on when it is there. */
static void withdraw(struct replica *replica, const struct control_loop *loop)
{
    struct mirrored_flow *mirrored = replica->mirrored;

    replica_stop_listening(replica);
    replica->phase = REPLICA_ABSENT;
    replica->is_loop = false;
    if (mirrored->recorded == replica)
        mirrored->recorded = NULL;
    if (mirrored_flow_is_offered(mirrored, replica))
        return;
    if (mirrored->flow.writer && replica_may_have_backup(replica) && !replica->is_unselected) {
        mirrored->kept_until = loop->now + MOVE_NS;
        return;
    }
    if (mirrored->flow.writer)
        loop->log("flow %s (%s) from %s: gone, or no longer chosen; its mirror is removed",
                  replica->id, replica->label, replica->upstream->url);
    mirrored_flow_release(mirrored, true);
    /* There may also be an earlier run's mirror, or the record of one that could not be made. */
    mirror_domain_remove_unclaimed(mirrored->local, replica->id, replica->upstream->url);
}

static void advance(struct replica *replica, struct control_loop *loop)
{
    const bool is_draining = task_is_running(&replica->task) &&
                             replica->sample.status.state == WEFT_LINK_CONNECTED &&
                             loop->now < replica->changed_at + DRAIN_NS;

    if (replica->phase == REPLICA_AVAILABLE || replica->phase == REPLICA_RECEIVING) {
        if (!mirrored_flow_needs_link(replica->mirrored, replica))
            rest(replica);
        else if (replica->phase == REPLICA_AVAILABLE)
            replica->phase = REPLICA_STARTING;
    }
    switch (replica->phase) {
    case REPLICA_STARTING:
        if (!is_draining && loop->now >= replica->retry_at && loop_has_time(loop))
            start(replica, loop);
        break;
    case REPLICA_REMOVING:
        if (!is_draining && loop_has_time(loop))
            withdraw(replica, loop);
        break;
    case REPLICA_ABSENT:
    case REPLICA_DESCRIBING:
    case REPLICA_RECEIVING:
    case REPLICA_AVAILABLE:
        break; /* these last until a message comes, the link fails, or demand changes */
    }
}

void replica_assess(struct replica *replica, uint64_t now)
{
    const struct oper_status *contact = &replica->upstream->contact;
    const bool is_connected = contact->state == STATE_CONNECTED;
    const struct oper_status *remote_error =
        replica->remote_error.state != STATE_NONE ? &replica->remote_error : NULL;

    task_sample(&replica->task, &replica->sample);
    if (task_is_running(&replica->task) && replica->source.state != STATE_FAILED)
        link_monitor_assess(&replica->monitor, &replica->status, &replica->sample, info_of(replica),
                            &replica->source, is_connected ? remote_error : contact, now);
    else if (!is_connected)
        replica->status = *contact;
    else if (replica->generation == 0 && replica->source.state != STATE_ENDED)
        oper_status_set(&replica->status, STATE_CONNECTING, "%s has no such flow",
                        replica->upstream->url);
    else if (replica->generation == 0 || replica->source.state == STATE_FAILED)
        replica->status = replica->source;
    else if (replica->local_error.state != STATE_NONE)
        replica->status = replica->local_error;
    else if (replica->phase == REPLICA_AVAILABLE)
        oper_status_set(&replica->status, STATE_AVAILABLE, "%s", replica->source.reason);
    else
        oper_status_set(&replica->status, STATE_CONNECTING, "its mirror is being made");
}

bool replica_update(struct replica *replica, struct control_loop *loop)
{
    if (loop->now < replica->skip_until)
        return true;
    replica->mirrored->is_due = true;
    task_sample(&replica->task, &replica->sample);
    if (task_is_running(&replica->task) && replica->sample.ended) {
        oper_status_set(&replica->local_error, STATE_FAILED, "%s", replica->sample.status.reason);
        back_off(replica, loop);
        replica->mirrored->checked_at = 0;
    }
    const bool was_receiving = replica->phase == REPLICA_RECEIVING;
    advance(replica, loop);
    if (replica->phase == REPLICA_ABSENT && replica->source.state != STATE_ENDED &&
        !selection_awaits(replica->upstream->selection, replica->id))
        return false;

    replica_assess(replica, loop->now);
    /* A plant has thousands of these. The log has a line for their server, and for their links. */
    if (replica->upstream->is_on_demand && replica->state_log.logged == STATE_NONE &&
        (replica->phase == REPLICA_AVAILABLE || replica->status.state == STATE_CONNECTING)) {
        if (replica->phase != REPLICA_AVAILABLE)
            return true;
        replica->state_log.logged = STATE_AVAILABLE;
    }
    if (replica->phase == REPLICA_AVAILABLE && !mirrored_flow_is_wanted(replica->mirrored) &&
        replica->state_log.logged == STATE_AVAILABLE) {
        replica->skip_until = loop->now + UNWANTED_CHECK_NS;
        return true;
    }
    state_log_flow(&replica->state_log, loop, replica->id, replica->label, "from",
                   replica->upstream->url, &replica->status);
    if (was_receiving && state_log_is_idle(&replica->state_log))
        replica->skip_until = loop->now + IDLE_CHECK_NS;
    return true;
}
