/* Keeps a mirror true to the server's description of its flow. */
#include "service/replica.h"

#include <stdlib.h>
#include <weft/flow.h>

#include "base/error.h"
#include "base/members.h"
#include "client/definition.h"
#include "service/lineage.h"

/* How long the link of a flow that has gone may take over its last media. */
#define DRAIN_NS (500 * NS_PER_MS)

/* How often a mirror is checked for a second writer, and for the loss of its files. */
#define CHECK_LIVE_NS NS_PER_S
#define CHECK_IDLE_NS (20 * NS_PER_S)

void replica_list(struct replica *replica, const json_t *summary, uint64_t now)
{
    const uint64_t generation = count_in(summary, "generation");

    if (generation != replica->generation) {
        replica->changed_at = now;
        replica->retry_at = 0;
        replica->has_gone = generation == 0;
    }
    replica->generation = generation;
    replica->rests_until = 0;
    if (!summary)
        return;
    condition_read(&replica->source, summary);
    if (replica->source.state == STATE_FAILED)
        return;
    text_printable(replica->label, sizeof replica->label, text_of(summary, "label"));
    text_printable(replica->group, sizeof replica->group, text_of(summary, "group"));
}

void replica_describe(struct replica *replica, json_t *description)
{
    json_decref(replica->description);
    replica->description = json_incref(description);
    replica->described = count_in(description, "generation");
}

bool replica_lacks_description(const struct replica *replica)
{
    return replica->generation != 0 && replica->described != replica->generation &&
           replica->source.state != STATE_FAILED;
}

/* ---- Ending ---- */

void replica_pause(struct replica *replica, struct site *site)
{
    site->links_changed |= task_is_running(&replica->task);
    task_stop(&replica->task);
    mirror_close(&replica->mirror);
    replica->mirrored = replica->rests_until = 0;
}

static void let_go(struct replica *replica, struct site *site, bool keeps_files)
{
    replica_pause(replica, site);
    flow_release(&replica->flow);
    if (!replica->is_claimed)
        return;
    if (!keeps_files)
        site_remove(site, replica->id);
    lineage_unclaim(site->claims, replica->id);
    replica->is_claimed = false;
}

void replica_release(struct replica *replica, struct site *site)
{
    let_go(replica, site, true);
}

void replica_close(struct replica *replica, struct site *site)
{
    replica_release(replica, site);
    json_decref(replica->description);
}

/* ---- Beginning. What fails sets the obstacle. ---- */

static bool fail(struct replica *replica)
{
    return condition_set(&replica->obstacle, STATE_FAILED, "%s", weft_last_error());
}

static bool refuse_clash(struct replica *replica, const struct site *site)
{
    return condition_set(&replica->obstacle, STATE_REFUSED,
                         "clash: a local writer has flow %s in %s", replica->id, site->name);
}

static bool check_description(struct replica *replica, const struct site *site)
{
    const json_t *via = json_object_get(replica->description, "via"), *hop;
    json_t *definition =
        json_parse_string(text_of(replica->description, "definition"), "the flow's definition");
    char id[FLOW_ID_SIZE];
    size_t i;

    if (!definition)
        return fail(replica);
    const bool is_own = id_read(id, definition_id(definition)) && strcmp(id, replica->id) == 0;
    json_decref(definition);
    if (!is_own || json_array_size(via) == 0)
        return condition_set(&replica->obstacle, STATE_FAILED,
                             "its description has another flow's id, or no origin");

    json_array_foreach (via, i, hop)
        if (strcmp(text_of(hop, "id"), text_of(site->hop, "id")) == 0)
            return condition_set(&replica->obstacle, STATE_REFUSED,
                                 "loop: it has been through this domain, %s, on its way to %s",
                                 text_of(hop, "name"), site->source);
    return json_array_size(via) <= LIMIT_HOPS ||
           condition_set(&replica->obstacle, STATE_REFUSED, "it has come through over %d domains",
                         LIMIT_HOPS);
}

static bool has_same_definition(const struct replica *replica, const struct site *site)
{
    char *stored = definition_stored_text(site->domain.instance, replica->id);
    const bool same = stored && strcmp(stored, text_of(replica->description, "definition")) == 0;

    free(stored);
    return same;
}

static bool claim(struct replica *replica, const struct site *site)
{
    bool has_writer = false;

    if (!lineage_claim(site->claims, replica->id))
        return condition_set(&replica->obstacle, STATE_REFUSED,
                             "clash: another pull mirrors flow %s into %s", replica->id,
                             site->name);
    mxlIsFlowActive(site->domain.instance, replica->id, &has_writer);
    replica->is_claimed = !has_writer;
    if (has_writer)
        lineage_unclaim(site->claims, replica->id);
    return replica->is_claimed || refuse_clash(replica, site);
}

/* The source's hints, where they are ones that a writer may give. */
static void word_options(const json_t *description, char *options, size_t size)
{
    const uint32_t commit = (uint32_t)count_in(description, "commit_batch");
    const uint32_t sync = (uint32_t)count_in(description, "sync_batch");

    if (commit == 0)
        text_copy(options, size, "{\"keepFiles\": true}");
    else
        snprintf(options, size,
                 "{\"keepFiles\": true, \"maxCommitBatchSizeHint\": %u, "
                 "\"maxSyncBatchSizeHint\": %u}",
                 commit, sync >= commit && sync % commit == 0 ? sync : commit);
}

/* Takes up the files that are there if they have the very same definition, for their readers. */
static bool make_flow(struct replica *replica, const struct site *site)
{
    mxlInstance domain = site->domain.instance;
    char options[128];

    if (!has_same_definition(replica, site) &&
        weft_flow_remove(domain, replica->id) == MXL_ERR_CONFLICT)
        return refuse_clash(replica, site);
    word_options(replica->description, options, sizeof options);
    const mxlStatus status = flow_create_from_text(
        &replica->flow, domain, text_of(replica->description, "definition"), options);
    if (status == MXL_ERR_CONFLICT)
        return refuse_clash(replica, site);
    return status == MXL_STATUS_OK || fail(replica);
}

static bool step(struct task *task, struct turn *turn)
{
    struct mirror *mirror = &CONTAINER_OF(task, struct replica, task)->mirror;
    const bool goes_on =
        mirror_step(mirror, 0) >= 0 &&
        weft_target_prepare_wait(mirror->target, &turn->fd, &turn->timeout_ms) == MXL_STATUS_OK;

    turn->status = mirror_status(mirror);
    return goes_on;
}

static bool listen_for_media(struct replica *replica, struct site *site, const struct loop *loop)
{
    return (queues_start(&site->queues, site->domain.fabrics, loop->workers) &&
            mirror_open(&replica->mirror, &replica->flow, site->domain.fabrics, &site->transport) &&
            task_start(&replica->task, loop->workers, step, NULL,
                       flow_byte_rate(&replica->flow.info))) ||
           fail(replica);
}

static bool follow_description(struct replica *replica, struct site *site, const struct loop *loop)
{
    if (!check_description(replica, site))
        return false;
    if (replica->flow.writer && !has_same_definition(replica, site))
        let_go(replica, site, false);
    if (!task_is_running(&replica->task) && !workers_have_room(loop->workers))
        return fail(replica);
    if (!replica->is_claimed && !claim(replica, site))
        return false;
    /* Before the flow is there, so that no server of this domain takes it for an original. */
    if (!lineage_write(site->domain.path, replica->id, site->source,
                       json_object_get(replica->description, "via")))
        return fail(replica);
    return (replica->flow.writer || make_flow(replica, site)) &&
           (task_is_running(&replica->task) || listen_for_media(replica, site, loop));
}

/* ---- Tending ---- */

/* A failure may pass, so the flow stays for its readers. After a refusal it is not ours. */
static void back_off(struct replica *replica, struct site *site, const struct loop *loop)
{
    replica_pause(replica, site);
    if (replica->obstacle.state == STATE_REFUSED || !replica->flow.writer)
        let_go(replica, site, replica->obstacle.state != STATE_REFUSED);
    replica->retry_at = loop->now + RETRY_NS;
}

static void check_mirror(struct replica *replica, struct site *site, const struct loop *loop,
                         const struct link_sample *sample)
{
    const bool is_live = replica->condition.state == STATE_LIVE;

    if (sample->ended) {
        condition_set(&replica->obstacle, STATE_FAILED, "%s", sample->status.reason);
        back_off(replica, site, loop);
        return;
    }
    if (loop->now - replica->checked_at < (is_live ? CHECK_LIVE_NS : CHECK_IDLE_NS))
        return;
    replica->checked_at = loop->now;
    /* The next try makes the flow again, or names the clash. */
    if (weft_flow_writer_check(replica->flow.writer) != MXL_STATUS_OK)
        let_go(replica, site, false);
}

static void judge(struct replica *replica, const struct site *site,
                  const struct link_sample *sample, uint64_t now)
{
    const struct condition *hindrance = site->contact.state        ? &site->contact
                                        : replica->hindrance.state ? &replica->hindrance
                                                                   : NULL;

    if (task_is_running(&replica->task) && replica->source.state != STATE_FAILED)
        condition_of_link(&replica->condition, sample, &replica->flow.info, &replica->source,
                          hindrance, now);
    else if (site->contact.state)
        replica->condition = site->contact;
    else if (replica->generation == 0)
        condition_set(&replica->condition, STATE_CONNECTING, "%s has no such flow", site->source);
    else if (replica->source.state == STATE_FAILED)
        replica->condition = replica->source;
    else if (replica->obstacle.state)
        replica->condition = replica->obstacle;
    else
        condition_set(&replica->condition, STATE_CONNECTING, "its mirror is being made");
}

static bool is_draining(const struct replica *replica, const struct link_sample *sample,
                        uint64_t now)
{
    return task_is_running(&replica->task) && sample->status.state == WEFT_LINK_CONNECTED &&
           now < replica->changed_at + DRAIN_NS;
}

static void clear_away(struct replica *replica, struct site *site, const struct loop *loop)
{
    if (replica->flow.writer)
        loop->say("flow %s (%s) %s: gone, or no longer chosen; its mirror is removed", replica->id,
                  replica->label, site->whence);
    /* An earlier run's mirror, or the record of one that could not be made, has no claim on it. */
    let_go(replica, site, false);
    site_remove_kept(site, replica->id);
    replica->has_gone = false;
}

static void catch_up(struct replica *replica, struct site *site, struct loop *loop)
{
    if (replica->has_gone) {
        if (loop_has_time(loop))
            clear_away(replica, site, loop);
        return;
    }
    if (replica->described != replica->generation || loop->now < replica->retry_at ||
        !loop_has_time(loop))
        return;
    replica->obstacle.state = STATE_UNKNOWN;
    if (!follow_description(replica, site, loop)) {
        back_off(replica, site, loop);
        return;
    }
    replica->mirrored = replica->generation;
    replica->checked_at = loop->now;
    site->links_changed = true;
}

bool replica_tend(struct replica *replica, struct site *site, struct loop *loop)
{
    struct link_sample sample;

    if (loop->now < replica->rests_until)
        return true;
    task_sample(&replica->task, &sample);
    if (task_is_running(&replica->task))
        check_mirror(replica, site, loop, &sample);
    const bool is_behind = replica->mirrored != replica->generation || replica->has_gone;
    if (is_behind && !is_draining(replica, &sample, loop->now)) {
        catch_up(replica, site, loop);
        task_sample(&replica->task, &sample);
    }
    if (replica->generation == 0 && !replica->has_gone && !replica->is_named)
        return false;

    judge(replica, site, &sample, loop->now);
    replica->lag_ms = link_lag_ms(&sample, replica->condition.state, &replica->flow.info);
    history_note(&replica->history, loop->now, sample.status.units, sample.status.lost,
                 replica->lag_ms);
    journal_note(&replica->journal, loop, replica->id, replica->label, site->whence,
                 &replica->condition);
    if (!is_behind && journal_is_idle(&replica->journal))
        replica->rests_until = loop->now + REST_NS;
    return true;
}

json_t *replica_link(const struct replica *replica)
{
    if (!task_is_running(&replica->task))
        return NULL;
    return json_pack("{ss so ss}", "id", replica->id, "generation", count_json(replica->mirrored),
                     "target", replica->mirror.info);
}

json_t *replica_report(struct replica *replica, const struct site *site)
{
    struct link_sample sample;

    task_sample(&replica->task, &sample);
    judge(replica, site, &sample, clock_now_ns());
    json_t *flow = report_flow(&(struct flow_report){
        .role = "mirror",
        .domain = site->name,
        .id = replica->id,
        .label = replica->label,
        .group = replica->group,
        .format = &replica->flow.info,
        .condition = &replica->condition,
        .history = &replica->history,
        .lag_ms = link_lag_ms(&sample, replica->condition.state, &replica->flow.info),
        .via = json_object_get(replica->description, "via"),
    });
    json_array_append_new(
        json_object_get(flow, "links"),
        report_link("target", site->source, &sample, &replica->condition, &replica->flow.info));
    return flow;
}
