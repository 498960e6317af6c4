/* Sends a puller's requests as POST /v1/subscriptions/UUID, one at a time, without blocking. */
#include "service/pull.h"

#include "base/error.h"
#include "base/json_fields.h"
#include "service/codec.h"
#include "service/settings.h"

enum {
    REQUESTS_A_TICK = 8,
    REQUEST_TIMEOUT_MS = 5000,
    UNSUBSCRIBE_TIMEOUT_MS = 300,
};

/* A server that takes this long to reply is shown as not answering, though the request goes on. */
#define LATE_AFTER_NS (800 * NS_PER_MS)

static void free_pull(struct pull *pull)
{
    if (pull->client)
        http_client_close(pull->client);
    free(pull->client);
    pull_settings_free(&pull->settings);
    json_decref(pull->entry);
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
                        &pull->settings.selection))
            return pull;
        puller_close(&pull->puller);
    }
    free_pull(pull);
    return NULL;
}

static void end_request(struct pull *pull)
{
    if (pull->is_waiting)
        curl.multi_remove_handle(pull->transfers, pull->client->easy);
    pull->is_waiting = false;
}

void pull_close(struct pull *pull)
{
    end_request(pull);
    if (puller_is_connected(&pull->puller)) {
        http_client_prepare(pull->client, "DELETE", pull->path, NULL, UNSUBSCRIBE_TIMEOUT_MS);
        curl.easy_perform(pull->client->easy);
    }
    puller_close(&pull->puller);
    free_pull(pull);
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
    puller_reselect(&pull->puller);
}

static void send_request(struct pull *pull)
{
    struct subscription_request request;

    puller_make_request(&pull->puller, &request);
    http_client_prepare(pull->client, "POST", pull->path, encode_request(&request),
                        REQUEST_TIMEOUT_MS);
    subscription_request_free(&request);
    curl.easy_setopt(pull->client->easy, CURLOPT_PRIVATE, pull);
    pull->is_waiting = curl.multi_add_handle(pull->transfers, pull->client->easy) == CURLM_OK;
    pull->sent_at = clock_now_ns();
    pull->requests_left--;
}

void pull_update(struct pull *pull, struct control_loop *loop)
{
    if (pull->is_waiting && loop->now > pull->sent_at + LATE_AFTER_NS)
        puller_reply_is_late(&pull->puller);
    puller_update(&pull->puller, loop);

    /* The limit keeps a server whose every reply needs a follow-up from making this spin. */
    if (loop->is_tick)
        pull->requests_left = REQUESTS_A_TICK;
    if (!pull->is_waiting && pull->requests_left > 0 &&
        (loop->is_tick || puller_is_urgent(&pull->puller)))
        send_request(pull);
}

static void receive_reply(struct pull *pull, CURLcode result, struct control_loop *loop)
{
    struct subscription_reply reply = {0};
    struct oper_status why;
    struct reply_path path = {0};
    long port = 0;

    end_request(pull);
    json_t *body = http_client_finish(pull->client, result, &why);
    curl.easy_getinfo(pull->client->easy, CURLINFO_LOCAL_IP, &path.node);
    curl.easy_getinfo(pull->client->easy, CURLINFO_PRIMARY_IP, &path.server);
    curl.easy_getinfo(pull->client->easy, CURLINFO_PRIMARY_PORT, &port);
    path.server_port = (uint16_t)port;
    if (body && (decode_reply(&reply, body, pull->puller.revision) ||
                 oper_status_set(&why, STATE_FAILED, "%s does not answer as Weft does",
                                 pull->puller.server)))
        puller_take_reply(&pull->puller, &reply, pull->sent_at, &path, loop);
    else
        puller_request_failed(&pull->puller, &why);
    subscription_reply_free(&reply);
    json_decref(body);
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
