/* Sends a puller's requests as POST /v1/subscriptions/UUID, one at a time, without blocking. */
#include "service/pull.h"

#include "base/error.h"
#include "base/json_fields.h"
#include "service/codec.h"
#include "service/settings.h"

enum {
    REQUESTS_A_TICK = 16,
    REQUEST_TIMEOUT_MS = 5000,
};

/* A server that takes this long to reply is shown as not answering, though the request goes on. */
#define LATE_AFTER_NS (800 * NS_PER_MS)

/* Another server may come to have the address of one that was this host's own. */
#define SELF_CHECK_NS (2 * NS_PER_S)

/* In a plant each host polls every other, so a server with no chosen flow gets every fourth tick.
 */
#define UNUSED_POLL_NS (4 * TICK_NS - TICK_NS / 2)

static void free_pull(struct pull *pull)
{
    if (pull->client)
        http_client_close(pull->client);
    free(pull->client);
    pull_settings_free(&pull->settings);
    json_decref(pull->entry);
    json_decref(pull->offered);
    json_decref(pull->place);
    free(pull);
}

struct pull *pull_open(json_t *entry, CURLM **transfers)
{
    const struct transport transport = settings_transport(entry);
    struct pull *pull = calloc(1, sizeof *pull);
    char id[FLOW_ID_SIZE];

    if (!pull)
        return FAIL(NULL, "no memory for a source");
    pull->entry = json_incref(entry);
    pull->client = calloc(1, sizeof *pull->client);
    snprintf(pull->path, sizeof pull->path, "/v1/subscriptions/%s", id_make(id));

    const bool is_read = pull_settings_read(&pull->settings, entry);
    if (is_read && !*transfers)
        *transfers = curl.multi_init();
    pull->transfers = *transfers;
    if (is_read && ((pull->client && *transfers) || FAIL(false, "no memory for a source")) &&
        http_client_open(pull->client, &pull->settings, LIMIT_BODY)) {
        if (puller_open(&pull->puller, pull->settings.url.server, pull->settings.url.domain,
                        text_of(entry, "domain"), &transport, settings_concealment(entry),
                        &pull->settings.selection)) {
            puller_set_demand(&pull->puller, flag_of(entry, "on_demand"),
                              settings_linger_ns(entry));
            return pull;
        }
        puller_close(&pull->puller);
    }
    free_pull(pull);
    return NULL;
}

static void begin_request(struct pull *pull, enum pull_request request)
{
    curl.easy_setopt(pull->client->easy, CURLOPT_PRIVATE, pull);
    if (curl.multi_add_handle(pull->transfers, pull->client->easy) == CURLM_OK)
        pull->request = request;
    pull->sent_at = clock_now_ns();
}

static void end_request(struct pull *pull)
{
    if (pull->request != REQUEST_NONE)
        curl.multi_remove_handle(pull->transfers, pull->client->easy);
    pull->request = REQUEST_NONE;
}

/* A request that is on its way may begin the subscription, so its reply is awaited first. */
static void unsubscribe(struct pull *pull)
{
    if (pull->request != REQUEST_NONE || !pull->is_subscribed || pull->client->trust == TRUST_NONE)
        return;
    http_client_prepare(pull->client, "DELETE", pull->path, NULL, REQUEST_TIMEOUT_MS);
    begin_request(pull, REQUEST_END);
    pull->is_subscribed = false;
}

void pull_end(struct pull *pull)
{
    pull->ends_at = clock_deadline(PULL_END_NS);
    unsubscribe(pull);
}

bool pull_has_ended(const struct pull *pull)
{
    return pull->request == REQUEST_NONE || clock_now_ns() >= pull->ends_at;
}

void pull_close(struct pull *pull)
{
    end_request(pull);
    puller_close(&pull->puller);
    free_pull(pull);
}

bool pull_select(struct pull *pull, json_t *entry)
{
    struct pull_settings settings;

    if (json_equal(entry, pull->settings.entry))
        return true;
    const bool is_read = pull_settings_parse(&settings, entry);
    if (is_read) {
        const struct pull_settings earlier = pull->settings;
        pull->settings = settings;
        settings = earlier;
        pull->must_reselect = true;
    }
    pull_settings_free(&settings);
    return is_read;
}

bool pull_is_like(const struct pull *pull, const struct pull *other)
{
    static const char *const fixed[] = {"provider", "node",  "advertise", "encrypt",
                                        "dscp",     "paths", "conceal"};
    const struct puller *a = &pull->puller, *b = &other->puller;

    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        const json_t *ours = json_object_get(pull->entry, fixed[i]),
                     *theirs = json_object_get(other->entry, fixed[i]);
        if ((ours || theirs) && !json_equal(ours, theirs))
            return false;
    }
    return strcmp(a->upstream.url, b->upstream.url) == 0 &&
           a->upstream.destination == b->upstream.destination;
}

void pull_adopt(struct pull *pull, struct pull *other)
{
    const struct pull_settings settings = pull->settings;
    struct http_client *client = pull->client;

    end_request(pull);
    pull->settings = other->settings;
    pull->client = other->client;
    other->settings = settings;
    other->client = client;
    puller_set_demand(&pull->puller, other->puller.upstream.is_on_demand,
                      other->puller.upstream.linger_ns);
    pull->must_reselect = true;
}

static void send_request(struct pull *pull)
{
    struct subscription_request request;

    pull->requests_left -= pull->requests_left > 0;
    if (pull->client->trust == TRUST_NONE) {
        if (http_client_prepare_proof(pull->client, REQUEST_TIMEOUT_MS))
            begin_request(pull, REQUEST_PROOF);
        return;
    }
    /* Not sooner, because the reply to an earlier request would lack the listing. */
    if (pull->must_reselect)
        puller_reselect(&pull->puller);
    pull->must_reselect = false;
    puller_make_request(&pull->puller, &request);
    request.only_originals = *pull->settings.discovery.name;
    http_client_prepare(pull->client, "POST", pull->path, encode_request(&request),
                        REQUEST_TIMEOUT_MS);
    subscription_request_free(&request);
    begin_request(pull, REQUEST_RENEWAL);
}

void pull_update(struct pull *pull, struct control_loop *loop)
{
    if (pull->request != REQUEST_NONE && loop->now > pull->sent_at + LATE_AFTER_NS)
        puller_reply_is_late(&pull->puller);
    if (!pull->is_self || pull->puller.replicas.count > 0)
        puller_update(&pull->puller, loop);

    /* The limit keeps a server whose every reply needs a follow-up from making this spin. */
    if (loop->is_tick || pull->sent_at == 0)
        pull->requests_left = REQUESTS_A_TICK;
    const bool is_due = (loop->is_tick && loop->now >= pull->quiet_until) || pull->sent_at == 0 ||
                        pull->must_reselect || puller_is_urgent(&pull->puller);
    if (pull->request == REQUEST_NONE && pull->requests_left > 0 && is_due)
        send_request(pull);
}

static void keep_offers(struct pull *pull, const json_t *flows)
{
    char id[FLOW_ID_SIZE];
    json_t *flow;
    size_t i;

    json_decref(pull->offered);
    pull->offered = json_object();
    json_array_foreach (flows, i, flow)
        if (id_read(id, text_or_null(flow, "id")))
            json_object_set(pull->offered, id, flow);
    pull->has_news = true;
}

static void take_reply(struct pull *pull, json_t *body, struct control_loop *loop)
{
    struct subscription_reply reply = {0};
    struct oper_status why;
    struct reply_path path = {0};
    long port = 0;

    curl.easy_getinfo(pull->client->easy, CURLINFO_LOCAL_IP, &path.node);
    curl.easy_getinfo(pull->client->easy, CURLINFO_PRIMARY_IP, &path.server);
    curl.easy_getinfo(pull->client->easy, CURLINFO_PRIMARY_PORT, &port);
    path.server_port = (uint16_t)port;
    if (decode_reply(&reply, body, pull->puller.revision)) {
        puller_take_reply(&pull->puller, &reply, pull->sent_at, &path, loop);
    } else {
        oper_status_set(&why, STATE_FAILED, "%s does not answer as Weft does", pull->puller.server);
        puller_request_failed(&pull->puller, &why);
    }
    if (reply.flows.items)
        keep_offers(pull, json_object_get(body, "flows"));
    if (*pull->settings.discovery.name && pull->puller.is_resting)
        pull->quiet_until = pull->sent_at + UNUSED_POLL_NS;
    else
        pull->quiet_until = 0;
    subscription_reply_free(&reply);
}

static void receive_renewal(struct pull *pull, CURLcode result, struct control_loop *loop)
{
    struct oper_status why;
    json_t *body = http_client_finish(pull->client, result, &why);

    pull->is_self = *pull->settings.discovery.name && flag_of(body, "itself");
    pull->is_subscribed = body && !pull->is_self;
    if (pull->is_self)
        pull->quiet_until = clock_deadline(SELF_CHECK_NS);
    else if (!body)
        puller_request_failed(&pull->puller, &why);
    else if (pull->ends_at == 0)
        take_reply(pull, body, loop);
    json_decref(body);
}

static void receive_proof(struct pull *pull, CURLcode result)
{
    struct oper_status why;

    if (!http_client_finish_proof(pull->client, result, &why)) {
        pull->is_self = false;
        puller_request_failed(&pull->puller, &why);
    } else if (pull->ends_at == 0) {
        send_request(pull);
    }
}

static void receive_reply(struct pull *pull, CURLcode result, struct control_loop *loop)
{
    const enum pull_request request = pull->request;

    end_request(pull);
    if (request == REQUEST_PROOF)
        receive_proof(pull, result);
    else if (request == REQUEST_RENEWAL)
        receive_renewal(pull, result, loop);
    if (pull->ends_at != 0)
        unsubscribe(pull);
    loop->run_again |= pull->ends_at != 0 || (pull->must_reselect && pull->requests_left > 0);
}

void pulls_receive(CURLM *transfers, struct control_loop *loop)
{
    int count;

    curl.multi_perform(transfers, &count);
    for (const CURLMsg *message; (message = curl.multi_info_read(transfers, &count));) {
        struct pull *pull;
        curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &pull);
        receive_reply(pull, message->data.result, loop);
    }
}
