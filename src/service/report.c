#include "service/report.h"

#include <limits.h>
#include <mxl/time.h>
#include <unistd.h>

#include "base/json_fields.h"
#include "replicate/bandwidth.h"
#include "service/offers.h"

/* What the status says of a served flow and of a mirror alike. */
struct flow_report {
    const char *role, *domain, *id, *label, *group;
    const struct flow_info *info; /* its kind is 0 if it is not known */
    const struct oper_status *status;
    const struct history *history;
    double lag_ms;
    const struct path_vector *via;
};

static void append(json_t *object, const char *array, json_t *value)
{
    json_array_append_new(json_object_get(object, array), value);
}

static json_t *status_json(const struct oper_status *status)
{
    return json_pack("{ss ss ss ss so*}", "state", state_name(status->state), "reason",
                     status->reason, "cause", cause_name(status->cause), "remedy", status->remedy,
                     "ended_at", status->ended_at ? count_json(status->ended_at) : NULL);
}

static json_t *format_json(const struct flow_info *info)
{
    char description[FORMAT_TEXT_SIZE];

    if (!info->format.kind)
        return json_pack("{ss ss ss ss sn sn}", "kind", "", "media_type", "", "format", "", "unit",
                         "", "nominal_rate", "bits_per_second");
    return json_pack("{ss ss so ss so so}", "kind", flow_kind_name(info), "media_type",
                     info->media_type, "format", text_json(flow_describe(info, description)),
                     "unit", flow_index_name(info), "nominal_rate",
                     measure_json(flow_index_rate(info)), "bits_per_second",
                     measure_json(8 * flow_byte_rate(info)));
}

/* The caller fills in the array "links". */
static json_t *report_flow(const struct flow_report *flow)
{
    json_t *via = json_array();

    for (size_t i = 0; i < flow->via->count; i++)
        json_array_append_new(via, json_string(flow->via->hops[i].name));
    json_t *entry = json_pack("{ss ss so ss ss}", "id", flow->id, "role", flow->role, "domain",
                              text_json(flow->domain), "label", flow->label, "group", flow->group);
    json_object_update_new(entry, status_json(flow->status));
    json_object_update_new(entry, format_json(flow->info));
    json_object_update_new(
        entry, json_pack("{so so so s[]}", "rate", measure_json(history_latest(flow->history).rate),
                         "lag_ms", measure_json(flow->lag_ms), "via", via, "links"));
    return entry;
}

static json_t *report_link(const char *direction, const char *peer,
                           const struct link_sample *sample, const struct oper_status *oper_status,
                           const struct flow_info *info)
{
    const weft_link_status *status = &sample->status;
    json_t *link =
        json_pack("{ss so sb sb so}", "direction", direction, "peer", text_json(peer), "direct",
                  status->direct, "encrypted", status->encrypted, "round_trip_ms",
                  measure_json((double)status->round_trip_ns / NS_PER_MS));

    json_object_set_new(link, "skew_ms", measure_json((double)status->skew_ns / NS_PER_MS));
    json_object_set_new(link, "congested", json_boolean(status->congested));
    json_object_set_new(
        link, "path_bits_per_second",
        measure_json(status->congested ? (double)status->path_bits_per_second : NAN));
    json_object_update_new(link, status_json(oper_status));
    json_object_update_new(
        link,
        json_pack("{so ss so so so so so so so so}", "provider", text_json(status->provider),
                  "path", weft_link_path_name(status->path), "choice", text_json(status->choice),
                  "lag_ms", measure_json(link_lag_ms(sample, oper_status->state, info)),
                  "transfers", count_json(status->transfers), "bytes", count_json(status->bytes),
                  "units", count_json(status->units), "lost", count_json(status->lost), "flagged",
                  count_json(status->flagged), "reconnects", count_json(status->reconnects)));
    return link;
}

static json_t *report_served_flow(const struct sorted_map *subscriptions,
                                  const struct catalog *catalog, const struct served_flow *served)
{
    json_t *flow = report_flow(&(struct flow_report){
        .role = "source",
        .domain = catalog->name,
        .id = served->id,
        .label = served->label,
        .group = served->group,
        .info = &served->flow.info,
        .status = &served->status,
        .history = &served->history,
        .lag_ms = served->lag_ms,
        .via = &served->via,
    });
    struct oper_status with_links = served->status;
    struct link_sample sample;

    for (size_t i = 0; i < subscriptions->count; i++) {
        const struct subscription *each = subscriptions->items[i];
        const struct feed *feed =
            each->catalog == catalog ? sorted_map_find(&each->feeds, served->id) : NULL;
        if (!feed)
            continue;
        task_sample(&feed->task, &sample);
        append(flow, "links",
               report_link("initiator", each->name, &sample, &feed->status, &served->flow.info));
        oper_status_add_link(&with_links, each->name, &feed->status);
    }
    json_object_update_new(flow, status_json(&with_links));
    return flow;
}

static json_t *report_ended_flow(const struct catalog *catalog, const struct ended_flow *ended)
{
    static const struct history none;

    return report_flow(&(struct flow_report){
        .role = "source",
        .domain = catalog->name,
        .id = ended->id,
        .label = ended->info.label,
        .group = ended->group,
        .info = &ended->info,
        .status = &ended->status,
        .history = &none,
        .lag_ms = NAN,
        .via = &(struct path_vector){0},
    });
}

static json_t *report_subscription(const struct subscription *subscription)
{
    const double silent_ms = (double)(clock_now_ns() - subscription->renewed_at) / NS_PER_MS;

    return json_pack("{ss ss ss so so so}", "name", subscription->name, "address",
                     subscription->address, "domain", subscription->catalog->name, "links",
                     count_json(subscription->feeds.count), "skew_ms",
                     measure_json(subscription->skew_ms), "silent_ms", measure_json(silent_ms));
}

/* The links come in the order of their priorities. */
static void report_paths(json_t *flow, const struct mirrored_flow *mirrored)
{
    for (const struct replica *last = NULL, *next;; last = next) {
        const struct replica *replica;

        next = NULL;
        LIST_FOREACH (replica, &mirrored->replicas, siblings)
            if (mirrored_flow_has_link(mirrored, replica) &&
                (!last || replica->upstream->priority > last->upstream->priority) &&
                (!next || replica->upstream->priority < next->upstream->priority))
                next = replica;
        if (!next)
            return;
        append(flow, "links",
               report_link("target", next->upstream->url, &next->sample, &next->status,
                           &mirrored->flow.info));
    }
}

static json_t *report_mirrored_flow(struct mirrored_flow *mirrored)
{
    static const struct path_vector nowhere;
    struct replica *replica;

    LIST_FOREACH (replica, &mirrored->replicas, siblings)
        replica_assess(replica, clock_now_ns());
    mirrored_flow_assess(mirrored, clock_now_ns());

    const struct replica *carrier = mirrored->carrier;
    json_t *flow = report_flow(&(struct flow_report){
        .role = "mirror",
        .domain = mirrored->local->name,
        .id = mirrored->id,
        .label = mirrored->label,
        .group = mirrored->group,
        .info = &mirrored->flow.info,
        .status = &mirrored->status,
        .history = &mirrored->history,
        .lag_ms = link_lag_ms(&mirrored->sample, mirrored->status.state, &mirrored->flow.info),
        .via = carrier ? &carrier->description.via : &nowhere,
    });
    json_object_update_new(flow,
                           json_pack("{ss so so}", "source", carrier ? carrier->upstream->url : "",
                                     "lost", count_json(mirrored->sample.status.lost), "concealed",
                                     count_json(mirrored->concealed)));
    json_object_set_new(flow, "demand", json_string(mirrored_flow_demand_name(mirrored)));
    json_object_set_new(flow, "booked_bits_per_second", measure_json(mirrored->booked));
    report_paths(flow, mirrored);
    return flow;
}

/* A plant has too many placeholders to report them all each second. The rest are only counted. */
static bool is_listed(json_t *status, bool is_available, size_t *room)
{
    if (!is_available)
        return true;
    if (*room == 0) {
        json_t *unlisted = json_object_get(status, "unlisted");
        json_integer_set(unlisted, json_integer_value(unlisted) + 1);
        return false;
    }
    --*room;
    return true;
}

void report_mirrors(json_t *status, size_t most_available)
{
    for (const struct destination *each = destinations(); each; each = each->next) {
        for (size_t i = 0; i < each->flows.count; i++) {
            struct mirrored_flow *flow = each->flows.items[i];
            if (is_listed(status,
                          flow->status.state == STATE_AVAILABLE && !mirrored_flow_is_wanted(flow),
                          &most_available))
                append(status, "flows", report_mirrored_flow(flow));
        }
    }
}

void report_puller(const struct puller *puller, json_t *status)
{
    const struct upstream *upstream = &puller->upstream;
    const bool is_up = puller_is_connected(puller);

    append(status, "sources",
           json_pack("{ss ss ss ss ss so so}", "url", upstream->url, "trouble",
                     is_up ? puller->trouble : "", "domain", puller_domain(puller)->name, "state",
                     state_name(upstream->contact.state), "reason", upstream->contact.reason,
                     "skew_ms", measure_json(is_up ? puller->skew.ms : NAN), "round_trip_ms",
                     measure_json(is_up ? puller->skew.round_trip_ms : NAN)));
}

json_t *report_status(const struct service *service, size_t most_available)
{
    size_t room = most_available;
    const struct sorted_map *subscriptions = &service->subscriptions;
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    json_t *status =
        json_pack("{ss so so s[] s[] s[] s[] si sb}", "version", WEFT_VERSION, "host",
                  text_json(host), "time_ns", count_json(mxlGetTime()), "domains", "pullers",
                  "sources", "flows", "unlisted", 0, "realtime", service->is_realtime);
    for (size_t i = 0; i < service->parts.serve_count; i++) {
        const struct catalog *catalog = service->parts.serves[i].catalog;
        append(status, "domains",
               json_pack("{ss so ss}", "domain", catalog->name, "flows",
                         count_json(catalog->flows.count), "trouble", catalog->trouble));
        for (size_t j = 0; j < catalog->flows.count; j++) {
            const struct served_flow *served = catalog->flows.items[j];
            if (is_listed(status, served->status.state == STATE_AVAILABLE, &room))
                append(status, "flows", report_served_flow(subscriptions, catalog, served));
        }
        for (size_t j = 0; j < catalog->ended.count; j++)
            append(status, "flows", report_ended_flow(catalog, catalog->ended.items[j]));
    }
    for (size_t i = 0; i < subscriptions->count; i++)
        append(status, "pullers", report_subscription(subscriptions->items[i]));
    for (size_t i = 0; i < service->pulls.count; i++)
        if (!service->pulls.pulls[i]->is_self)
            report_puller(&service->pulls.pulls[i]->puller, status);
    report_mirrors(status, most_available);
    nmos_report(service->parts.nmos, status);
    offers_report_status(&service->pulls, status);
    if (service->parts.announcement && *discovery_trouble(service->parts.announcement))
        append(status, "notices", json_string(discovery_trouble(service->parts.announcement)));
    json_object_set(status, "reload", service->reload ? service->reload : json_null());
    json_object_set_new(status, "bandwidth",
                        json_pack("{so so}", "booked_bits_per_second",
                                  measure_json(bandwidth_used()), "max_bits_per_second",
                                  measure_json(bandwidth_limit() > 0 ? bandwidth_limit() : NAN)));
    return status;
}

json_t *report_history(const struct history *history)
{
    json_t *series = json_pack("{s[] s[] s[]}", "rate", "lag_ms", "lost");

    for (uint64_t i = history->count - MIN(history->count, HISTORY_SECONDS); i < history->count;
         i++) {
        const struct history_point *point = &history->points[i % HISTORY_SECONDS];
        append(series, "rate", measure_json(point->rate));
        append(series, "lag_ms", measure_json(point->lag_ms));
        append(series, "lost", count_json((uint64_t)point->lost));
    }
    return series;
}
