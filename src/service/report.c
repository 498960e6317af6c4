/* Puts flows and links into JSON. docs/replicating.md explains each member. */
#include "service/report.h"

#include "base/members.h"
#include "client/flow.h"

static json_t *format_json(const struct flow_info *format)
{
    char description[FORMAT_TEXT_SIZE];

    if (!format->format.kind)
        return json_pack("{ss ss ss ss sn}", "kind", "", "media_type", "", "format", "", "unit", "",
                         "nominal_rate");
    return json_pack("{ss ss so ss so}", "kind", flow_kind_name(format), "media_type",
                     format->media_type, "format", text_json(flow_describe(format, description)),
                     "unit", flow_index_name(format), "nominal_rate",
                     measure_json(flow_index_rate(format)));
}

json_t *report_flow(const struct flow_report *flow)
{
    json_t *via = json_array(), *hop;
    size_t i;

    json_array_foreach (flow->via, i, hop)
        json_array_append_new(via, text_json(text_of(hop, "name")));
    json_t *entry = json_pack("{ss ss so ss ss}", "id", flow->id, "role", flow->role, "domain",
                              text_json(flow->domain), "label", flow->label, "group", flow->group);
    json_object_update_new(entry, condition_json(flow->condition));
    json_object_update_new(entry, format_json(flow->format));
    json_object_update_new(
        entry, json_pack("{so so so s[]}", "rate", measure_json(history_latest(flow->history).rate),
                         "lag_ms", measure_json(flow->lag_ms), "via", via, "links"));
    return entry;
}

double link_lag_ms(const struct link_sample *sample, enum state state,
                   const struct flow_info *format)
{
    if (state != STATE_LIVE)
        return NAN;
    return flow_lag_ms(format, sample->status.last_index) -
           (double)(clock_now_ns() - MAX(sample->media_at, sample->flagged_at)) / NS_PER_MS;
}

json_t *report_link(const char *direction, const char *peer, const struct link_sample *sample,
                    const struct condition *condition, const struct flow_info *format)
{
    const weft_link_status *status = &sample->status;
    json_t *link = json_pack("{ss so sb}", "direction", direction, "peer", text_json(peer),
                             "direct", status->direct);

    json_object_update_new(link, condition_json(condition));
    json_object_update_new(
        link,
        json_pack("{so ss so so so so so so so so}", "provider", text_json(status->provider),
                  "path", weft_link_path_name(status->path), "choice", text_json(status->choice),
                  "lag_ms", measure_json(link_lag_ms(sample, condition->state, format)),
                  "transfers", count_json(status->transfers), "bytes", count_json(status->bytes),
                  "units", count_json(status->units), "lost", count_json(status->lost), "flagged",
                  count_json(status->flagged), "reconnects", count_json(status->reconnects)));
    return link;
}
