/*
 * Fuzzes a dialer with a listener's frames. No link may come up without a valid MAC. The listener
 * speaks no TLS, so none at all may come up if the dialer asks for encryption.
 */
#include "link/dialer.h"
#include "fuzz/harness/peer.h"

enum step {
    STEP_WAIT = CONNECTION_STEP_COUNT,
    STEP_USE,
    STEP_FAIL_CHANNEL,
    STEP_TOGGLE_CHANNEL,
    STEP_COUNT
};

static struct {
    bool saw_mac, was_up;
    struct link_out *link;
    uint32_t region_count;
} seen;

static void up(void *context, struct link_out *link, uint32_t region_count,
               const struct link_params *params)
{
    REQUIRE(seen.saw_mac && !seen.link && region_count <= LINK_REGIONS_MAX);
    REQUIRE(text_is_printable(params->provider) && text_is_printable(params->choice));
    REQUIRE(params->writes == (link->write_size > 0) && link->message_size > 0);
    seen.link = link;
    seen.region_count = region_count;
    seen.was_up = true;
}

static bool reply(void *context, const uint8_t *bytes, size_t size)
{
    REQUIRE(seen.link && size <= FRAME_BODY_MAX);
    return size > 0 || FAIL(false, "the reply is empty");
}

static void down(void *context, enum link_refusal refusal, const char *reason)
{
    REQUIRE(refusal <= LINK_REFUSED_ENCRYPTION && text_is_printable(reason));
    seen.link = NULL;
}

static void use(struct link_out *link)
{
    uint8_t *buffer = link->ops->buffer(link);

    if (buffer) {
        memset(buffer, 1, link->message_size);
        link->ops->send(link, link->message_size);
    }
    if (seen.region_count > 0)
        link->ops->write(link, &(struct link_write){.to = seen.region_count - 1, .size = 1});
}

static void run(struct dialer *dialer, struct peer_connection *connection,
                struct fuzz_script *script)
{
    uint64_t now = NS_PER_S;

    for (int i = 0; script->left > 0 && i < 200; i++) {
        const uint8_t step = fuzz_take(script, 1) % STEP_COUNT;

        if (step < CONNECTION_STEP_COUNT)
            peer_act(connection, step, script, FRAME_CHALLENGE);
        else if (step == STEP_WAIT)
            now += 100 * NS_PER_MS;
        else if (step == STEP_FAIL_CHANNEL)
            peer_fail_channel();
        else if (step == STEP_TOGGLE_CHANNEL)
            peer_toggle_channel();
        else if (seen.link)
            use(seen.link);
        seen.saw_mac |= connection->sent_mac;
        dialer_step(dialer, now, true, step == STEP_WAIT);
        dialer_flush(dialer);
        dialer_deadline(dialer, now, false);
    }
}

static bool dial(const char *data, size_t size, bool encrypt)
{
    static const struct dialer_hooks hooks = {up, reply, down};
    struct fuzz_script script = {data, size};
    const uint8_t choices = fuzz_take(&script, 1);
    struct peer_connection connection = {.fd = -1};
    struct poller poller;

    REQUIRE(poller_open(&poller));
    struct dialer *dialer = dialer_open(
        &(struct dialer_config){.secret = PEER_SECRET,
                                .provider = choices & 1 ? "tcp" : "",

                                .writes = !(choices & 2),
                                .direct = !(choices & 4),
                                .message_size = 1000,
                                .description = (const uint8_t *)"v",
                                .description_size = 1,
                                .sources = &(struct link_memory){.count = !(choices & 8)},
                                .resources = {.node = "", .poller = &poller, .encrypt = encrypt},
                                .hooks = &hooks});

    memset(&seen, 0, sizeof seen);
    run(dialer, &connection, &script);
    dialer_close(dialer);
    peer_finish();
    REQUIRE(!peer_drain(&connection));
    peer_close(&connection);
    poller_close(&poller);
    return seen.was_up;
}

bool fuzz_one(const char *data, size_t size)
{
    REQUIRE(!dial(data, size, true));
    return dial(data, size, false);
}

/* ---- Seeds ---- */

static void put_frame(struct fuzz_draft *draft, enum frame_type type, const void *body, size_t size)
{
    fuzz_put(draft, CONNECTION_FRAME, 1);
    peer_put_frame(draft, &(struct control_frame){type, {(uint8_t *)body, .used = size}});
}

static void put_welcome(struct fuzz_draft *draft, const char *provider, uint32_t flags)
{
    FRAME(challenge, FRAME_CHALLENGE);
    FRAME(accept, FRAME_ACCEPT);

    wire_put_u16(&challenge.body, HANDSHAKE_VERSION);
    wire_put(&challenge.body, peer_nonces.listener, HANDSHAKE_NONCE_SIZE);
    handshake_put_mac(&challenge, (const uint8_t *)PEER_SECRET, &peer_nonces);
    wire_put_u64(&challenge.body, 0);
    wire_put_u8(&challenge.body, 3);
    wire_put_text(&challenge.body, "verbs");
    wire_put_text(&challenge.body, provider);
    wire_put_text(&challenge.body, "efa");
    wire_put_u8(&challenge.body, 0);

    wire_put_u64(&accept.body, PEER_TOKEN);
    wire_put_u32(&accept.body, flags);
    handshake_put_limits(&accept.body, &(struct channel_limits){MESSAGE_SIZE_MIN, 4});
    handshake_put_address(&accept.body, &(struct channel_address){.size = 1});

    fuzz_put(draft, CONNECTION_CONNECT, 1);
    put_frame(draft, challenge.type, challenge.body.data, challenge.body.used);
    put_frame(draft, accept.type, accept.body.data, accept.body.used);
}

static void seed_link(const char *provider, uint32_t flags)
{
    static const uint8_t key[26] = {[8] = 200};
    struct fuzz_draft draft = {.size = 1};

    put_welcome(&draft, provider, flags);
    put_frame(&draft, FRAME_PROVE, "\2\0\0\0\4\0note", 10);
    put_frame(&draft, FRAME_KEY, key, sizeof key);
    put_frame(&draft, FRAME_KEY, key, sizeof key);
    put_frame(&draft, FRAME_PROVED, "\1", 1);
    fuzz_put(&draft, STEP_WAIT, 1);
    put_frame(&draft, FRAME_PROVED, "\1", 1);
    put_frame(&draft, FRAME_ARM, "", 0);
    fuzz_put(&draft, STEP_USE, 1);
    put_frame(&draft, FRAME_CREDIT, &(uint64_t){3}, 8);
    put_frame(&draft, FRAME_REPLY, "r", 1);
    for (int i = 0; i < 16; i++) {
        fuzz_put(&draft, STEP_WAIT, 1);
        put_frame(&draft, FRAME_PONG, "", 0);
    }
    put_frame(&draft, FRAME_REFUSE, "\4\0\4\0busy", 8);
    fuzz_seed(draft.data, draft.size);
}

void fuzz_seeds(void)
{
    seed_link("tcp", OFFER_DIRECT);
    seed_link("efa", 0);
}
