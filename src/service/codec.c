/* Each encoder stands beside its decoder. A missing or mistyped member decodes as "" or 0. */
#include "service/codec.h"

#include "base/error.h"
#include "base/json_fields.h"
#include "service/limits.h"

/* ---- Requests ---- */

json_t *encode_request(const struct subscription_request *request)
{
    json_t *describe = json_array(), *links = request->links.items ? json_array() : NULL;

    for (size_t i = 0; i < request->describe.count; i++)
        json_array_append_new(describe, json_string(request->describe.items[i]));
    for (size_t i = 0; links && i < request->links.count; i++) {
        const struct link_request *link = &request->links.items[i];
        json_array_append_new(links, json_pack("{ss so ss sb}", "id", link->id, "generation",
                                               count_json(link->generation), "target", link->target,
                                               "lane", link->is_on_lane));
    }
    return json_pack("{so* ss ss sb ss so so so so*}", "events",
                     request->takes_events ? json_true() : NULL, "name", request->name, "domain_id",
                     request->domain_id, "calls", request->calls, "domain", request->domain,
                     "revision", count_json(request->revision), "skew_ms",
                     measure_json(request->skew_ms), "describe", describe, "links", links);
}

static bool decode_links(struct subscription_request *request, const json_t *links)
{
    const json_t *each;
    size_t i;

    if (!json_is_array(links) || json_array_size(links) > LIMIT_FLOWS)
        return FAIL(false, "\"links\" must be an array of at most %d", LIMIT_FLOWS);
    if (!LIST_RESERVE(request->links, json_array_size(links)))
        return FAIL(false, "no memory for the request");
    json_array_foreach (links, i, each) {
        struct link_request *link = &request->links.items[request->links.count++];
        link->generation = count_in(each, "generation");
        link->target = text_of(each, "target");
        link->is_on_lane = flag_of(each, "lane");
        if (!id_read(link->id, text_or_null(each, "id")) || link->generation == 0 ||
            !*link->target || strlen(link->target) > LIMIT_TARGET)
            return FAIL(false,
                        "link %zu needs a flow's \"id\" and \"generation\", and a \"target\" of at "
                        "most %d bytes",
                        i + 1, LIMIT_TARGET);
    }
    return true;
}

bool decode_request(struct subscription_request *request, const json_t *body)
{
    const json_t *skew = json_object_get(body, "skew_ms"), *links = json_object_get(body, "links");
    const json_t *describe = json_object_get(body, "describe");
    const size_t count = MIN(json_array_size(describe), LIMIT_FLOWS);

    *request = (struct subscription_request){
        .name = text_of(body, "name"),
        .domain_id = text_of(body, "domain_id"),
        .calls = flag_of(body, "calls"),
        .takes_events = flag_of(body, "events"),
        .domain = text_of(body, "domain"),
        .revision = count_in(body, "revision"),
        .skew_ms = json_is_number(skew) ? json_number_value(skew) : NAN,
    };
    if (!LIST_RESERVE(request->describe, count))
        return FAIL(false, "no memory for the request");
    for (size_t i = 0; i < count; i++) {
        const char *id = json_string_value(json_array_get(describe, i));
        if (id)
            request->describe.items[request->describe.count++] = id;
    }
    return !links || decode_links(request, links);
}

/* ---- Replies. An entry whose id is not a UUID is skipped. ---- */

json_t *encode_listing(const struct summary_list *listing)
{
    json_t *flows = json_array();

    for (size_t i = 0; i < listing->count; i++) {
        const struct flow_summary *flow = &listing->items[i];
        json_array_append_new(flows, json_pack("{ss so so ss ss ss ss}", "id", flow->id,
                                               "generation", count_json(flow->generation),
                                               "rewrites", count_json(flow->rewrites), "label",
                                               flow->label, "group", flow->group, "state",
                                               state_name(flow->state), "reason", flow->reason));
    }
    return flows;
}

static bool decode_listing(struct summary_list *listing, const json_t *flows)
{
    const json_t *each;
    size_t i;

    if (json_array_size(flows) > LIMIT_FLOWS || !LIST_RESERVE(*listing, json_array_size(flows)))
        return false;
    json_array_foreach (flows, i, each) {
        struct flow_summary *flow = &listing->items[listing->count];
        *flow = (struct flow_summary){.generation = count_in(each, "generation"),
                                      .rewrites = count_in(each, "rewrites"),
                                      .label = text_of(each, "label"),
                                      .group = text_of(each, "group"),
                                      .state = state_by_name(text_of(each, "state")),
                                      .reason = text_of(each, "reason")};
        listing->count += id_read(flow->id, text_or_null(each, "id"));
    }
    summary_list_sort(listing);
    return true;
}

static json_t *encode_descriptions(const struct subscription_reply *reply)
{
    json_t *descriptions = json_array();

    for (size_t i = 0; i < reply->descriptions.count; i++) {
        const struct flow_description *flow = &reply->descriptions.items[i];
        json_array_append_new(
            descriptions,
            json_pack("{ss so ss so so so}", "id", flow->id, "generation",
                      count_json(flow->generation), "definition", flow->definition, "commit_batch",
                      count_json(flow->commit_batch), "sync_batch", count_json(flow->sync_batch),
                      "via", path_vector_to_json(&flow->via)));
    }
    return descriptions;
}

static bool decode_descriptions(struct subscription_reply *reply, const json_t *descriptions)
{
    const size_t count = MIN(json_array_size(descriptions), LIMIT_FLOWS);

    if (!LIST_RESERVE(reply->descriptions, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *each = json_array_get(descriptions, i);
        struct flow_description *flow = &reply->descriptions.items[reply->descriptions.count];
        if (!id_read(flow->id, text_or_null(each, "id")))
            continue;
        reply->descriptions.count++;
        flow->generation = count_in(each, "generation");
        flow->definition = strdup(text_of(each, "definition"));
        flow->commit_batch = (uint32_t)count_in(each, "commit_batch");
        flow->sync_batch = (uint32_t)count_in(each, "sync_batch");
        if (!flow->definition || !path_vector_from_json(&flow->via, json_object_get(each, "via")))
            return false;
    }
    return true;
}

static json_t *encode_errors(const struct subscription_reply *reply)
{
    json_t *errors = json_object();

    for (size_t i = 0; i < reply->errors.count; i++) {
        const struct remote_error *error = &reply->errors.items[i];
        json_object_set_new(
            errors, error->id,
            json_pack("{ss ss}", "state", state_name(error->state), "reason", error->reason));
    }
    return errors;
}

static bool decode_errors(struct subscription_reply *reply, json_t *errors)
{
    const char *id;
    json_t *each;

    if (!LIST_RESERVE(reply->errors, json_object_size(errors)))
        return false;
    json_object_foreach (errors, id, each)
        reply->errors.items[reply->errors.count++] = (struct remote_error){
            id, state_by_name(text_of(each, "state")), text_of(each, "reason")};
    return true;
}

json_t *encode_reply(const struct subscription_reply *reply)
{
    return json_pack("{ss ss so sb sb so* so so so}", "domain", reply->domain, "trouble",
                     reply->trouble, "revision", count_json(reply->revision), "has_links",
                     reply->has_links, "lanes", reply->has_lanes, "flows",
                     reply->flows.items ? encode_listing(&reply->flows) : NULL, "descriptions",
                     encode_descriptions(reply), "hindrances", encode_errors(reply), "time_ns",
                     count_json(reply->time_ns));
}

bool decode_reply(struct subscription_reply *reply, json_t *body, uint64_t revision)
{
    const json_t *flows = json_object_get(body, "flows");

    *reply = (struct subscription_reply){
        .domain = text_of(body, "domain"),
        .trouble = text_of(body, "trouble"),
        .revision = count_in(body, "revision"),
        .time_ns = count_in(body, "time_ns"),
        .has_links = flag_of(body, "has_links"),
        .has_lanes = flag_of(body, "lanes"),
    };
    /* A reply may leave the listing out only if the puller already has that revision. */
    return reply->revision != 0 &&
           (json_is_array(flows) ? decode_listing(&reply->flows, flows)
                                 : reply->revision == revision) &&
           decode_descriptions(reply, json_object_get(body, "descriptions")) &&
           decode_errors(reply, json_object_get(body, "hindrances"));
}
