#include "replicate/puller.h"

#include <mxl/time.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "replicate/numa.h"

enum {
    SKEW_TO_LOG_MS = 100
};

/* There may be a replica for each listed flow, and as many again for those selected by id. */
static struct replica *add_replica(struct puller *puller, const char *id)
{
    struct replica *replica = puller->replicas.count < 2 * (size_t)LIMIT_FLOWS
                                  ? sorted_map_add(&puller->replicas, id, sizeof *replica)
                                  : NULL;

    if (!replica || replica_open(replica, &puller->upstream))
        return replica;
    sorted_map_remove(&puller->replicas, replica);
    return NULL;
}

static void drop_replica(struct puller *puller, struct replica *replica)
{
    replica_close(replica);
    sorted_map_remove(&puller->replicas, replica);
}

void puller_reselect(struct puller *puller)
{
    const struct sorted_map *ids = &puller->upstream.selection->ids;

    puller->revision = 0;
    puller->upstream.links_changed = true;
    /* A flow that is selected by its id is shown even while the server lacks it. */
    for (size_t i = 0; i < ids->count; i++)
        if (selection_awaits(puller->upstream.selection, ids->items[i]) &&
            !sorted_map_find(&puller->replicas, ids->items[i]))
            add_replica(puller, ids->items[i]);
}

bool puller_open(struct puller *puller, const char *server, const char *remote_domain,
                 const char *path, const struct transport *transport, enum concealment concealment,
                 const struct selection *selection)
{
    struct upstream *upstream = &puller->upstream;

    text_copy(puller->server, sizeof puller->server, server);
    text_copy(puller->remote_domain, sizeof puller->remote_domain, remote_domain);
    snprintf(upstream->url, sizeof upstream->url, "%s%s", server, remote_domain);
    oper_status_set(&upstream->contact, STATE_CONNECTING, "%s has not answered yet", server);
    upstream->selection = selection;
    upstream->concealment = concealment;
    upstream->transport = *transport;
    if (transport->node)
        upstream->nic_cpus = numa_cpus_of_nic(transport->node, NULL);
    upstream->transport.paths = transport->paths ? transport->paths : "failover";
    /* A remote write that is late could land in a picture that has been made up meanwhile. */
    upstream->transport.no_remote_write |= concealment != CONCEAL_NOTHING;
    upstream->destination = destination_open(path);
    puller->skew = SKEW_UNKNOWN;
    puller->sweep_at = clock_deadline(MOVE_NS);
    if (upstream->destination)
        puller_reselect(puller);
    return upstream->destination != NULL;
}

void puller_set_priority(struct puller *puller, uint32_t priority)
{
    if (priority == puller->upstream.priority)
        return;
    puller->upstream.priority = priority;
    for (size_t i = 0; i < puller->replicas.count; i++)
        replica_reprioritize(puller->replicas.items[i]);
}

void puller_set_demand(struct puller *puller, bool is_on_demand, uint64_t linger_ns)
{
    const bool changes = is_on_demand != puller->upstream.is_on_demand;

    puller->upstream.is_on_demand = is_on_demand;
    puller->upstream.linger_ns = is_on_demand ? linger_ns : 0;
    for (size_t i = 0; changes && i < puller->replicas.count; i++) {
        struct replica *replica = puller->replicas.items[i];
        replica->skip_until = replica->mirrored->demand.look_at = 0;
    }
}

static void stop_listening(struct puller *puller)
{
    puller->upstream.lanes.is_closing = true;
    for (size_t i = 0; i < puller->replicas.count; i++)
        replica_stop_listening(puller->replicas.items[i]);
    puller->upstream.lanes.is_closing = false;
}

void puller_close(struct puller *puller)
{
    stop_listening(puller);
    while (puller->replicas.count > 0)
        drop_replica(puller, puller->replicas.items[puller->replicas.count - 1]);
    destination_close(puller->upstream.destination);
}

static void log_contact(struct puller *puller, const struct control_loop *loop)
{
    const struct upstream *upstream = &puller->upstream;
    const bool is_skewed = fabs(puller->skew.ms) > SKEW_TO_LOG_MS + puller->skew.round_trip_ms;

    if (state_log_is_due(&puller->state_log, &upstream->contact, loop->now)) {
        if (puller_is_connected(puller))
            loop->log("pulling from %s into %s", upstream->url, puller_domain(puller)->name);
        else
            loop->log("%s; trying on", upstream->contact.reason);
    }
    if (is_skewed && !puller->has_logged_skew)
        loop->log("the clock of %s is %.3f s %s this host's, so readers here will miss its media; "
                  "check PTP or NTP, and the TAI offset (37 s), on both",
                  puller->server, fabs(puller->skew.ms) / 1000,
                  puller->skew.ms > 0 ? "ahead of" : "behind");
    /* Hysteresis, so that a skew near the threshold is logged only once. */
    if (is_skewed || 2 * fabs(puller->skew.ms) < SKEW_TO_LOG_MS)
        puller->has_logged_skew = is_skewed;
}

void puller_update(struct puller *puller, struct control_loop *loop)
{
    if (!puller->has_swept && puller->sweep_at != 0 && loop->now >= puller->sweep_at)
        puller->revision = puller->sweep_at = 0;
    if (puller->known_contact != puller->upstream.contact.state)
        for (size_t i = 0; i < puller->replicas.count; i++)
            ((struct replica *)puller->replicas.items[i])->skip_until = 0;
    puller->known_contact = puller->upstream.contact.state;
    for (size_t i = 0; i < puller->replicas.count;) {
        if (replica_update(puller->replicas.items[i], loop))
            i++;
        else
            drop_replica(puller, puller->replicas.items[i]);
    }
    log_contact(puller, loop);
}

/* ---- Requests ---- */

static bool must_send_links(const struct puller *puller)
{
    return puller->upstream.links_changed && puller_is_connected(puller);
}

bool puller_is_urgent(const struct puller *puller)
{
    return puller->has_follow_up || must_send_links(puller);
}

static const char *id_of_run(void)
{
    static char id[FLOW_ID_SIZE];

    return *id ? id : id_make(id);
}

/* A list for which there is no memory is left out, and goes with a later request. */
void puller_make_request(struct puller *puller, struct subscription_request *request)
{
    const size_t count = puller->replicas.count;

    *request = (struct subscription_request){.name = puller_domain(puller)->hop.name,
                                             .domain_id = puller_domain(puller)->hop.id,
                                             .run = id_of_run(),
                                             .calls = puller->upstream.lanes.port != 0,
                                             .takes_events = true,
                                             .domain = puller->remote_domain,
                                             .revision = puller->revision,
                                             .skew_ms = puller->skew.ms};
    const bool describes = LIST_RESERVE(request->describe, count);
    const bool sends_links = must_send_links(puller) && LIST_RESERVE(request->links, count);
    const bool complains = LIST_RESERVE(request->errors, count);
    const uint64_t now = clock_now_ns();
    puller->is_resting = true;
    for (size_t i = 0; i < count; i++) {
        const struct replica *replica = puller->replicas.items[i];
        if (replica->phase == REPLICA_AVAILABLE)
            continue;
        puller->is_resting = false;
        if (complains)
            remote_errors_add(&request->errors, replica->id,
                              link_monitor_complaint(&replica->monitor, now));
        if (describes && replica_needs_description(replica))
            request->describe.items[request->describe.count++] = replica->id;
        if (sends_links && task_is_running(&replica->task))
            request->links.items[request->links.count++] = replica->link;
    }
    puller->upstream.links_changed &= !sends_links;
    puller->has_follow_up = false;
}

void puller_reply_is_late(struct puller *puller)
{
    if (puller_is_connected(puller))
        oper_status_set(&puller->upstream.contact, STATE_CONNECTING, "%s does not answer",
                        puller->server);
}

void puller_request_failed(struct puller *puller, const struct oper_status *why)
{
    puller->upstream.contact = *why;
    puller->upstream.links_changed = true; /* the request may have carried them */
}

/* ---- Replies ---- */

/* A server may not know the label or group of a flow that it cannot read. The last ones count. */
static bool is_selected(const struct puller *puller, const struct flow_summary *summary,
                        const struct replica *known)
{
    const bool uses_last = known && summary->state == STATE_FAILED && !*summary->label;

    return selection_matches(puller->upstream.selection, summary->id,
                             uses_last ? known->label : summary->label,
                             uses_last ? known->group : summary->group);
}

static void take_listing(struct puller *puller, const struct summary_list *listing, uint64_t now)
{
    /*
     * Flows may have gone while no puller was running. Only a complete listing can show that.
     * If the domain has other sources, they first get the time to take such a mirror over.
     */
    if (!puller->has_swept && !*puller->trouble &&
        (puller->sweep_at == 0 || puller->upstream.destination->puller_count == 1)) {
        mirror_domain_sweep(puller_domain(puller), puller->upstream.url, listing);
        puller->has_swept = true;
    }
    for (size_t i = 0; i < puller->replicas.count; i++) {
        struct replica *replica = puller->replicas.items[i];
        const struct flow_summary *summary = summary_list_find(listing, replica->id);
        replica->is_unselected = summary && !is_selected(puller, summary, replica);
        replica_take_summary(replica, replica->is_unselected ? NULL : summary, now);
    }
    for (size_t i = 0; i < listing->count; i++) {
        const struct flow_summary *summary = &listing->items[i];
        if (sorted_map_find(&puller->replicas, summary->id) || !is_selected(puller, summary, NULL))
            continue;
        struct replica *replica = add_replica(puller, summary->id);
        if (replica)
            replica_take_summary(replica, summary, now);
    }
}

static void take_remote_errors(struct puller *puller, const struct subscription_reply *reply)
{
    for (size_t i = 0; puller->has_remote_errors && i < puller->replicas.count; i++)
        ((struct replica *)puller->replicas.items[i])->remote_error.state = STATE_NONE;
    puller->has_remote_errors = reply->errors.count > 0;
    for (size_t i = 0; i < reply->errors.count; i++) {
        const struct remote_error *error = &reply->errors.items[i];
        struct replica *replica = sorted_map_find(&puller->replicas, error->id);
        /* Only media that arrives here can make a flow live, whatever the server says. */
        if (replica && state_is_fault(error->state))
            remote_error_status(error, &replica->remote_error);
    }
}

/*
 * Unless the user gave a node, media arrives at the address from which we reach the server. Unless
 * the user gave any address for the server to dial, lanes call it where it answers requests.
 */
static void take_path(struct puller *puller, const struct reply_path *path)
{
    struct transport *transport = &puller->upstream.transport;

    if (transport->node && transport->node != puller->node)
        return;
    if (path->node && *path->node && strcmp(path->node, puller->node) != 0) {
        stop_listening(puller);
        text_copy(puller->node, sizeof puller->node, path->node);
        transport->node = puller->node;
        puller->upstream.nic_cpus = numa_cpus_of_nic(transport->node, NULL);
    }
    if (!transport->advertise && path->server && *path->server)
        lanes_call(&puller->upstream.lanes, path->server, path->server_port);
}

void puller_take_reply(struct puller *puller, struct subscription_reply *reply, uint64_t sent_at,
                       const struct reply_path *path, struct control_loop *loop)
{
    const uint64_t now = clock_now_ns();
    const bool has_new_listing = reply->revision != puller->revision;

    skew_record(&puller->skew, reply->time_ns, mxlGetTime(), now - sent_at, now);
    take_path(puller, path);
    if (reply->has_lanes != puller->upstream.has_lanes)
        stop_listening(puller);
    puller->upstream.has_lanes = reply->has_lanes;
    if (*reply->trouble && !*puller->trouble)
        loop->log("%s: %s", puller->upstream.url, reply->trouble);
    text_printable(puller->trouble, sizeof puller->trouble, reply->trouble);
    if (has_new_listing)
        take_listing(puller, &reply->flows, now);
    for (size_t i = 0; i < reply->descriptions.count; i++) {
        struct flow_description *description = &reply->descriptions.items[i];
        struct replica *replica = sorted_map_find(&puller->replicas, description->id);
        if (replica)
            replica_take_description(replica, description);
    }
    take_remote_errors(puller, reply);

    puller->upstream.contact = (struct oper_status){.state = STATE_CONNECTED};
    puller->upstream.links_changed |= !reply->has_links;
    puller->revision = reply->revision;
    puller->has_follow_up = has_new_listing || reply->descriptions.count > 0;
    loop->run_again |= puller_is_urgent(puller);
}
