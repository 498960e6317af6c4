/*
 * The routes of the HTTP API, which docs/replicating.md describes.
 *
 * To add one, write its handler, give it a line in the table at the end, and describe it in
 * openapi.json. tests/abi/routes.sh reads that table, and fails until it has seen each route answer
 * as described.
 */
#include "base/embed.h"
#include "base/error.h"
#include "base/json_fields.h"
#include "service/codec.h"
#include "service/metrics.h"
#include "service/offers.h"
#include "service/page_files.h"
#include "service/preview.h"
#include "service/proof.h"
#include "service/report.h"

static struct http_reply get_status(void *service, const struct http_request *request)
{
    const char *given = request_parameter(request, "available");
    uint64_t most = LIMIT_AVAILABLE;

    if (*given && !text_to_u64(given, 0, UINT32_MAX, &most))
        return reply_error(MHD_HTTP_BAD_REQUEST, "\"available\" must be a whole number");
    return reply_json(report_status(service, most));
}

static struct http_reply get_metrics(void *service, const struct http_request *request)
{
    struct http_reply reply = {.status = MHD_HTTP_OK,
                               .type = "text/plain; version=0.0.4; charset=utf-8"};
    json_t *status = report_status(service, LIMIT_AVAILABLE);

    (void)request;
    reply.data = metrics_write(status, &reply.size);
    json_decref(status);
    return reply;
}

static struct http_reply get_health(void *service, const struct http_request *request)
{
    (void)service;
    (void)request;
    return reply_copy("text/plain", "ok\n", 3);
}

EMBED(openapi_text, WEFT_OPENAPI);

static struct http_reply get_openapi(void *service, const struct http_request *request)
{
    (void)service;
    (void)request;
    return reply_copy("application/json", openapi_text, strlen(openapi_text));
}

static struct http_reply get_offers(void *service, const struct http_request *request)
{
    (void)request;
    return reply_json(offers_report(&((struct service *)service)->pulls));
}

/* Only a caller that has the token gets a proof, so nobody else can test guesses against one. */
static struct http_reply get_proof(void *service, const struct http_request *request)
{
    struct proof_terms terms = {
        request->policy->token, request_parameter(request, "challenge"), {0}};
    char proof[PROOF_SIZE];

    (void)service;
    if (!*terms.token)
        return reply_error(MHD_HTTP_FORBIDDEN, "it has no token");
    if (!request_own_address(request, &terms.server) ||
        !proof_holds(request_parameter(request, "proof"), PROOF_OF_PULLER, &terms))
        return reply_error(MHD_HTTP_FORBIDDEN,
                           "it has another token, or is reached through NAT or a proxy");
    return reply_json(json_pack("{ss}", "proof", proof_make(proof, PROOF_OF_SERVER, &terms)));
}

/* A served domain goes by its absolute path, and by the path that the settings give. */
static bool has_name(const struct serve *serve, const char *name)
{
    char given[DOMAIN_NAME_SIZE];

    text_copy(given, sizeof given, text_of(serve->entry, "domain"));
    return strcmp(name, serve->catalog->name) == 0 || strcmp(name, path_trim(given)) == 0;
}

/* The name is only compared. No path from a caller is ever opened. */
static struct catalog *find_catalog(const struct service_parts *parts, const char *wanted)
{
    char name[DOMAIN_NAME_SIZE], known[768] = "";

    text_copy(name, sizeof name, wanted);
    path_trim(name);
    for (size_t i = 0; i < parts->serve_count; i++) {
        if (*name ? has_name(&parts->serves[i], name) : parts->serve_count == 1)
            return parts->serves[i].catalog;
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "",
                 parts->serves[i].catalog->name);
    }
    if (parts->serve_count == 0)
        return FAIL(NULL, "it serves no domain");
    if (!*name)
        return FAIL(NULL, "it serves several domains; end the address with one of %s", known);
    return FAIL(NULL, "it does not serve %s, but %s", name, known);
}

static struct http_reply get_flows(void *context, const struct http_request *request)
{
    const struct service *service = context;
    const struct catalog *catalog =
        find_catalog(&service->parts, request_parameter(request, "domain"));
    struct summary_list listing;

    if (!catalog)
        return reply_error(MHD_HTTP_NOT_FOUND, "%s", weft_last_error());
    if (!catalog_list(catalog, &listing))
        return reply_json(NULL);
    json_t *body = json_pack("{ss ss so}", "domain", catalog->name, "trouble", catalog->trouble,
                             "revision", count_json(catalog->revision));
    json_object_update_new(body, encode_listing(&listing));
    free(listing.items);
    return reply_json(body);
}

/* A puller that discovers servers also finds the one of the domain that it fills. */
static bool is_own_domain(const struct catalog *catalog, const char *id)
{
    struct hop hop;

    return hop_of_domain(&hop, catalog->domain.path) && strcmp(hop.id, id) == 0;
}

static struct http_reply renew_subscription(struct service *service,
                                            const struct http_request *request,
                                            struct subscription_request *message)
{
    const bool is_decoded = decode_request(message, request->body);
    struct catalog *catalog = find_catalog(&service->parts, message->domain);
    struct subscription_reply reply = {0};
    char id[FLOW_ID_SIZE];

    if (!catalog)
        return reply_error(MHD_HTTP_NOT_FOUND, "%s", weft_last_error());
    if (!id_read(id, request->rest))
        return reply_error(MHD_HTTP_BAD_REQUEST, "a subscription's id is a UUID");
    if (!is_decoded)
        return reply_error(MHD_HTTP_BAD_REQUEST, "%s", weft_last_error());
    if (message->only_originals && is_own_domain(catalog, message->domain_id))
        return reply_json(json_pack("{sb}", "itself", true));

    const struct subscription *subscription = subscriptions_renew(
        &service->subscriptions, id, request->peer, catalog, message, &service->loop);
    if (!subscription)
        return reply_error(MHD_HTTP_TOO_MANY_REQUESTS, "%s", weft_last_error());
    json_t *body =
        subscription_make_reply(subscription, message, &reply) ? encode_reply(&reply) : NULL;
    subscription_reply_free(&reply);
    return reply_json(body);
}

static struct http_reply post_subscription(void *service, const struct http_request *request)
{
    struct subscription_request message;
    const struct http_reply reply = renew_subscription(service, request, &message);

    subscription_request_free(&message);
    return reply;
}

static struct http_reply delete_subscription(void *context, const struct http_request *request)
{
    struct service *service = context;
    char id[FLOW_ID_SIZE];

    if (!id_read(id, request->rest) ||
        !subscriptions_end(&service->subscriptions, &service->loop, id))
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no such subscription");
    return reply_json(json_object());
}

/* A served or mirrored flow that the page asks about. */
struct shown_flow {
    char id[FLOW_ID_SIZE];
    mxlInstance domain; /* NULL if it has no media to show */
    const struct history *history;
};

/* A domain that a reload has dropped closes with its last pull, and a meter would outlive it. */
static bool find_mirror(const struct pull_table *pulls, const char *domain, struct shown_flow *flow)
{
    for (const struct destination *each = destinations(); each && !flow->domain;
         each = each->next) {
        const struct mirrored_flow *mirrored = sorted_map_find(&each->flows, flow->id);
        if (!mirrored || (*domain && strcmp(domain, each->local.name) != 0))
            continue;
        if (mirrored->flow.writer && pull_table_keeps(pulls, each))
            flow->domain = each->local.domain.instance;
        flow->history = &mirrored->history;
    }
    return flow->history != NULL;
}

static bool find_flow(const struct service *service, const struct http_request *request,
                      struct shown_flow *flow)
{
    const char *domain = request_parameter(request, "domain");

    *flow = (struct shown_flow){0};
    if (!id_read(flow->id, request->rest))
        return false;
    if (strcmp(request_parameter(request, "role"), "source") != 0 &&
        find_mirror(&service->pulls, domain, flow))
        return true;

    const struct catalog *catalog = find_catalog(&service->parts, domain);
    const struct served_flow *served = catalog ? sorted_map_find(&catalog->flows, flow->id) : NULL;
    if (!served)
        return false;
    flow->domain = served->flow.reader ? catalog->domain.instance : NULL;
    flow->history = &served->history;
    return true;
}

static struct http_reply get_meters(void *context, const struct http_request *request)
{
    struct service *service = context;
    struct shown_flow flow;

    if (!find_flow(service, request, &flow))
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no such flow");
    json_t *body = meters_read(&service->meters, flow.domain, flow.id, clock_now_ns());
    json_object_set_new(body, "history", report_history(flow.history));
    return reply_json(body);
}

static struct http_reply get_thumbnail(void *context, const struct http_request *request)
{
    struct http_reply reply = {.status = MHD_HTTP_OK, .type = "image/jpeg"};
    struct shown_flow flow;

    if (!find_flow(context, request, &flow) || !flow.domain)
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no such flow");
    reply.data = preview_thumbnail(flow.domain, flow.id, &reply.size);
    return reply.data ? reply : reply_error(MHD_HTTP_NOT_FOUND, "%s", weft_last_error());
}

static struct http_reply get_events(void *context, const struct http_request *request)
{
    struct shown_flow flow;

    if (!find_flow(context, request, &flow) || !flow.domain)
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no such flow");
    json_t *events = preview_events(flow.domain, flow.id);
    return events ? reply_json(json_pack("{so}", "events", events))
                  : reply_error(MHD_HTTP_NOT_FOUND, "%s", weft_last_error());
}

const struct http_route service_routes[] = {
    {"GET", "/", page_html, ACCESS_PUBLIC},
    {"GET", "/page.css", page_css, ACCESS_PUBLIC},
    {"GET", "/page.js", page_js, ACCESS_PUBLIC},
    {"GET", "/js/", page_module, ACCESS_PUBLIC},
    {"GET", "/healthz", get_health, ACCESS_PUBLIC},
    {"GET", "/openapi.json", get_openapi, ACCESS_PUBLIC},
    {"GET", "/v1/proof", get_proof, ACCESS_PUBLIC},
    {"GET", "/metrics", get_metrics, ACCESS_TOKEN},
    {"GET", "/v1/status", get_status, ACCESS_TOKEN},
    {"GET", "/v1/flows", get_flows, ACCESS_TOKEN},
    {"GET", "/v1/meters/", get_meters, ACCESS_TOKEN},
    {"GET", "/v1/thumbnails/", get_thumbnail, ACCESS_TOKEN},
    {"GET", "/v1/events/", get_events, ACCESS_TOKEN},
    {"POST", "/v1/subscriptions/", post_subscription, ACCESS_TOKEN},
    {"DELETE", "/v1/subscriptions/", delete_subscription, ACCESS_TOKEN},
    {"GET", "/v1/offers", get_offers, ACCESS_TOKEN},
    {"GET", "/v1/routes", routing_list, ACCESS_TOKEN},
    {"GET", "/v1/routes/", routing_get, ACCESS_TOKEN},
    {"PUT", "/v1/routes/", routing_put, ACCESS_CONTROL},
    {"DELETE", "/v1/routes/", routing_delete, ACCESS_CONTROL},
    {0},
};
