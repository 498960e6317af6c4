/* The HTTP API. docs/replicating.md describes it. */
#include <limits.h>
#include <mxl/time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/members.h"
#include "service/metrics.h"
#include "service/page.h"
#include "service/preview.h"
#include "service/service.h"

static void report_catalog(const struct relay *relay, const struct catalog *catalog, json_t *status)
{
    json_array_append_new(json_object_get(status, "domains"),
                          json_pack("{ss so ss}", "domain", catalog->name, "flows",
                                    count_json(catalog->offers.count), "trouble",
                                    catalog->trouble));
    for (size_t i = 0; i < catalog->offers.count; i++) {
        const struct offer *offer = catalog->offers.items[i];
        json_t *flow = offer_report(offer, catalog->name);
        subscriptions_report_links(&relay->subscriptions, catalog, offer,
                                   json_object_get(flow, "links"));
        json_array_append_new(json_object_get(status, "flows"), flow);
    }
}

static json_t *make_status(const struct relay *relay)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    json_t *status =
        json_pack("{ss so so s[] s[] s[] s[]}", "version", WEFT_VERSION, "host", text_json(host),
                  "time_ns", count_json(mxlGetTime()), "domains", "pullers", "sources", "flows");
    for (size_t i = 0; i < relay->parts.catalog_count; i++)
        report_catalog(relay, relay->parts.catalogs[i], status);
    subscriptions_report(&relay->subscriptions, json_object_get(status, "pullers"));
    for (size_t i = 0; i < relay->parts.pull_count; i++)
        pull_report(relay->parts.pulls[i], status);
    return status;
}

static struct reply get_status(void *relay, const struct request *request)
{
    (void)request;
    return reply_json(make_status(relay));
}

static struct reply get_metrics(void *relay, const struct request *request)
{
    struct reply reply = {.status = MHD_HTTP_OK,
                          .type = "text/plain; version=0.0.4; charset=utf-8"};
    json_t *status = make_status(relay);

    (void)request;
    reply.data = metrics_write(status, &reply.size);
    json_decref(status);
    return reply;
}

static struct reply get_health(void *relay, const struct request *request)
{
    (void)relay;
    (void)request;
    return reply_copy("text/plain", "ok\n", 3);
}

/* The name is only compared; no path from a caller is ever opened. */
static struct catalog *find_catalog(const struct parts *parts, const char *wanted)
{
    char name[DOMAIN_NAME_SIZE], known[768] = "";

    text_copy(name, sizeof name, wanted);
    path_trim(name);
    for (size_t i = 0; i < parts->catalog_count; i++) {
        if (*name ? catalog_is_called(parts->catalogs[i], name) : parts->catalog_count == 1)
            return parts->catalogs[i];
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "",
                 parts->catalogs[i]->name);
    }
    if (parts->catalog_count == 0)
        return FAIL(NULL, "it serves no domain");
    if (!*name)
        return FAIL(NULL, "it serves several domains; end the address with one of %s", known);
    return FAIL(NULL, "it does not serve %s, but %s", name, known);
}

static struct reply get_flows(void *context, const struct request *request)
{
    const struct relay *relay = context;
    const struct catalog *catalog =
        find_catalog(&relay->parts, request_parameter(request, "domain"));

    if (!catalog)
        return reply_error(MHD_HTTP_NOT_FOUND, "%s", weft_last_error());
    return reply_json(json_pack("{ss ss so so}", "domain", catalog->name, "trouble",
                                catalog->trouble, "revision", count_json(catalog->revision),
                                "flows", catalog_listing(catalog)));
}

static struct reply post_subscription(void *context, const struct request *request)
{
    struct relay *relay = context;
    char id[FLOW_ID_SIZE];
    const struct call call = {id, request->peer,
                              find_catalog(&relay->parts, text_of(request->body, "domain")),
                              request->body};
    json_t *answer;

    if (!call.catalog)
        return reply_error(MHD_HTTP_NOT_FOUND, "%s", weft_last_error());
    if (!id_read(id, request->rest))
        return reply_error(MHD_HTTP_BAD_REQUEST, "a subscription's id is a UUID");

    const enum call_result result =
        subscriptions_hear(&relay->subscriptions, &relay->loop, &call, &answer);
    if (result == CALL_ANSWERED)
        return reply_json(answer);
    return reply_error(result == CALL_WRONG ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_TOO_MANY_REQUESTS,
                       "%s", weft_last_error());
}

static struct reply delete_subscription(void *context, const struct request *request)
{
    struct relay *relay = context;
    char id[FLOW_ID_SIZE];

    if (!id_read(id, request->rest) || !subscriptions_end(&relay->subscriptions, &relay->loop, id))
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no such subscription");
    return reply_json(json_object());
}

/* A flow that is served or mirrored here. */
struct subject {
    char id[FLOW_ID_SIZE];
    mxlInstance domain; /* NULL if it has no media to show */
    const struct history *history;
};

static bool find_mirror(const struct parts *parts, const char *domain, struct subject *subject)
{
    for (size_t i = 0; i < parts->pull_count && !subject->domain; i++) {
        const struct pull *pull = parts->pulls[i];
        const struct replica *replica = roster_find(&pull->replicas, subject->id);
        if (!replica || (*domain && strcmp(domain, pull->site.name) != 0))
            continue;
        subject->domain = replica->flow.writer ? pull->site.domain.instance : NULL;
        subject->history = &replica->history;
    }
    return subject->history != NULL;
}

static bool find_subject(const struct parts *parts, const struct request *request,
                         struct subject *subject)
{
    const char *domain = request_parameter(request, "domain");

    *subject = (struct subject){0};
    if (!id_read(subject->id, request->rest))
        return false;
    if (strcmp(request_parameter(request, "role"), "source") != 0 &&
        find_mirror(parts, domain, subject))
        return true;

    const struct catalog *catalog = find_catalog(parts, domain);
    const struct offer *offer = catalog ? roster_find(&catalog->offers, subject->id) : NULL;
    if (!offer)
        return false;
    subject->domain = offer->flow.reader ? catalog->domain.instance : NULL;
    subject->history = &offer->history;
    return true;
}

static struct reply get_meters(void *context, const struct request *request)
{
    struct subject subject;

    if (!find_subject(&((struct relay *)context)->parts, request, &subject))
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no such flow");
    return reply_json(json_pack("{so so?}", "history", history_json(subject.history), "peaks_dbfs",
                                subject.domain ? preview_peaks(subject.domain, subject.id) : NULL));
}

static struct reply get_thumbnail(void *context, const struct request *request)
{
    struct reply reply = {.status = MHD_HTTP_OK, .type = "image/jpeg"};
    struct subject subject;

    if (!find_subject(&((struct relay *)context)->parts, request, &subject) || !subject.domain)
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no such flow");
    reply.data = preview_thumbnail(subject.domain, subject.id, &reply.size);
    return reply.data ? reply : reply_error(MHD_HTTP_NOT_FOUND, "%s", weft_last_error());
}

const struct route relay_routes[] = {
    {"GET", "/", page_html, true},
    {"GET", "/page.css", page_css, true},
    {"GET", "/page.js", page_js, true},
    {"GET", "/healthz", get_health, true},
    {"GET", "/metrics", get_metrics, false},
    {"GET", "/v1/status", get_status, false},
    {"GET", "/v1/flows", get_flows, false},
    {"GET", "/v1/meters/", get_meters, false},
    {"GET", "/v1/thumbnails/", get_thumbnail, false},
    {"POST", "/v1/subscriptions/", post_subscription, false},
    {"DELETE", "/v1/subscriptions/", delete_subscription, false},
    {0},
};
