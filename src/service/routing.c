#include "service/routing.h"

#include "base/error.h"
#include "base/json_fields.h"
#include "service/internal.h"
#include "service/offers.h"

bool routing_name_is_valid(const char *name)
{
    const size_t length = strlen(name);

    return (length > 0 && length <= LIMIT_NAME && text_is_plain(name, "-_.") && *name != '.') ||
           FAIL(false,
                "a route's name has up to %d letters, digits, '-', '_' and '.', and no '.' first",
                LIMIT_NAME);
}

/* Returns 0, or else an HTTP status and the last error. Close the entry in either case. */
static unsigned open_route(const struct routing *routing, const char *name, json_t *route,
                           struct pull_entry *entry)
{
    unsigned refusal = MHD_HTTP_BAD_REQUEST;
    json_t *json =
        routing_name_is_valid(name) ? routing_complete(routing->settings, route, &refusal) : NULL;

    *entry = (struct pull_entry){0};
    if (json)
        refusal = pull_entry_open(entry, json) ? 0 : MHD_HTTP_CONFLICT;
    json_decref(json);
    return refusal;
}

/* ---- The stored routes ---- */

bool routing_open(struct routing *routing, json_t *settings, const struct routing *earlier)
{
    *routing = (struct routing){.settings = json_incref(settings), .refusals = json_object()};
    if (!route_file_open(&routing->file, text_or_null(settings, "state")) ||
        !(routing->routes = route_file_read(&routing->file)))
        return false;
    if (routing->file.seen.st_ino != 0 || json_object_size(earlier->routes) == 0)
        return true;
    json_object_update(routing->routes, earlier->routes);
    return route_file_write(&routing->file, routing->routes);
}

void routing_close(struct routing *routing)
{
    route_file_close(&routing->file);
    json_decref(routing->settings);
    json_decref(routing->routes);
    json_decref(routing->refusals);
    *routing = (struct routing){0};
}

/* A route that does not suit the settings stays stored, since the next settings may suit it. */
void routing_start(struct routing *routing, struct pull_table *table, log_function *log)
{
    struct pull_entry entry;
    const char *name;
    json_t *route;

    routing->table = table;
    pull_table_remove_all(table, ORIGIN_ROUTES);
    json_object_clear(routing->refusals);
    json_object_foreach (routing->routes, name, route) {
        if (open_route(routing, name, route, &entry) != 0 ||
            !pull_table_put(table, ORIGIN_ROUTES, name, &entry)) {
            json_object_set_new(routing->refusals, name, text_json(weft_last_error()));
            log("the route %s is not followed: %s", name, weft_last_error());
        }
        pull_entry_close(&entry);
    }
}

void routing_update(struct routing *routing, log_function *log)
{
    if (!route_file_has_changed(&routing->file))
        return;

    json_t *routes = route_file_read(&routing->file);
    if (!routes) {
        log("%s; the routes stay as they were", weft_last_error());
        return;
    }
    json_decref(routing->routes);
    routing->routes = routes;
    routing_start(routing, routing->table, log);
}

/* Sets one route, or removes it if `route` is NULL. Returns 0, or else an HTTP status. */
static unsigned store(struct routing *routing, const char *name, json_t *route, log_function *log)
{
    unsigned refusal = 0;

    if (!route_file_lock(&routing->file))
        return MHD_HTTP_CONFLICT;
    routing_update(routing, log);
    json_t *routes = json_copy(routing->routes);
    if (!route && json_object_del(routes, name) != 0)
        refusal = FAIL(MHD_HTTP_NOT_FOUND, "there is no route %s", name);
    else if (route && json_object_set(routes, name, route) != 0)
        refusal = FAIL(MHD_HTTP_INTERNAL_SERVER_ERROR, "no memory for the route");
    else if (route && json_object_size(routes) > LIMIT_ROUTES)
        refusal = FAIL(MHD_HTTP_CONFLICT, "it has %d routes, which is the limit", LIMIT_ROUTES);
    else if (!route_file_write(&routing->file, routes))
        refusal = MHD_HTTP_INSUFFICIENT_STORAGE;
    route_file_unlock(&routing->file);
    json_decref(refusal ? routes : routing->routes);
    if (refusal)
        return refusal;
    routing->routes = routes;
    json_object_del(routing->refusals, name);
    return 0;
}

/* ---- The API ---- */

static json_t *report_route(const struct routing *routing, const char *name)
{
    const struct pull_entry *entry = pull_table_find(routing->table, ORIGIN_ROUTES, name);
    json_t *report =
        json_pack("{ss sO sb}", "name", name, "route", json_object_get(routing->routes, name),
                  "stored", *routing->file.path != '\0');

    json_object_update_new(
        report, entry ? offers_report_entry(routing->table, entry)
                      : json_pack("{ss ss ss s[]}", "state", state_name(STATE_REFUSED), "reason",
                                  text_of(routing->refusals, name), "notice", "", "flows"));
    return report;
}

struct http_reply routing_list(void *context, const struct http_request *request)
{
    const struct routing *routing = &((struct service *)context)->parts.routing;
    struct sorted_map names = {0};
    json_t *routes = json_array(), *route;
    const char *name;

    (void)request;
    json_object_foreach (routing->routes, name, route)
        selection_add(&names, name);
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(routes, report_route(routing, names.items[i]));
    while (names.count > 0)
        sorted_map_remove(&names, names.items[names.count - 1]);
    return reply_json(json_pack("{so}", "routes", routes));
}

struct http_reply routing_get(void *context, const struct http_request *request)
{
    const struct routing *routing = &((struct service *)context)->parts.routing;

    if (!json_object_get(routing->routes, request->rest))
        return reply_error(MHD_HTTP_NOT_FOUND, "there is no route %s", request->rest);
    return reply_json(report_route(routing, request->rest));
}

struct http_reply routing_put(void *context, const struct http_request *request)
{
    struct service *service = context;
    struct routing *routing = &service->parts.routing;
    const char *name = request->rest;
    struct pull_entry entry;
    unsigned refusal = open_route(routing, name, request->body, &entry);

    if (!refusal)
        refusal = store(routing, name, request->body, service->loop.log);
    if (!refusal && !pull_table_put(routing->table, ORIGIN_ROUTES, name, &entry))
        refusal = MHD_HTTP_INTERNAL_SERVER_ERROR;
    if (refusal) {
        const struct http_reply reply = reply_error(refusal, "%s", weft_last_error());
        pull_entry_close(&entry);
        return reply;
    }
    service->loop.log("%s has set the route %s", request->peer, name);
    pull_table_apply(routing->table, &service->loop);
    return reply_json(report_route(routing, name));
}

struct http_reply routing_delete(void *context, const struct http_request *request)
{
    struct service *service = context;
    struct routing *routing = &service->parts.routing;
    const unsigned refusal = store(routing, request->rest, NULL, service->loop.log);

    if (refusal)
        return reply_error(refusal, "%s", weft_last_error());
    service->loop.log("%s has removed the route %s", request->peer, request->rest);
    pull_table_remove(routing->table, ORIGIN_ROUTES, request->rest);
    pull_table_apply(routing->table, &service->loop);
    return reply_json(json_object());
}
