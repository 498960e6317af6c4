#include "service/nmos/nmos.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json_fields.h"
#include "replicate/demand.h"
#include "replicate/destination.h"
#include "service/nmos/locality.h"
#include "service/nmos/watcher.h"

struct nmos {
    struct api_url url;
    struct nmos_watcher *watcher;
    struct nmos_findings *findings; /* the latest */
    struct control_loop *loop;

    /* Each Receiver's entry in the status, by id. One with a flow and a domain holds a demand. */
    json_t *reports;
    struct state_log state_log;
};

bool nmos_check(const json_t *settings)
{
    const char *registry = text_or_null(settings, "nmos_registry");
    const json_t *nodes = json_object_get(settings, "nmos_nodes");
    struct api_url url;

    if (!registry)
        return (!nodes && !json_object_get(settings, "nmos_ca_file")) ||
               FAIL(false, "the other NMOS settings need --nmos-registry (\"nmos_registry\")");
    if (json_array_size(json_object_get(settings, "pull")) == 0)
        return FAIL(false, "it pulls nothing, so it has no use for an NMOS registry");
    if (json_array_size(nodes) > NMOS_LIMIT_HOSTS)
        return FAIL(false, "\"nmos_nodes\" has over %d items", NMOS_LIMIT_HOSTS);
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (!locality_check(json_string_value(json_array_get(nodes, i))))
            return false;
    return api_url_of_registry(&url, registry);
}

void nmos_imply(json_t *settings)
{
    json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(settings, "pull"), i, entry)
        if (text_or_null(settings, "nmos_registry") && !json_object_get(entry, "on_demand"))
            json_object_set_new(entry, "on_demand", json_true());
}

static bool is_demand(const json_t *report)
{
    return *text_of(report, "flow_id") && *text_of(report, "domain");
}

/* New demand is declared before the old is withdrawn, so a flow that stays wanted never lapses. */
static void replace_reports(struct nmos *nmos, json_t *reports)
{
    json_t *report;
    const char *id;

    json_object_foreach (reports, id, report)
        if (is_demand(report) &&
            !demand_declare(text_of(report, "domain"), text_of(report, "flow_id"), nmos->loop))
            json_object_set_new(report, "domain", json_string(""));
    json_object_foreach (nmos->reports, id, report)
        if (is_demand(report))
            demand_withdraw(text_of(report, "domain"), text_of(report, "flow_id"), nmos->loop);
    json_decref(nmos->reports);
    nmos->reports = reports;
}

struct nmos *nmos_open(const json_t *settings, const struct nmos *earlier,
                       struct control_loop *loop)
{
    struct nmos *nmos = calloc(1, sizeof *nmos);

    if (!nmos)
        return FAIL(NULL, "no memory to follow NMOS");
    nmos->loop = loop;
    if (api_url_of_registry(&nmos->url, text_of(settings, "nmos_registry")))
        nmos->watcher = watcher_start(&nmos->url, json_object_get(settings, "nmos_nodes"),
                                      text_or_null(settings, "nmos_ca_file"),
                                      earlier ? earlier->findings : NULL);
    if (nmos->watcher && (nmos->findings = watcher_take(nmos->watcher))) {
        replace_reports(nmos, earlier ? json_deep_copy(earlier->reports) : NULL);
        return nmos;
    }
    nmos_close(nmos);
    return NULL;
}

void nmos_close(struct nmos *nmos)
{
    if (!nmos)
        return;
    watcher_stop(nmos->watcher);
    free(nmos->findings);
    replace_reports(nmos, NULL);
    free(nmos);
}

/* The ids of the destinations, in their order. A user may edit domain_def.json at any time. */
static json_t *read_domain_ids(void)
{
    json_t *ids = json_array();

    for (const struct destination *each = destinations(); each; each = each->next) {
        char path[PATH_MAX], id[FLOW_ID_SIZE] = "";
        size_t size;
        snprintf(path, sizeof path, "%s/domain_def.json", each->local.name);
        char *text = file_read_regular(path, LIMIT_DEFINITION, &size);
        json_t *definition = text ? json_parse_object(text, size, path) : NULL;
        free(text);
        id_read(id, text_or_null(definition, "id"));
        json_array_append_new(ids, json_string(id));
        json_decref(definition);
    }
    return ids;
}

/* Finds the domain that a Receiver reads, or gives NULL and the last error. */
static struct destination *find_domain(const struct nmos_connection *connection, const json_t *ids)
{
    const char *id = *connection->domain_id ? connection->domain_id : connection->sent_domain_id;
    size_t i = 0;

    for (struct destination *each = destinations(); each && *id; each = each->next)
        if (strcmp(id, json_string_value(json_array_get(ids, i++))) == 0)
            return each;
    if (*connection->domain_id)
        return FAIL(NULL,
                    "it reads the domain %s, and no domain that is pulled into has that id "
                    "in its domain_def.json",
                    id);
    /* A controller may have copied the Sender's domain id, which the Receiver then disregards. */
    if (json_array_size(ids) == 1)
        return destinations();
    return FAIL(NULL, "it does not say which of the %zu domains it reads", json_array_size(ids));
}

static bool has_flow(const struct destination *destination, const char *id)
{
    return sorted_map_find(&destination->flows, id) || domain_has_flow(destination->local.name, id);
}

static json_t *report_receiver(const struct nmos_receiver *receiver, const json_t *domain_ids)
{
    const char *flow_id = receiver->connection.flow_id, *state = "connected", *reason = "";
    struct destination *destination = find_domain(&receiver->connection, domain_ids);

    if (*receiver->trouble) {
        state = "failed";
        reason = receiver->trouble;
    } else if (!*flow_id && (destination || !*receiver->connection.domain_id)) {
        state = "disconnected";
    } else if (!destination) {
        state = "ignored";
        reason = weft_last_error();
    } else if (!has_flow(destination, flow_id)) {
        state = "waiting";
        reason = "no server offers its flow, or the flow is not among those chosen";
    }
    return json_pack("{ss ss ss so ss so}", "id", receiver->id, "label", receiver->label, "state",
                     state, "reason", text_json(reason), "flow_id", flow_id, "domain",
                     text_json(destination ? destination->local.name : ""));
}

static void log_change(const json_t *before, const json_t *after, const struct control_loop *loop)
{
    const json_t *named = after ? after : before;
    const char *was = before ? text_of(before, "state") : "disconnected";
    const char *state = after ? text_of(after, "state") : "gone";
    const char *flow_id = text_of(after, "flow_id"), *reason = text_of(after, "reason");

    if (strcmp(was, state) != 0 || strcmp(text_of(before, "flow_id"), flow_id) != 0)
        loop->log("NMOS receiver %s (%s): %s%s%s%s%s", text_of(named, "id"),
                  text_of(named, "label"), state, *flow_id ? ", flow " : "", flow_id,
                  *reason ? ": " : "", reason);
}

void nmos_update(struct nmos *nmos)
{
    if (!nmos || !nmos->loop->is_tick)
        return;
    const struct control_loop *loop = nmos->loop;
    struct nmos_findings *latest = watcher_take(nmos->watcher);
    if (latest) {
        free(nmos->findings);
        nmos->findings = latest;
    }
    const struct oper_status *status = &nmos->findings->status;
    if (state_log_is_due(&nmos->state_log, status, loop->now))
        loop->log("NMOS registry %s: %s%s%s", nmos->url.text, state_name(status->state),
                  *status->reason ? ": " : "", status->reason);

    json_t *domain_ids = nmos->findings->count ? read_domain_ids() : NULL;
    json_t *reports = json_object(), *before;
    const char *id;
    for (size_t i = 0; i < nmos->findings->count; i++) {
        const struct nmos_receiver *receiver = &nmos->findings->receivers[i];
        json_t *report = report_receiver(receiver, domain_ids);
        log_change(json_object_get(nmos->reports, receiver->id), report, loop);
        json_object_set_new(reports, receiver->id, report);
    }
    json_object_foreach (nmos->reports, id, before)
        if (!json_object_get(reports, id))
            log_change(before, NULL, loop);
    json_decref(domain_ids);
    replace_reports(nmos, reports);
}

void nmos_report(const struct nmos *nmos, json_t *status)
{
    json_t *report;
    const char *id;

    if (!nmos)
        return;
    json_t *receivers = json_array();
    json_object_foreach (nmos->reports, id, report)
        json_array_append(receivers, report);
    json_object_set_new(status, "nmos",
                        json_pack("{ss ss ss so}", "url", nmos->url.text, "state",
                                  state_name(nmos->findings->status.state), "reason",
                                  nmos->findings->status.reason, "receivers", receivers));
}
