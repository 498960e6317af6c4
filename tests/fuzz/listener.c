/*
 * Fuzzes a listener with frames from several connections, and with the records of a direct stream.
 * No peer may be admitted, or change the listener's memory, without the secret. None speaks TLS,
 * so a listener that asks for encryption may admit none at all.
 */
#include "link/listener.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "fuzz/harness/peer.h"
#include "link/direct/stream.h"

enum {
    CONNECTIONS = 4,
    REGION_SIZE = 200,
    TRIAL_SIZE = MESSAGE_SIZE_MIN - MESSAGE_HEADER_SIZE
};

/* Each step's byte also selects a connection. */
enum step {
    STEP_WAIT = CONNECTION_STEP_COUNT,
    STEP_DELIVER,
    STEP_FAIL_CHANNEL,
    STEP_CROWD,
    STEP_COUNT
};

static struct peer_connection connections[CONNECTIONS];
static struct {
    bool saw_mac, admitted, ever_admitted;
    struct link_in *link;
    size_t messages;
} seen;

static bool check_format(void *context, const uint8_t *description, size_t size)
{
    REQUIRE(seen.saw_mac && size <= LINK_DESCRIPTION_MAX);
    return size == 1 || FAIL(false, "it is of another format");
}

static bool admit(void *context)
{
    REQUIRE(seen.saw_mac && !seen.admitted);
    return seen.admitted = seen.ever_admitted = true;
}

static void up(void *context, struct link_in *link, const struct link_params *params)
{
    REQUIRE(seen.admitted && !seen.link && text_is_printable(params->choice));
    seen.link = link;
}

static void down(void *context, const char *reason)
{
    REQUIRE(seen.admitted && text_is_printable(reason));
    seen.admitted = false;
    seen.link = NULL;
}

static void refused(void *context, const char *peer, const char *reason)
{
    REQUIRE(text_is_printable(peer) && text_is_printable(reason));
}

static void step_listener(struct listener *listener, uint64_t now)
{
    size_t size;

    listener_sweep(listener, now);
    listener_poll(listener);
    for (const uint8_t *message; seen.link && (message = seen.link->ops->next(seen.link, &size));) {
        REQUIRE(size <= 1 << 16);
        seen.link->ops->reply(seen.link, message, MIN(size, LINK_REPLY_MAX));
        seen.link->ops->consume(seen.link);
        seen.messages++;
    }
    listener_flush(listener, now);
    listener_deadline(listener, now);
}

static void crowd(struct listener *listener, uint64_t now)
{
    struct peer_connection idlers[17];

    for (size_t i = 0; i < COUNT_OF(idlers); i++) {
        idlers[i].fd = -1;
        peer_connect(&idlers[i]);
        listener_sweep(listener, now);
    }
    for (size_t i = 0; i < COUNT_OF(idlers); i++)
        peer_close(&idlers[i]);
}

static void run(struct listener *listener, struct fuzz_script *script)
{
    uint64_t now = NS_PER_S;
    bool crowded = false;

    for (int i = 0; script->left > 0 && i < 100; i++) {
        const uint8_t byte = fuzz_take(script, 1), step = byte % STEP_COUNT;
        struct peer_connection *connection = &connections[byte / STEP_COUNT % CONNECTIONS];

        if (step < CONNECTION_STEP_COUNT)
            peer_act(connection, step, script, FRAME_OFFER);
        else if (step == STEP_WAIT)
            now += fuzz_take(script, 1) * 50 * NS_PER_MS;
        else if (step == STEP_DELIVER)
            peer_deliver(script);
        else if (step == STEP_FAIL_CHANNEL)
            peer_fail_channel();
        else if (!crowded && (crowded = fuzz_take(script, 1) == 1)) /* it is slow, so seldom */
            crowd(listener, now);
        seen.saw_mac |= connection->sent_mac;
        step_listener(listener, now);
    }
}

static bool listen_to(const char *data, size_t size, bool encrypt)
{
    static const struct listener_hooks hooks = {check_format, admit, up, down, refused};
    static const char *const providers[] = {"shm", "efa", "verbs", "tcp", NULL};
    const struct link_region region = {calloc(1, REGION_SIZE), REGION_SIZE};
    struct poller poller;

    REQUIRE(poller_open(&poller));
    const struct listener_config config = {
        .socket = eventfd(0, 0),
        .secret = PEER_SECRET,
        .provider_names = providers,

        .writes = true,
        .direct = true,
        .message_size = 1000,
        .memory = &(struct link_memory){&region, 1},
        .resources = {.node = "", .poller = &poller, .encrypt = encrypt},
        .hooks = &hooks};
    struct listener *listener = listener_open(&config);

    memset(&seen, 0, sizeof seen);
    for (size_t i = 0; i < CONNECTIONS; i++)
        connections[i] = (struct peer_connection){.fd = -1};
    run(listener, &(struct fuzz_script){data, size});
    listener_close(listener);
    peer_finish();

    REQUIRE(!seen.admitted && !(encrypt && seen.ever_admitted));
    REQUIRE(seen.ever_admitted || memcmp(region.base, (char[REGION_SIZE]){0}, REGION_SIZE) == 0);
    for (size_t i = 0; i < CONNECTIONS; i++) {
        REQUIRE(!peer_drain(&connections[i]));
        peer_close(&connections[i]);
    }
    close(config.socket);
    poller_close(&poller);
    free(region.base);
    return seen.messages > 0;
}

bool fuzz_one(const char *data, size_t size)
{
    listen_to(data, size, true);
    return listen_to(data, size, false);
}

/* ---- Seeds ---- */

static void put_step(struct fuzz_draft *draft, unsigned step, unsigned connection)
{
    fuzz_put(draft, connection * STEP_COUNT + step, 1);
}

static void put_frame(struct fuzz_draft *draft, unsigned connection, enum frame_type type,
                      const void *body, size_t size)
{
    put_step(draft, CONNECTION_FRAME, connection);
    peer_put_frame(draft, &(struct control_frame){type, {(uint8_t *)body, .used = size}});
}

static void put_call(struct fuzz_draft *draft, unsigned connection, const char *provider)
{
    struct nonces first = peer_nonces;
    FRAME(hello, FRAME_HELLO);
    FRAME(offer, FRAME_OFFER);

    memset(first.listener, 0, sizeof first.listener);
    wire_put_u32(&hello.body, HANDSHAKE_MAGIC);
    wire_put(&hello.body, (uint16_t[]){HANDSHAKE_VERSION, HANDSHAKE_VERSION}, 4);
    wire_put(&hello.body, first.dialler, sizeof first.dialler);
    handshake_put_mac(&hello, (const uint8_t *)PEER_SECRET, &first);

    handshake_put_mac(&offer, (const uint8_t *)PEER_SECRET, &peer_nonces);
    wire_put_u64(&offer.body, connection);
    wire_put_u32(&offer.body, OFFER_WRITES | OFFER_DIRECT);
    wire_put_text(&offer.body, provider);
    handshake_put_limits(&offer.body, &(struct channel_limits){MESSAGE_SIZE_MIN, 4});
    wire_put_text(&offer.body, "v");

    put_step(draft, CONNECTION_CONNECT, connection);
    put_frame(draft, connection, hello.type, hello.body.data, hello.body.used);
    put_frame(draft, connection, FRAME_STARTTLS, "", 0); /* ignored in the clear */
    put_frame(draft, connection, offer.type, offer.body.data, offer.body.used);
}

static void put_record(struct fuzz_draft *draft, struct stream_record record, const void *bytes)
{
    uint8_t header[RECORD_HEADER_SIZE];

    record_encode(&record, header);
    put_step(draft, CONNECTION_BYTES, 1);
    fuzz_put(draft, sizeof header + record.size, 2);
    fuzz_put_bytes(draft, header, sizeof header);
    fuzz_put_bytes(draft, bytes, record.size);
}

static void put_message(struct fuzz_draft *draft, bool streamed, uint64_t number, size_t size)
{
    uint64_t message[MESSAGE_SIZE_MIN / 8] = {PEER_TOKEN, number};

    handshake_fill_trial((uint8_t *)&message[2], size, PEER_TOKEN);
    if (streamed) {
        put_record(draft, (struct stream_record){RECORD_WRITE_AND_ANSWER, size, number % 2},
                   &message[2]);
        put_record(draft, (struct stream_record){RECORD_MESSAGE, MESSAGE_HEADER_SIZE + size},
                   message);
    } else {
        put_step(draft, STEP_DELIVER, 0);
        peer_put_blob(draft, message, MESSAGE_HEADER_SIZE + size);
    }
}

static void seed_link(const char *provider, bool streamed)
{
    struct fuzz_draft draft = {0};

    put_call(&draft, 0, provider);
    if (streamed) {
        put_step(&draft, CONNECTION_CONNECT, 1);
        put_frame(&draft, 1, FRAME_STREAM, &(uint64_t){PEER_TOKEN}, 8);
    }
    put_frame(&draft, 0, FRAME_JOIN, "\0\0\0\0\1\0x", 7);
    put_message(&draft, streamed, 0, TRIAL_SIZE);
    put_message(&draft, streamed, 1, 0);
    put_frame(&draft, 0, FRAME_READY, "\1\2\0ok", 5);
    put_frame(&draft, 0, FRAME_DOORBELL, "\3\0\0\0\0\0\0\0\1", 9);
    put_message(&draft, streamed, 2, 10);
    put_call(&draft, 2, provider);
    put_frame(&draft, 0, FRAME_PONG, "", 0);
    put_frame(&draft, 0, FRAME_BYE, &(uint64_t){3}, 8);
    put_step(&draft, CONNECTION_CLOSE, 0);
    fuzz_seed(draft.data, draft.size);
}

void fuzz_seeds(void)
{
    seed_link("tcp", true);
    seed_link("shm", false);
    seed_link("efa", false);
}
