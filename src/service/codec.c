/* Each encoder stands beside its decoder. A missing or mistyped member decodes as "" or 0. */
#include "service/codec.h"

#include "base/error.h"
#include "base/json_fields.h"
#include "service/limits.h"

/* ---- States, which both ends send ---- */

/*
 * Release 0.1.0 reads a state that it does not know as failed. So "degraded" travels as the state
 * `instead`, with a cause beside it. So does "available", with none.
 */
static const char *encode_state(enum oper_state state, enum oper_state instead)
{
    return state_name(state == STATE_DEGRADED || state == STATE_AVAILABLE ? instead : state);
}

/* For the members that release 0.1.0 lacks, which are left out while they are empty. */
static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static enum oper_state decode_state(const json_t *object)
{
    return *text_of(object, "cause") ? STATE_DEGRADED : state_by_name(text_of(object, "state"));
}

static json_t *encode_errors(const struct remote_errors *errors)
{
    json_t *object = json_object();

    for (size_t i = 0; i < errors->count; i++) {
        const struct remote_error *error = &errors->items[i];
        json_object_set_new(
            object, error->id,
            json_pack("{ss ss ss* ss*}", "state", encode_state(error->state, STATE_CONNECTING),
                      "reason", error->reason, "cause", unless_empty(cause_name(error->cause)),
                      "remedy", unless_empty(error->remedy)));
    }
    return object;
}

static bool decode_errors(struct remote_errors *errors, json_t *object)
{
    const char *id;
    json_t *each;

    if (!LIST_RESERVE(*errors, json_object_size(object)))
        return false;
    json_object_foreach (object, id, each)
        errors->items[errors->count++] =
            (struct remote_error){id, decode_state(each), text_of(each, "reason"),
                                  cause_by_name(text_of(each, "cause")), text_of(each, "remedy")};
    return true;
}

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
    return json_pack("{ss* so* so* ss ss sb ss so so so so* so*}", "run", request->run, "originals",
                     request->only_originals ? json_true() : NULL, "events",
                     request->takes_events ? json_true() : NULL, "name", request->name, "domain_id",
                     request->domain_id, "calls", request->calls, "domain", request->domain,
                     "revision", count_json(request->revision), "skew_ms",
                     measure_json(request->skew_ms), "describe", describe, "links", links,
                     "hindrances", request->errors.count ? encode_errors(&request->errors) : NULL);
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
        .run = text_or_null(body, "run"),
        .calls = flag_of(body, "calls"),
        .takes_events = flag_of(body, "events"),
        .only_originals = flag_of(body, "originals"),
        .domain = text_of(body, "domain"),
        .revision = count_in(body, "revision"),
        .skew_ms = json_is_number(skew) ? json_number_value(skew) : NAN,
    };
    if (!LIST_RESERVE(request->describe, count) ||
        !decode_errors(&request->errors, json_object_get(body, "hindrances")))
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
    json_t *flows = json_array(), *ended = NULL;

    for (size_t i = 0; i < listing->count; i++) {
        const struct flow_summary *flow = &listing->items[i];
        const bool has_ended = flow->state == STATE_ENDED;
        json_t *entry = json_pack("{ss ss ss ss}", "id", flow->id, "label", flow->label, "group",
                                  flow->group, "reason", flow->reason);
        json_object_update_new(entry,
                               has_ended ? json_pack("{so}", "ended_at", count_json(flow->ended_at))
                                         : json_pack("{so so ss ss*}", "generation",
                                                     count_json(flow->generation), "rewrites",
                                                     count_json(flow->rewrites), "state",
                                                     encode_state(flow->state, STATE_IDLE), "cause",
                                                     unless_empty(cause_name(flow->cause))));
        if (has_ended && !ended)
            ended = json_array();
        json_array_append_new(has_ended ? ended : flows, entry);
    }
    return json_pack("{so so*}", "flows", flows, "ended", ended);
}

static void decode_summaries(struct summary_list *listing, const json_t *flows, bool have_ended)
{
    const json_t *each;
    size_t i;

    json_array_foreach (flows, i, each) {
        struct flow_summary *flow = &listing->items[listing->count];
        *flow = (struct flow_summary){.generation = have_ended ? 0 : count_in(each, "generation"),
                                      .rewrites = count_in(each, "rewrites"),
                                      .label = text_of(each, "label"),
                                      .group = text_of(each, "group"),
                                      .state = have_ended ? STATE_ENDED : decode_state(each),
                                      .reason = text_of(each, "reason"),
                                      .cause = cause_by_name(text_of(each, "cause")),
                                      .ended_at = have_ended ? count_in(each, "ended_at") : 0};
        listing->count += id_read(flow->id, text_or_null(each, "id"));
    }
}

static bool decode_listing(struct summary_list *listing, const json_t *flows, const json_t *ended)
{
    if (json_array_size(flows) > LIMIT_FLOWS || json_array_size(ended) > LIMIT_FLOWS ||
        !LIST_RESERVE(*listing, json_array_size(flows) + json_array_size(ended)))
        return false;
    decode_summaries(listing, flows, false);
    decode_summaries(listing, ended, true);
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
            json_pack("{ss so* so ss so so so}", "id", flow->id, "on_demand",
                      flow->is_on_demand ? json_true() : NULL, "generation",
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
        flow->is_on_demand = flag_of(each, "on_demand");
        flow->commit_batch = (uint32_t)count_in(each, "commit_batch");
        flow->sync_batch = (uint32_t)count_in(each, "sync_batch");
        if (!flow->definition || !path_vector_from_json(&flow->via, json_object_get(each, "via")))
            return false;
    }
    return true;
}

json_t *encode_reply(const struct subscription_reply *reply)
{
    json_t *body =
        json_pack("{ss ss so sb sb so so so}", "domain", reply->domain, "trouble", reply->trouble,
                  "revision", count_json(reply->revision), "has_links", reply->has_links, "lanes",
                  reply->has_lanes, "descriptions", encode_descriptions(reply), "hindrances",
                  encode_errors(&reply->errors), "time_ns", count_json(reply->time_ns));

    if (!reply->flows.items || json_object_update_new(body, encode_listing(&reply->flows)) == 0)
        return body;
    json_decref(body);
    return NULL;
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
           (json_is_array(flows)
                ? decode_listing(&reply->flows, flows, json_object_get(body, "ended"))
                : reply->revision == revision) &&
           decode_descriptions(reply, json_object_get(body, "descriptions")) &&
           decode_errors(&reply->errors, json_object_get(body, "hindrances"));
}
