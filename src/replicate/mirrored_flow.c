/* Makes a mirrored flow's files, keeps them true to its source, and removes them. */
#include "replicate/mirrored_flow.h"

#include <stdio.h>
#include <string.h>
#include <weft/flow.h>

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/definition.h"
#include "format/definition.h"
#include "replicate/demand.h"
#include "replicate/replica.h"

/* How often a mirror is checked for a second writer, and for the loss of its files. */
#define CHECK_LIVE_NS NS_PER_S
#define CHECK_SPACING_NS (10 * NS_PER_MS) /* so a domain's live mirrors get 100 checks a second */
#define CHECK_IDLE_NS (20 * NS_PER_S)
#define CHECK_UNWANTED_NS (120 * NS_PER_S) /* its watch tells of a removal at once */

void mirrored_flow_open(struct mirrored_flow *flow, struct mirror_domain *local)
{
    flow->local = local;
    thread_init_mutex(&flow->writer.lock);
}

void mirrored_flow_close(struct mirrored_flow *flow)
{
    mirrored_flow_release(flow, false);
    pthread_mutex_destroy(&flow->writer.lock);
}

bool mirrored_flow_is_offered(const struct mirrored_flow *flow, const struct replica *except)
{
    const struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        if (replica != except && replica->generation != 0 && !replica->is_loop)
            return true;
    return false;
}

/*
 * A link to a placeholder is demand there, so hosts that pull from each other could keep a flow
 * wanted for ever. They cannot if each link to one leads nearer to the flow's origin. And a server
 * sends a flow to a domain only once, however many pullers ask for it at one address.
 */
static bool is_needless(const struct replica *replica, const struct replica *other)
{
    if (other->phase == REPLICA_RECEIVING &&
        strcmp(other->upstream->url, replica->upstream->url) == 0)
        return true;
    return replica->description.is_on_demand && other->generation != 0 && !other->is_loop &&
           other->upstream->contact.state == STATE_CONNECTED && other->description.via.count > 0 &&
           other->description.via.count < replica->description.via.count;
}

bool mirrored_flow_needs_link(const struct mirrored_flow *flow, const struct replica *replica)
{
    const struct replica *other;

    if (!mirrored_flow_is_wanted(flow))
        return false;
    LIST_FOREACH (other, &flow->replicas, siblings)
        if (other != replica && is_needless(replica, other))
            return false;
    return true;
}

void mirrored_flow_wake_replicas(struct mirrored_flow *flow, struct control_loop *loop)
{
    struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        replica->retry_at = replica->skip_until = 0;
    loop->run_again = true;
}

/* ---- Giving it up ---- */

static void stop_concealing(struct mirrored_flow *flow)
{
    task_stop(&flow->concealing);
    concealer_close(&flow->writer.concealer);
    flow->writer.totals = (weft_link_status){0};
}

static void unclaim(const struct mirrored_flow *flow, bool removes_files)
{
    if (removes_files)
        mirror_domain_remove(flow->local, flow->id);
    mirror_domain_unclaim(flow->local, flow->id);
}

void mirrored_flow_release(struct mirrored_flow *flow, bool removes_files)
{
    struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        replica_restart(replica);
    flow->kept_until = 0;
    flow->is_awaited = false;
    flow->recorded = NULL;
    if (!flow->maker && !flow->flow.writer)
        return;
    stop_concealing(flow);
    maker_cancel(&flow->maker);
    demand_forget(flow);
    flow_release(&flow->flow);
    flow->stage = MIRROR_ABSENT;
    unclaim(flow, removes_files);
}

/* ---- Making it. A function that fails here sets the replica's local error. ---- */

static bool refuse_clash(struct replica *replica)
{
    return oper_status_set(&replica->local_error, STATE_REFUSED,
                           "clash: a local writer has flow %s in %s", replica->id,
                           replica->mirrored->local->name);
}

/*
 * Whether the files can stay, so that their readers carry on. They can if the source is still the
 * same flow, whose definition was rewritten, or if it was made again under other names. Where the
 * flow can have several sources, the same format is enough.
 */
static bool files_fit(const struct mirrored_flow *flow, const struct replica *replica)
{
    const char *wanted = replica->description.definition;
    const bool is_same_flow = flow->flow.writer && replica->link.generation == replica->generation;
    char *stored = definition_stored_text(flow->local->domain.instance, flow->id);
    const bool fit = stored && (is_same_flow || replica_may_have_backup(replica)
                                    ? definition_same_format(stored, wanted)
                                    : definition_same_but_for_names(stored, wanted));

    free(stored);
    return fit;
}

static bool write_record(struct mirrored_flow *flow, const struct replica *replica)
{
    flow->recorded = replica;
    return mirror_domain_record(flow->local, flow->id, replica->upstream->url,
                                &replica->description.via);
}

/* Media matters more than its label, so a failure here is only logged. */
static void update_definition(const struct mirrored_flow *flow, const struct replica *replica,
                              const struct control_loop *loop)
{
    const struct domain *domain = &flow->local->domain;
    char *stored = definition_stored_text(domain->instance, flow->id);
    char *wanted = definition_repair(replica->description.definition);

    if (stored && wanted && strcmp(stored, wanted) != 0 &&
        !domain_replace_definition(domain, flow->id, wanted))
        loop->log("flow %s keeps its old definition: %s", flow->id, weft_last_error());
    free(wanted);
    free(stored);
}

/* Another process that pulls the flow from one of our servers is taken for the one we replace. */
static bool refuse_claimed(struct mirrored_flow *flow, struct replica *replica)
{
    char source[sizeof replica->upstream->url];
    const struct replica *other;

    mirror_domain_source(flow->local, flow->id, source, sizeof source);
    LIST_FOREACH (other, &flow->replicas, siblings)
        flow->is_awaited |= strcmp(other->upstream->url, source) == 0;
    if (flow->is_awaited)
        return oper_status_set(
            &replica->local_error, STATE_STANDBY,
            "another pull mirrors it from %s; this one takes over when that ends", source);
    return oper_status_set(&replica->local_error, STATE_REFUSED,
                           "clash: another pull mirrors flow %s into %s, from %s", flow->id,
                           flow->local->name, source);
}

static bool claim(struct mirrored_flow *flow, struct replica *replica)
{
    flow->is_awaited = false;
    if (!mirror_domain_claim(flow->local, flow->id))
        return refuse_claimed(flow, replica);
    const bool has_writer = domain_has_writer(&flow->local->domain, flow->id);
    if (has_writer)
        unclaim(flow, false);
    return !has_writer || refuse_clash(replica);
}

/* Passes the source's batch hints on, corrected if a writer would not be allowed to give them. */
static void format_writer_options(const struct replica *replica, char *options, size_t size)
{
    const uint32_t commit = replica->description.commit_batch,
                   sync = replica->description.sync_batch;
    char hints[96] = "";

    if (commit != 0)
        snprintf(hints, sizeof hints,
                 ", \"maxCommitBatchSizeHint\": %u, \"maxSyncBatchSizeHint\": %u", commit,
                 sync >= commit && sync % commit == 0 ? sync : commit);
    snprintf(options, size, "{\"keepFiles\": true, \"placeholder\": %s%s}",
             replica->upstream->is_on_demand ? "true" : "false", hints);
}

static bool start_maker(struct mirrored_flow *flow, struct replica *replica)
{
    mxlInstance domain = flow->local->domain.instance;
    char options[160];

    if (!files_fit(flow, replica) && weft_flow_remove(domain, flow->id) == MXL_ERR_CONFLICT)
        return refuse_clash(replica);
    format_writer_options(replica, options, sizeof options);
    flow->concealment = replica->upstream->concealment;
    flow->maker =
        maker_start(domain, replica->description.definition, options, replica->upstream->nic_cpus);
    flow->is_placeholder = replica->upstream->is_on_demand;
    flow->stage = flow->maker ? MIRROR_MAKING : MIRROR_ABSENT;
    return flow->maker || replica_fail(replica);
}

static bool conceal(struct task *task, struct step_result *outcome)
{
    struct mirror_writer *writer = &CONTAINER_OF(task, struct mirrored_flow, concealing)->writer;

    pthread_mutex_lock(&writer->lock);
    const uint64_t now = clock_now_ns(), due = concealer_step(&writer->concealer, now);
    pthread_mutex_unlock(&writer->lock);
    *outcome = (struct step_result){.fd = -1, .timeout_ms = (int)howmany(due - now, NS_PER_MS)};
    return true;
}

static bool start_concealing(struct mirrored_flow *flow, struct workers *workers)
{
    /* Nobody can tell that an event is due. */
    return flow->concealment == CONCEAL_NOTHING || flow_has_events(&flow->flow.info) ||
           (concealer_open(&flow->writer.concealer, &flow->flow, flow->concealment) &&
            task_start(&flow->concealing, workers, conceal, NULL, 0));
}

static void become_bare(struct mirrored_flow *flow, struct control_loop *loop)
{
    flow->stage = MIRROR_BARE;
    flow->has_memory = weft_placeholder_demand(flow->flow.writer) != WEFT_DEMAND_NONE;
    flow->demand.look_at = 0;
    demand_update(flow, loop);
}

static bool collect(struct mirrored_flow *flow, struct replica *replica, struct control_loop *loop)
{
    const mxlStatus status = maker_poll(&flow->maker, loop, &flow->flow);

    if (flow->maker)
        return false;
    flow->checked_at = loop->now;
    flow->stage = status == MXL_STATUS_OK ? MIRROR_FILLED : MIRROR_ABSENT;
    if (status == MXL_STATUS_OK && flow->is_placeholder)
        become_bare(flow, loop);
    if (status == MXL_STATUS_OK && (flow->is_placeholder || start_concealing(flow, loop->workers)))
        return true;
    if (status == MXL_ERR_PERMISSION_DENIED)
        mirror_domain_advise(flow->local, flow->id);
    if (status == MXL_ERR_CONFLICT)
        refuse_clash(replica);
    else
        replica_fail(replica);
    if (status == MXL_STATUS_OK)
        mirrored_flow_release(flow, false);
    else
        unclaim(flow, status == MXL_ERR_CONFLICT);
    return false;
}

static bool make(struct mirrored_flow *flow, struct replica *replica, struct control_loop *loop)
{
    if (!claim(flow, replica))
        return false;
    /* The record comes first, or a server of this domain could take the flow for an original. */
    if ((write_record(flow, replica) || replica_fail(replica)) && start_maker(flow, replica))
        return collect(flow, replica, loop);
    unclaim(flow, replica->local_error.state == STATE_REFUSED);
    return false;
}

/* Another replica that fills the flow, and so decides its format. */
static const struct replica *find_rival(const struct mirrored_flow *flow,
                                        const struct replica *replica)
{
    const struct replica *other;

    LIST_FOREACH (other, &flow->replicas, siblings)
        if (other != replica && other->phase == REPLICA_RECEIVING &&
            (other->source.state == STATE_LIVE || replica->source.state != STATE_LIVE))
            return other;
    return NULL;
}

bool mirrored_flow_prepare(struct mirrored_flow *flow, struct replica *replica,
                           struct control_loop *loop)
{
    if (flow->stage == MIRROR_MAKING && !collect(flow, replica, loop))
        return false;

    const bool conceals_alike = flow->concealment == replica->upstream->concealment;
    if (flow->flow.writer && !(conceals_alike && files_fit(flow, replica))) {
        const struct replica *rival = find_rival(flow, replica);
        if (rival)
            return oper_status_set(&replica->local_error, STATE_REFUSED,
                                   "clash: the mirror comes from %s, which has another %s",
                                   rival->upstream->url, conceals_alike ? "format" : "--conceal");
        mirrored_flow_release(flow, false);
    }
    if (!flow->flow.writer && !make(flow, replica, loop))
        return false;
    flow->kept_until = 0;
    if (flow->recorded && flow->recorded != replica)
        return true;
    update_definition(flow, replica, loop);
    return write_record(flow, replica) || replica_fail(replica);
}

/* ---- Filling and emptying a placeholder ---- */

/* Returns MXL_ERR_NOT_READY while the maker is at work. */
static mxlStatus finish_job(struct mirrored_flow *flow, struct control_loop *loop)
{
    const bool was_filling = flow->stage == MIRROR_FILLING;
    const mxlStatus status = maker_poll(&flow->maker, loop, &flow->flow);

    if (flow->maker)
        return status;
    if (status == MXL_STATUS_OK ? was_filling : flow->was_filled) {
        flow->stage = MIRROR_FILLED;
        flow->has_memory = true;
        if (!start_concealing(flow, loop->workers))
            loop->log("flow %s is not concealed: %s", flow->id, weft_last_error());
    } else if (was_filling) {
        flow->stage = MIRROR_BARE;
    } else {
        become_bare(flow, loop);
    }
    return status;
}

static bool start_job(struct mirrored_flow *flow, enum mirror_stage stage, maker_job *job,
                      cpu_set_t cpus)
{
    if (!(flow->maker = maker_start_on(&flow->flow, job, cpus)))
        return false;
    flow->was_filled = flow->stage == MIRROR_FILLED;
    flow->stage = stage;
    return true;
}

bool mirrored_flow_fill(struct mirrored_flow *flow, struct replica *replica,
                        struct control_loop *loop)
{
    if (flow->stage == MIRROR_EMPTYING)
        finish_job(flow, loop);
    if (flow->stage == MIRROR_BARE &&
        !start_job(flow, MIRROR_FILLING, weft_placeholder_fill, replica->upstream->nic_cpus))
        return replica_fail(replica);
    if (flow->stage == MIRROR_FILLING && finish_job(flow, loop) != MXL_STATUS_OK && !flow->maker) {
        replica_fail(replica);
        oper_status_advise(&replica->local_error,
                           "make room in the domain, or read fewer flows; it is tried each second");
    }
    return flow->stage == MIRROR_FILLED;
}

static bool has_link(const struct mirrored_flow *flow)
{
    const struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        if (task_is_running(&replica->task))
            return true;
    return false;
}

/* A replica that is starting collects the outcome of a filling itself, to report it. */
static bool has_starter(const struct mirrored_flow *flow)
{
    const struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        if (replica->phase == REPLICA_STARTING)
            return true;
    return false;
}

static void follow_demand(struct mirrored_flow *flow, struct control_loop *loop)
{
    if (flow->stage == MIRROR_EMPTYING || (flow->stage == MIRROR_FILLING && !has_starter(flow)))
        finish_job(flow, loop);
    if (flow->maker)
        return;

    const bool has_looked = loop->now >= flow->demand.look_at;
    demand_update(flow, loop);
    if (!has_looked || mirrored_flow_is_wanted(flow) || !flow->has_memory || has_link(flow))
        return;
    stop_concealing(flow);
    flow->concealed_at = 0; /* what was made up after the links closed was no outage */
    loop->run_again |= start_job(flow, MIRROR_EMPTYING, weft_placeholder_empty, (cpu_set_t){0});
}

void mirrored_flow_retry(struct mirrored_flow *flow)
{
    struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        if (flow->is_awaited)
            replica->retry_at = replica->skip_until = 0;
    flow->is_awaited = false;
}

/* ---- Keeping it ---- */

/* Its replicas then make the flow anew, or report the clash. */
static void check_files(struct mirrored_flow *flow, size_t flow_count,
                        const struct control_loop *loop)
{
    const bool is_live = state_has_media(flow->status.state);

    if (flow->checked_at != 0 &&
        loop->now - flow->checked_at < (is_live ? MAX(CHECK_LIVE_NS, flow_count * CHECK_SPACING_NS)
                                        : mirrored_flow_is_wanted(flow) ? CHECK_IDLE_NS
                                                                        : CHECK_UNWANTED_NS))
        return;
    flow->checked_at = loop->now;

    const mxlStatus status = weft_flow_writer_check(flow->flow.writer);
    if (status == MXL_ERR_FLOW_INVALID)
        loop->log("%s; the mirror is made again", weft_last_error());
    if (status != MXL_STATUS_OK)
        mirrored_flow_release(flow, true);
}

/* The puller that took the flow whether read or not has gone, so it is to become a placeholder. */
static bool is_only_on_demand(const struct mirrored_flow *flow)
{
    const struct replica *replica;

    LIST_FOREACH (replica, &flow->replicas, siblings)
        if (!replica->upstream->is_on_demand && replica->phase != REPLICA_ABSENT)
            return false;
    return mirrored_flow_is_offered(flow, NULL);
}

/* Servers of this domain, and its readers, learn from the files where the flow now comes from. */
static void follow_carrier(struct mirrored_flow *flow, const struct control_loop *loop)
{
    const struct replica *carrier = flow->carrier, *recorded = flow->recorded;

    if (!carrier || carrier == recorded || carrier->phase != REPLICA_RECEIVING ||
        !state_has_media(carrier->status.state))
        return;
    loop->log("flow %s (%s) now comes from %s", flow->id, flow->label, carrier->upstream->url);
    update_definition(flow, carrier, loop);
    if (!write_record(flow, carrier))
        loop->log("flow %s keeps its old record: %s", flow->id, weft_last_error());
}

bool mirrored_flow_update(struct mirrored_flow *flow, size_t flow_count, struct control_loop *loop)
{
    if (flow->kept_until != 0 && loop->now >= flow->kept_until) {
        if (!mirrored_flow_is_offered(flow, NULL)) {
            loop->log("flow %s (%s): no server has offered it again; its mirror is removed",
                      flow->id, flow->label);
            mirrored_flow_release(flow, true);
        }
        flow->kept_until = 0;
    }
    if (LIST_EMPTY(&flow->replicas) && flow->kept_until == 0)
        return false;
    if (flow->is_placeholder && flow->flow.writer)
        follow_demand(flow, loop);
    if (!flow->is_due && flow->kept_until == 0)
        return true;
    flow->is_due = false;

    if (flow->flow.writer && !flow->maker)
        check_files(flow, flow_count, loop);
    if (flow->flow.writer && !flow->is_placeholder && is_only_on_demand(flow))
        mirrored_flow_release(flow, false);
    mirrored_flow_assess(flow, loop->now);
    follow_carrier(flow, loop);
    history_record(&flow->history, loop->now, flow->sample.status.units, flow->sample.status.lost,
                   link_lag_ms(&flow->sample, flow->status.state, &flow->flow.info));

    /* Each replica logs its own link. This adds what is true only of the flow as a whole. */
    if (state_log_is_due(&flow->state_log, &flow->status, loop->now) &&
        (flow->status.cause == CAUSE_PATH_DOWN || flow->status.cause == CAUSE_CONCEALING))
        loop->log("flow %s (%s): degraded: %s; %s", flow->id, flow->label, flow->status.reason,
                  flow->status.remedy);
    return true;
}
