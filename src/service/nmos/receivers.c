#include "service/nmos/receivers.h"

#include <stdio.h>

#include "base/error.h"
#include "base/json_fields.h"

bool receivers_take(struct sorted_map *receivers, const char *id, const json_t *resource,
                    const struct api_url *control, uint64_t listing, uint64_t now)
{
    struct nmos_receiver *receiver = sorted_map_find(receivers, id);
    char version[NMOS_VERSION_SIZE];

    if (!receiver) {
        /* No listing can end while it is full, so the silent cannot wait for one to. */
        if (receivers->count >= NMOS_LIMIT_LOCAL)
            receivers_expire(receivers, listing, now);
        if (receivers->count >= NMOS_LIMIT_LOCAL)
            return FAIL(false, "this host has over %d Receivers", NMOS_LIMIT_LOCAL);
        if (!(receiver = sorted_map_add(receivers, id, sizeof *receiver)))
            return false;
        receiver->answered_at = now;
    }
    text_printable(version, sizeof version, text_of(resource, "version"));
    if (strcmp(version, receiver->version) != 0 ||
        strcmp(control->text, receiver->control.text) != 0)
        receiver->asked_at = 0;
    text_copy(receiver->version, sizeof receiver->version, version);
    text_printable(receiver->label, sizeof receiver->label, text_of(resource, "label"));
    receiver->control = *control;
    receiver->listing = listing;
    return true;
}

static bool ask(struct nmos_client *client, const struct nmos_receiver *receiver,
                const char *endpoint, json_type type, struct nmos_answer *answer)
{
    char path[96];

    snprintf(path, sizeof path, "/single/receivers/%s/%s", receiver->id, endpoint);
    return nmos_get(
        client,
        &(struct nmos_request){receiver->control.text, path, "", type, NMOS_NODE_TIMEOUT_MS},
        answer);
}

/* MXL has one leg. Its flow is null while none is chosen, and its domain may be "auto". */
static bool read_active(struct nmos_connection *connection, const json_t *active)
{
    const json_t *leg = json_array_get(json_object_get(active, "transport_params"), 0);
    const json_t *flow = json_object_get(leg, "mxl_flow_id");

    *connection = (struct nmos_connection){0};
    id_read(connection->sent_domain_id, text_or_null(leg, "mxl_domain_id"));
    return json_is_boolean(json_object_get(active, "master_enable")) &&
           (!flag_of(active, "master_enable") || json_is_null(flow) ||
            id_read(connection->flow_id, json_string_value(flow)));
}

/* A Receiver reads the domain that it was sent if it can, and otherwise its first. */
static void read_constraints(struct nmos_connection *connection, const json_t *constraints)
{
    const json_t *domain = json_object_get(json_array_get(constraints, 0), "mxl_domain_id"), *each;
    char id[FLOW_ID_SIZE];
    size_t i;

    json_array_foreach (json_object_get(domain, "enum"), i, each)
        if (id_read(id, json_string_value(each)) &&
            (!*connection->domain_id || strcmp(id, connection->sent_domain_id) == 0))
            text_copy(connection->domain_id, sizeof connection->domain_id, id);
}

static bool read_connection(struct nmos_receiver *receiver, struct nmos_client *client,
                            struct nmos_answer *answer)
{
    struct nmos_connection connection;

    if (!*receiver->control.text)
        return oper_status_set(&answer->why, STATE_FAILED,
                               "its Device has no Connection API at the address of its own Node");
    if (!ask(client, receiver, "active", JSON_OBJECT, answer)) {
        if (answer->status == MHD_HTTP_NOT_FOUND)
            receiver->connection = (struct nmos_connection){0};
        return false;
    }
    const bool is_read = read_active(&connection, answer->body);
    json_decref(answer->body);
    if (!is_read)
        return oper_status_set(&answer->why, STATE_FAILED,
                               "%s gives no master_enable, or an mxl_flow_id that is no UUID",
                               receiver->control.text);

    const bool is_as_before =
        receiver->asked_at != 0 && !*receiver->trouble &&
        strcmp(connection.sent_domain_id, receiver->connection.sent_domain_id) == 0;
    if (is_as_before) {
        text_copy(connection.domain_id, FLOW_ID_SIZE, receiver->connection.domain_id);
    } else {
        if (!ask(client, receiver, "constraints", JSON_ARRAY, answer))
            return false;
        read_constraints(&connection, answer->body);
        json_decref(answer->body);
    }
    receiver->connection = connection;
    return true;
}

static void check(struct sorted_map *receivers, struct nmos_receiver *receiver,
                  struct nmos_client *client, uint64_t now)
{
    struct nmos_answer answer = {0};

    if (read_connection(receiver, client, &answer)) {
        receiver->trouble[0] = '\0';
        receiver->asked_at = receiver->answered_at = now;
        return;
    }
    /* A Node that does not answer costs one timeout, and not one for each of its Receivers. */
    const uint64_t failed_at = MAX(now, clock_now_ns());
    for (size_t i = 0; i < receivers->count; i++) {
        struct nmos_receiver *each = receivers->items[i];
        if (each != receiver && (answer.why.state != STATE_CONNECTING ||
                                 strcmp(each->control.text, receiver->control.text) != 0))
            continue;
        text_copy(each->trouble, sizeof each->trouble, answer.why.reason);
        each->asked_at = failed_at;
    }
}

/* Those that have changed come first, and then those that have waited longest. */
static struct nmos_receiver *next_due(const struct sorted_map *receivers, uint64_t now)
{
    struct nmos_receiver *next = NULL;

    for (size_t i = 0; i < receivers->count; i++) {
        struct nmos_receiver *each = receivers->items[i];
        if (!next || each->asked_at < next->asked_at)
            next = each;
    }
    return next && (next->asked_at == 0 || next->asked_at + NMOS_RECHECK_NS <= now) ? next : NULL;
}

bool receivers_check(struct sorted_map *receivers, struct nmos_client *client, uint64_t now)
{
    const uint64_t end = clock_deadline(NMOS_POLL_NS);
    struct nmos_receiver *next;

    while ((next = next_due(receivers, now)) && clock_now_ns() < end)
        check(receivers, next, client, now);
    return next != NULL;
}

void receivers_expire(struct sorted_map *receivers, uint64_t listing, uint64_t now)
{
    for (size_t i = receivers->count; i-- > 0;) {
        struct nmos_receiver *each = receivers->items[i];
        if (*each->trouble && each->listing < listing && now >= each->answered_at + NMOS_SILENCE_NS)
            sorted_map_remove(receivers, each);
    }
}

/* The wait doubles for as long as the registry goes on listing the silent Node. */
bool receivers_want_listing(const struct sorted_map *receivers, uint64_t listed_at, uint64_t now)
{
    for (size_t i = 0; i < receivers->count; i++) {
        const struct nmos_receiver *each = receivers->items[i];
        const uint64_t silence = listed_at > each->answered_at ? listed_at - each->answered_at : 0;
        if (*each->trouble && now >= each->answered_at + MAX(NMOS_EXPIRY_NS, 2 * silence))
            return true;
    }
    return false;
}

void receivers_free(struct sorted_map *receivers)
{
    while (receivers->count > 0)
        sorted_map_remove(receivers, receivers->items[receivers->count - 1]);
}
