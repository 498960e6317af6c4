#include "service/nmos/registry.h"

#include <stdio.h>

#include "base/error.h"
#include "base/json_fields.h"

#define MXL_TRANSPORT "urn:x-nmos:transport:mxl"
#define CONNECTION_API "urn:x-nmos:control:sr-ctrl/v1."

/* Counting up through these bits tries each way to ask, the cheapest first. */
enum {
    LACKS_FILTERS = 1,
    LACKS_PAGING = 2,
    LACKS_BOTH = LACKS_FILTERS | LACKS_PAGING,
};

struct nmos_device {
    char id[FLOW_ID_SIZE];
    struct api_url control;
};

/* ---- Resources. One that is malformed is passed over, so that it cannot hide the others. ---- */

static bool take_node(struct nmos_registry *registry, const char *id, const json_t *node)
{
    const json_t *endpoints = json_object_get(json_object_get(node, "api"), "endpoints");
    json_t *hosts = json_array();

    for (size_t i = 0; i < MIN(json_array_size(endpoints), (size_t)NMOS_LIMIT_HOSTS); i++) {
        json_t *host = json_object_get(json_array_get(endpoints, i), "host");
        if (json_string_length(host) > 0 && json_string_length(host) < ADDRESS_SIZE)
            json_array_append(hosts, host);
    }
    json_object_del(registry->nodes, id);
    const bool is_local = locality_has_node(&registry->locality, hosts);
    const bool has_room = json_object_size(registry->nodes) < NMOS_LIMIT_LOCAL;
    if (is_local && has_room)
        json_object_set(registry->nodes, id, hosts);
    json_decref(hosts);
    return !is_local || has_room || FAIL(false, "this host has over %d Nodes", NMOS_LIMIT_LOCAL);
}

/* Takes the latest version, since a Node hides MXL from those before v1.2. */
static struct api_url choose_control(const struct locality *locality, const json_t *hosts,
                                     const json_t *device)
{
    struct api_url chosen = {0}, url;
    uint64_t least = 0, minor;
    const json_t *control;
    size_t i;

    json_array_foreach (json_object_get(device, "controls"), i, control) {
        const char *type = text_of(control, "type");
        if (strncmp(type, CONNECTION_API, strlen(CONNECTION_API)) == 0 &&
            text_to_u64(type + strlen(CONNECTION_API), least, UINT8_MAX, &minor) &&
            api_url_of_control(&url, text_of(control, "href"), (unsigned)minor) &&
            locality_may_call(locality, hosts, url.host)) {
            chosen = url;
            least = minor + 1;
        }
    }
    return chosen;
}

static bool take_device(struct nmos_registry *registry, const char *id, const json_t *resource)
{
    struct nmos_device *device = sorted_map_find(&registry->devices, id);
    char node_id[FLOW_ID_SIZE] = "";

    if (device)
        sorted_map_remove(&registry->devices, device);
    id_read(node_id, text_or_null(resource, "node_id"));
    const json_t *hosts = json_object_get(registry->nodes, node_id);
    if (!hosts)
        return true;
    if (registry->devices.count >= NMOS_LIMIT_LOCAL)
        return FAIL(false, "this host has over %d Devices", NMOS_LIMIT_LOCAL);
    if (!(device = sorted_map_add(&registry->devices, id, sizeof *device)))
        return false;
    device->control = choose_control(&registry->locality, hosts, resource);
    return true;
}

static bool take_receiver(struct nmos_registry *registry, const char *id, const json_t *resource,
                          uint64_t now)
{
    char device_id[FLOW_ID_SIZE] = "";

    id_read(device_id, text_or_null(resource, "device_id"));
    const struct nmos_device *device = sorted_map_find(&registry->devices, device_id);
    return !device || strcmp(text_of(resource, "transport"), MXL_TRANSPORT) != 0 ||
           receivers_take(&registry->receivers, id, resource, &device->control, registry->listing,
                          now);
}

static bool take_page(struct nmos_registry *registry, uint64_t now)
{
    struct nmos_cursor *cursor = &registry->cursors[registry->list];
    const json_t *resource;
    char id[FLOW_ID_SIZE];
    size_t i;

    if (registry->list == NMOS_NODES && json_array_size(cursor->page) > 0)
        locality_refresh(&registry->locality);
    json_array_foreach (cursor->page, i, resource) {
        if (id_read(id, text_or_null(resource, "id")) &&
            !(registry->list == NMOS_NODES     ? take_node(registry, id, resource)
              : registry->list == NMOS_DEVICES ? take_device(registry, id, resource)
                                               : take_receiver(registry, id, resource, now)))
            return oper_status_set(&registry->status, STATE_FAILED, "%s", weft_last_error());
    }
    json_decref(cursor->page);
    cursor->page = NULL;
    return true;
}

/* ---- Paging ---- */

static void forget_lists(struct nmos_registry *registry)
{
    for (size_t i = 0; i < NMOS_LIST_COUNT; i++) {
        json_decref(registry->cursors[i].page);
        registry->cursors[i] = (struct nmos_cursor){.since = "0:0"};
    }
    json_object_clear(registry->nodes);
    while (registry->devices.count > 0)
        sorted_map_remove(&registry->devices, registry->devices.items[registry->devices.count - 1]);
}

static void begin_listing(struct nmos_registry *registry)
{
    forget_lists(registry);
    registry->list = NMOS_RECEIVERS;
    registry->listing++;
}

static bool request_page(struct nmos_registry *registry, struct nmos_client *client,
                         struct nmos_answer *answer)
{
    static const char *const paths[] = {"/nodes", "/devices", "/receivers"};
    char query[160] = "";

    if (!(registry->lacks & LACKS_PAGING))
        snprintf(query, sizeof query, "&paging.order=update&paging.since=%s&paging.limit=%d",
                 registry->cursors[registry->list].since, NMOS_PAGE_SIZE);
    if (!(registry->lacks & LACKS_FILTERS) && registry->list == NMOS_RECEIVERS)
        text_copy(query + strlen(query), sizeof query - strlen(query), "&transport=" MXL_TRANSPORT);
    if (*query)
        *query = '?';
    return nmos_get(client,
                    &(struct nmos_request){registry->url.text, paths[registry->list], query,
                                           JSON_ARRAY, NMOS_REGISTRY_TIMEOUT_MS},
                    answer);
}

static bool fetch_page(struct nmos_registry *registry, struct nmos_client *client)
{
    struct nmos_cursor *cursor = &registry->cursors[registry->list];
    struct nmos_answer answer;

    while (!request_page(registry, client, &answer)) {
        if (answer.status != MHD_HTTP_NOT_IMPLEMENTED || registry->lacks == LACKS_BOTH) {
            registry->status = answer.why;
            return false;
        }
        registry->lacks++;
    }
    if (answer.page_size == 0)
        registry->lacks |= LACKS_PAGING;

    const bool has_moved = *answer.until && strcmp(answer.until, cursor->since) != 0;
    cursor->page = answer.body;
    cursor->count += json_array_size(answer.body);
    cursor->is_last = answer.page_size == 0 || json_array_size(answer.body) < answer.page_size;
    if (cursor->count > NMOS_LIMIT_LISTED)
        return oper_status_set(&registry->status, STATE_FAILED,
                               "%s has a list of over %d resources", registry->url.text,
                               NMOS_LIMIT_LISTED);
    if (!cursor->is_last && (!has_moved || registry->lacks & LACKS_PAGING))
        return oper_status_set(&registry->status, STATE_FAILED,
                               "%s gives a part of a list, and no way to the next page",
                               registry->url.text);
    if (has_moved)
        text_copy(cursor->since, sizeof cursor->since, answer.until);
    return true;
}

static void note_caught_up(struct nmos_registry *registry, uint64_t now)
{
    const bool is_paged = !(registry->lacks & LACKS_PAGING);

    if (registry->listed != registry->listing)
        registry->listed_at = now;
    registry->listed = registry->listing;
    registry->status = (struct oper_status){.state = STATE_CONNECTED};
    registry->poll_at = now + (is_paged ? NMOS_POLL_NS : NMOS_SLOW_POLL_NS);
    if (!is_paged || now >= registry->listed_at + NMOS_RELIST_NS ||
        receivers_want_listing(&registry->receivers, registry->listed_at, now))
        begin_listing(registry);
}

/* Fetches one page, and takes every page that need be held no longer. */
static bool step(struct nmos_registry *registry, struct nmos_client *client, uint64_t now)
{
    if (!fetch_page(registry, client))
        return false;
    if (registry->list > NMOS_NODES &&
        json_array_size(registry->cursors[registry->list].page) > 0) {
        registry->list--;
        return true;
    }
    for (; take_page(registry, now); registry->list++) {
        struct nmos_cursor *cursor = &registry->cursors[registry->list];
        if (!cursor->is_last)
            return true;
        cursor->count = 0;
        if (registry->list == NMOS_RECEIVERS) {
            note_caught_up(registry, now);
            return true;
        }
    }
    return false;
}

uint64_t registry_update(struct nmos_registry *registry, struct nmos_client *client, uint64_t now)
{
    for (const uint64_t end = clock_deadline(NMOS_POLL_NS);
         now >= registry->poll_at && clock_now_ns() < end;) {
        if (step(registry, client, now))
            continue;
        /* What answers next may be another registry, with another clock and other abilities. */
        begin_listing(registry);
        registry->lacks = 0;
        registry->poll_at = MAX(now, clock_now_ns()) + NMOS_SLOW_POLL_NS;
    }
    const bool has_more = receivers_check(&registry->receivers, client, now);
    receivers_expire(&registry->receivers, registry->listed, now);
    return has_more ? now : MIN(registry->poll_at, now + NMOS_POLL_NS);
}

void registry_open(struct nmos_registry *registry, const struct api_url *url, json_t *listed)
{
    *registry = (struct nmos_registry){.url = *url, .nodes = json_object()};
    locality_open(&registry->locality, listed, url->host);
    oper_status_set(&registry->status, STATE_CONNECTING, "reading its lists");
    begin_listing(registry);
}

void registry_close(struct nmos_registry *registry)
{
    forget_lists(registry);
    json_decref(registry->nodes);
    receivers_free(&registry->receivers);
    locality_close(&registry->locality);
}
