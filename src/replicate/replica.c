/* Keeps a mirror true to the server's description of its flow. replica.h draws the phases. */
#include "replicate/replica.h"

#include <stdio.h>
#include <string.h>
#include <weft/flow.h>

#include "base/error.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "client/definition.h"
#include "format/definition.h"

/* After a flow has gone or changed, its link has this long to deliver the last media. */
#define DRAIN_NS (500 * NS_PER_MS)

/* How often a mirror is checked for a second writer, and for the loss of its files. */
#define CHECK_LIVE_NS NS_PER_S
#define CHECK_IDLE_NS (20 * NS_PER_S)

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

/* ---- Giving a mirror up ---- */

/* The lane steps the mirror, and publishes to its task, until the mirror is closed. */
static void leave_lane(struct replica *replica)
{
    lane_lock(replica->lane);
    if (replica->mirror.target)
        lane_stop_target(replica->lane, replica->mirror.target);
    mirror_close(&replica->mirror);
    lane_unlock(replica->lane);
    task_stop(&replica->task);
    lane_leave(replica->lane, flow_byte_rate(&replica->flow.info));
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
    replica->skip_until = 0;
    if (replica->phase == REPLICA_RECEIVING)
        replica->phase = REPLICA_STARTING;
}

static void unclaim(const struct replica *replica, bool removes_files)
{
    if (removes_files)
        mirror_domain_remove(replica->local, replica->id);
    mirror_domain_unclaim(replica->local, replica->id);
}

void replica_release(struct replica *replica, bool removes_files)
{
    replica_stop_listening(replica);
    if (!replica->maker && !replica->flow.writer)
        return;
    maker_cancel(&replica->maker);
    flow_release(&replica->flow);
    unclaim(replica, removes_files);
}

void replica_close(struct replica *replica)
{
    replica_release(replica, false);
    flow_description_free(&replica->description);
}

/* ---- Making a mirror. A function that fails here sets the local error. ---- */

static bool fail(struct replica *replica)
{
    return oper_status_set(&replica->local_error, STATE_FAILED, "%s", weft_last_error());
}

static bool refuse_clash(struct replica *replica)
{
    return oper_status_set(&replica->local_error, STATE_REFUSED,
                           "clash: a local writer has flow %s in %s", replica->id,
                           replica->local->name);
}

static bool check_description(struct replica *replica)
{
    const struct path_vector *via = &replica->description.via;
    const struct hop *own_hop = path_vector_find(via, &replica->local->hop);
    json_t *definition =
        json_parse_string(replica->description.definition, "the flow's definition");
    uuid_t id, own;

    if (!definition)
        return fail(replica);
    const bool is_own = definition_parse_id(text_of(definition, "id"), id) &&
                        definition_parse_id(replica->id, own) && uuid_compare(id, own) == 0;
    json_decref(definition);
    if (!is_own || via->count == 0)
        return oper_status_set(&replica->local_error, STATE_FAILED,
                               "its description has another flow's id, or no origin");
    if (own_hop)
        return oper_status_set(&replica->local_error, STATE_REFUSED,
                               "loop: it has been through this domain, %s, on its way to %s",
                               own_hop->name, replica->upstream->url);
    return via->count <= LIMIT_HOPS ||
           oper_status_set(&replica->local_error, STATE_REFUSED,
                           "it has come through over %d domains", LIMIT_HOPS);
}

/*
 * Whether the mirror's files can stay, so that their readers carry on. They can if the source is
 * still the same flow, whose definition was rewritten, or if it was made again under other names.
 */
static bool files_fit(const struct replica *replica)
{
    const char *wanted = replica->description.definition;
    const bool is_same_flow =
        replica->flow.writer && replica->link.generation == replica->generation;
    char *stored = definition_stored_text(replica->local->domain.instance, replica->id);
    const bool fit = stored && (is_same_flow ? definition_same_format(stored, wanted)
                                             : definition_same_but_for_names(stored, wanted));

    free(stored);
    return fit;
}

/* Media matters more than its label, so a failure here is only logged. */
static void update_definition(const struct replica *replica, const struct control_loop *loop)
{
    const struct domain *domain = &replica->local->domain;
    char *stored = definition_stored_text(domain->instance, replica->id);
    char *wanted = definition_repair(replica->description.definition);

    if (stored && wanted && strcmp(stored, wanted) != 0 &&
        !domain_replace_definition(domain, replica->id, wanted))
        loop->log("flow %s keeps its old definition: %s", replica->id, weft_last_error());
    free(wanted);
    free(stored);
}

static bool claim(struct replica *replica)
{
    if (!mirror_domain_claim(replica->local, replica->id))
        return oper_status_set(&replica->local_error, STATE_REFUSED,
                               "clash: another pull mirrors flow %s into %s", replica->id,
                               replica->local->name);
    const bool has_writer = domain_has_writer(&replica->local->domain, replica->id);
    if (has_writer)
        unclaim(replica, false);
    return !has_writer || refuse_clash(replica);
}

static bool write_record(struct replica *replica)
{
    return mirror_domain_record(replica->local, replica->id, replica->upstream->url,
                                &replica->description.via) ||
           fail(replica);
}

/* Passes the source's batch hints on, corrected if a writer would not be allowed to give them. */
static void format_writer_options(const struct flow_description *description, char *options,
                                  size_t size)
{
    const uint32_t commit = description->commit_batch, sync = description->sync_batch;

    if (commit == 0)
        text_copy(options, size, "{\"keepFiles\": true}");
    else
        snprintf(options, size,
                 "{\"keepFiles\": true, \"maxCommitBatchSizeHint\": %u, "
                 "\"maxSyncBatchSizeHint\": %u}",
                 commit, sync >= commit && sync % commit == 0 ? sync : commit);
}

static bool start_maker(struct replica *replica)
{
    mxlInstance domain = replica->local->domain.instance;
    char options[128];

    if (!files_fit(replica) && weft_flow_remove(domain, replica->id) == MXL_ERR_CONFLICT)
        return refuse_clash(replica);
    format_writer_options(&replica->description, options, sizeof options);
    replica->maker = maker_start(domain, replica->description.definition, options);
    return replica->maker || fail(replica);
}

/* Returns whether the flow is made. If it is not, and there is still a maker, ask again later. */
static bool collect_flow(struct replica *replica, struct control_loop *loop)
{
    const mxlStatus status = maker_poll(&replica->maker, loop, &replica->flow);

    if (status == MXL_STATUS_OK || replica->maker)
        return status == MXL_STATUS_OK;
    if (status == MXL_ERR_PERMISSION_DENIED)
        mirror_domain_advise(replica->local, replica->id);
    if (status == MXL_ERR_CONFLICT)
        refuse_clash(replica);
    else
        fail(replica);
    unclaim(replica, status == MXL_ERR_CONFLICT);
    return false;
}

static bool make_flow(struct replica *replica, struct control_loop *loop)
{
    if (!claim(replica))
        return false;
    /* The record comes first, or a server of this domain could take the flow for an original. */
    if (write_record(replica) && start_maker(replica))
        return collect_flow(replica, loop);
    unclaim(replica, replica->local_error.state == STATE_REFUSED);
    return false;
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

static bool join_lane(struct replica *replica, const struct control_loop *loop)
{
    const struct mirror_domain *local = replica->local;
    const struct flow_info *info = &replica->flow.info;
    struct lane *lane =
        lanes_join_to_receive(&replica->upstream->lanes, info, &local->transport, loop->workers);

    replica->lane = lane;
    if (!lane || !task_start_beside(&replica->task, &lane->task, NULL, NULL, flow_byte_rate(info)))
        return false;
    lane_lock(lane);
    const bool is_open = mirror_open_on_lane(&replica->mirror, &replica->flow,
                                             local->domain.fabrics, &local->transport, lane->in,
                                             (struct weft_lane_waker){step_on_lane, replica, NULL});
    lane_unlock(lane);
    return is_open;
}

static bool listen_for_media(struct replica *replica, const struct control_loop *loop)
{
    struct mirror_domain *local = replica->local;

    if (replica->upstream->has_lanes)
        return join_lane(replica, loop) || fail(replica);
    return (queues_start(&local->queues, local->domain.fabrics, loop->workers) &&
            mirror_open(&replica->mirror, &replica->flow, local->domain.fabrics,
                        &local->transport) &&
            task_start(&replica->task, loop->workers, step, NULL,
                       flow_byte_rate(&replica->flow.info))) ||
           fail(replica);
}

/* Keeps as much of an earlier mirror as still fits the description. */
static bool make_mirror(struct replica *replica, struct control_loop *loop)
{
    if ((replica->maker && !collect_flow(replica, loop)) || !check_description(replica))
        return false;
    if (replica->flow.writer && !files_fit(replica))
        replica_release(replica, true);
    if (!task_is_running(&replica->task) &&
        !workers_have_room(loop->workers,
                           replica->upstream->has_lanes ? DESCRIPTORS_A_FLOW : DESCRIPTORS_A_LINK))
        return fail(replica);
    if (!(replica->flow.writer ? write_record(replica) : make_flow(replica, loop)))
        return false;
    update_definition(replica, loop);
    return task_is_running(&replica->task) || listen_for_media(replica, loop);
}

/* ---- The lifecycle ---- */

/* A failure may pass, so the flow stays for its readers. A refused flow is not ours to keep. */
static void back_off(struct replica *replica, const struct control_loop *loop)
{
    replica_stop_listening(replica);
    if (replica->local_error.state == STATE_REFUSED)
        replica_release(replica, true);
    replica->retry_at = loop->now + RETRY_NS;
}

static void check_mirror(struct replica *replica, const struct control_loop *loop,
                         const struct link_sample *sample)
{
    const bool is_live = state_has_media(replica->status.state);

    if (sample->ended) {
        oper_status_set(&replica->local_error, STATE_FAILED, "%s", sample->status.reason);
        back_off(replica, loop);
    } else if (loop->now - replica->checked_at < (is_live ? CHECK_LIVE_NS : CHECK_IDLE_NS)) {
        return;
    }
    replica->checked_at = loop->now;

    /* Starting again then makes the flow anew, or reports the clash. */
    const mxlStatus status = weft_flow_writer_check(replica->flow.writer);
    if (status == MXL_ERR_FLOW_INVALID)
        loop->log("%s; the mirror is made again", weft_last_error());
    if (status != MXL_STATUS_OK)
        replica_release(replica, true);
}

static void start(struct replica *replica, struct control_loop *loop)
{
    if (!make_mirror(replica, loop)) {
        if (!replica->maker)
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
    replica->checked_at = loop->now;
    replica->phase = REPLICA_RECEIVING;
}

static void remove_mirror(struct replica *replica, const struct control_loop *loop)
{
    if (replica->flow.writer)
        loop->log("flow %s (%s) from %s: gone, or no longer chosen; its mirror is removed",
                  replica->id, replica->label, replica->upstream->url);
    replica_release(replica, true);
    /* There may also be an earlier run's mirror, or the record of one that could not be made. */
    mirror_domain_remove_unclaimed(replica->local, replica->id, replica->upstream->url);
    replica->phase = REPLICA_ABSENT;
}

/* Does the work of the current phase. Returns whether that may have replaced the task. */
static bool advance(struct replica *replica, struct control_loop *loop,
                    const struct link_sample *sample)
{
    const bool is_draining = task_is_running(&replica->task) &&
                             sample->status.state == WEFT_LINK_CONNECTED &&
                             loop->now < replica->changed_at + DRAIN_NS;

    switch (replica->phase) {
    case REPLICA_STARTING:
        if (is_draining || loop->now < replica->retry_at || !loop_has_time(loop))
            return false;
        start(replica, loop);
        return true;
    case REPLICA_REMOVING:
        if (is_draining || !loop_has_time(loop))
            return false;
        remove_mirror(replica, loop);
        return true;
    case REPLICA_ABSENT:
    case REPLICA_DESCRIBING:
    case REPLICA_RECEIVING:
        break; /* these last until a message comes, or the mirror fails */
    }
    return false;
}

void replica_assess(struct replica *replica, const struct link_sample *sample, uint64_t now)
{
    const struct oper_status *contact = &replica->upstream->contact;
    const bool is_connected = contact->state == STATE_CONNECTED;
    const struct oper_status *remote_error =
        replica->remote_error.state != STATE_NONE ? &replica->remote_error : NULL;

    if (task_is_running(&replica->task) && replica->source.state != STATE_FAILED)
        link_monitor_assess(&replica->monitor, &replica->status, sample, &replica->flow.info,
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
    else
        oper_status_set(&replica->status, STATE_CONNECTING, "its mirror is being made");
}

bool replica_update(struct replica *replica, struct control_loop *loop)
{
    struct link_sample sample;

    if (loop->now < replica->skip_until)
        return true;
    task_sample(&replica->task, &sample);
    if (task_is_running(&replica->task))
        check_mirror(replica, loop, &sample);
    const bool was_receiving = replica->phase == REPLICA_RECEIVING;
    if (advance(replica, loop, &sample))
        task_sample(&replica->task, &sample);
    if (replica->phase == REPLICA_ABSENT && replica->source.state != STATE_ENDED &&
        !sorted_map_find(&replica->upstream->selection->ids, replica->id))
        return false;

    replica_assess(replica, &sample, loop->now);
    history_record(&replica->history, loop->now, sample.status.units, sample.status.lost,
                   link_lag_ms(&sample, replica->status.state, &replica->flow.info));
    state_log_flow(&replica->state_log, loop, replica->id, replica->label, "from",
                   replica->upstream->url, &replica->status);
    if (was_receiving && state_log_is_idle(&replica->state_log))
        replica->skip_until = loop->now + IDLE_CHECK_NS;
    return true;
}
