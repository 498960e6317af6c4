/*
 * A lane's messages, at its receiving end, while its targets come and go. Whatever they say, a
 * target gets messages only while it is up, and its keys are closed before it is told that it is
 * down. An input is also tried as the first bytes of a call.
 */
#include "fuzz/harness/fuzz.h"
#include "link/call.h"
#include "link/lane/demux.h"

enum {
    TARGETS = 2,
    SLOTS = 3,
    MUTED = TARGETS, /* in place of the owner of keys */
};

enum step {
    STEP_MESSAGE, /* a size, and that many bytes */
    STEP_STOP,    /* these two name a target */
    STEP_REPLACE,
    STEP_NEW_LINK,
    STEP_COUNT
};

static struct target {
    struct circuit_in *circuit;
    struct link_in *link;
    bool is_admitted;
    uint32_t keys;
    uint8_t slots[SLOTS];
    struct link_region regions[SLOTS];
    struct link_memory memory;
} targets[TARGETS];

static struct demux *demux;
static uint8_t *message;
static size_t message_size, delivered, muted_keys;
static bool can_mute;

/* ---- The lane's link and channel ---- */

static const uint8_t *next_message(struct link_in *link, size_t *size)
{
    *size = message_size;
    return message;
}

static void consume(struct link_in *link)
{
}

static void check_reply(struct link_in *link, const uint8_t *reply, size_t size)
{
    REQUIRE(size >= LANE_REPLY_HEADER_SIZE && size <= FRAME_BODY_MAX);
}

static bool expose(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys)
{
    const uint32_t owner = regions == targets[1].regions;

    REQUIRE(count == SLOTS && targets[owner].is_admitted && targets[owner].keys == 0);
    targets[owner].keys = count;
    keys[0].handle = owner;
    return true;
}

static void revoke_keys(struct channel *channel, const struct channel_key *keys, uint32_t count)
{
    if (keys[0].handle == MUTED) {
        REQUIRE(muted_keys >= count);
        muted_keys -= count;
        return;
    }
    REQUIRE(targets[keys[0].handle].keys == count);
    targets[keys[0].handle].keys = 0;
}

static void mute_keys(struct channel *channel, const struct channel_key *keys, uint32_t count)
{
    REQUIRE(keys[0].handle != MUTED);
    revoke_keys(channel, keys, count);
    ((struct channel_key *)keys)->handle = MUTED;
    muted_keys += count;
}

static void new_link(void *context, const char *reason)
{
    static const struct link_in_ops link_ops = {next_message, consume, check_reply};
    static struct channel_ops channel_ops = {.expose = expose, .revoke = revoke_keys};
    static struct link_in link = {&link_ops, HANDSHAKE_VERSION};
    static struct channel channel = {&channel_ops};

    targets[0].keys = targets[1].keys = 0; /* closing a channel closes its keys */
    muted_keys = 0;
    demux_detach(demux, reason);
    channel_ops.mute = can_mute ? mute_keys : NULL;
    demux_attach(demux, &link, &channel, &(struct link_params){.writes = true});
}

/* ---- The targets ---- */

static bool check_format(void *context, const uint8_t *description, size_t size)
{
    return (size == 1 && *description == 'f') || FAIL(false, "another format");
}

static bool admit(void *context)
{
    struct target *target = context;

    REQUIRE(!target->is_admitted);
    target->is_admitted = true;
    return true;
}

static void up(void *context, struct link_in *link, const struct link_params *params)
{
    struct target *target = context;

    REQUIRE(target->is_admitted && !target->link && params->writes == (target->keys > 0));
    target->link = link;
}

static void down(void *context, const char *reason)
{
    struct target *target = context;

    REQUIRE(target->is_admitted && target->keys == 0);
    target->is_admitted = false;
    target->link = NULL;
}

static void refused(void *context, const char *peer, const char *reason)
{
    REQUIRE(!((struct target *)context)->link);
}

static void readable(void *context)
{
    const struct target *target = context;
    size_t size;

    REQUIRE(target->link);
    const uint8_t *bytes = target->link->ops->next(target->link, &size);
    if (!bytes)
        return;
    REQUIRE(bytes >= message && bytes + size <= message + message_size);
    target->link->ops->reply(target->link, bytes, MIN(size, LINK_REPLY_MAX));
    target->link->ops->consume(target->link);
    REQUIRE(!target->link->ops->next(target->link, &size));
    delivered++;
}

static void open_target(struct target *target)
{
    static const struct listener_hooks hooks = {check_format, admit, up, down, refused};

    for (size_t i = 0; i < SLOTS; i++)
        target->regions[i] = (struct link_region){&target->slots[i], 1};
    target->memory = (struct link_memory){target->regions, SLOTS};
    target->circuit = circuit_in_open(
        demux,
        &(struct circuit_in_config){{target - targets}, &target->memory, &hooks, readable, target});
    REQUIRE(target->circuit);
}

static void close_target(const struct target *target)
{
    circuit_in_close(target->circuit);
    REQUIRE(!target->is_admitted && target->keys == 0);
}

static void deliver(struct fuzz_script *script)
{
    message_size = fuzz_take(script, 2) % 1024;
    const char *bytes = fuzz_take_bytes(script, &message_size);

    message = malloc(MAX(message_size, 1));
    memcpy(message, bytes, message_size);
    REQUIRE(demux_step(demux));
    free(message);
}

bool fuzz_one(const char *data, size_t size)
{
    struct fuzz_script script = {data, size};
    struct call_frame call;
    uint8_t again[CALL_FRAME_SIZE];

    if (call_decode((const uint8_t *)data, size, &call)) {
        call_encode(&call, again);
        REQUIRE(call.index < CALL_CONNECTIONS && memcmp(again, data, sizeof again) == 0);
        return true;
    }

    delivered = 0;
    can_mute = fuzz_take(&script, 1) % 2;
    demux = demux_open(new_link, NULL);
    new_link(NULL, "");
    for (size_t i = 0; i < TARGETS; i++)
        open_target(&targets[i]);
    for (int i = 0; script.left > 0 && i < 200; i++) {
        const uint8_t choice = fuzz_take(&script, 1);
        struct target *target = &targets[choice / STEP_COUNT % TARGETS];

        if (choice % STEP_COUNT == STEP_MESSAGE) {
            deliver(&script);
        } else if (choice % STEP_COUNT == STEP_STOP) {
            REQUIRE(circuit_in_stop(target->circuit) == !target->link);
        } else if (choice % STEP_COUNT == STEP_REPLACE) {
            close_target(target);
            open_target(target);
        } else {
            new_link(NULL, "cut");
        }
    }
    for (size_t i = 0; i < TARGETS; i++)
        close_target(&targets[i]);
    demux_close(demux);
    return delivered > 0;
}

static void put_record(struct fuzz_draft *draft, enum lane_record type, uint32_t number,
                       const void *body, size_t size)
{
    fuzz_put(draft, STEP_MESSAGE, 1);
    fuzz_put(draft, LANE_RECORD_HEADER_SIZE + size, 2);
    fuzz_put(draft, type, 2);
    fuzz_put(draft, number, 4);
    fuzz_put(draft, size, 4);
    fuzz_put_bytes(draft, body, size);
}

void fuzz_seeds(void)
{
    uint8_t call[CALL_FRAME_SIZE];

    call_encode(&(struct call_frame){7, 1, 1}, call);
    fuzz_seed(call, sizeof call);
    for (uint8_t variant = 0; variant < 3; variant++) {
        const uint8_t writes = variant > 0;
        struct fuzz_draft draft = {0};

        fuzz_put(&draft, variant, 1);
        for (uint32_t name = 0; name < TARGETS; name++) {
            const uint8_t open[] = {name, [CIRCUIT_NAME_SIZE] = writes, 1, 0, 'f'};
            put_record(&draft, LANE_OPEN, name, open, sizeof open);
            put_record(&draft, LANE_DATA, name, "media", 5);
        }
        put_record(&draft, LANE_PROBE, 0, "0123456789abcdef", LANE_PROBE_SIZE);
        put_record(&draft, LANE_LOAD, 0, "\1rate....", LANE_LOAD_SIZE);
        fuzz_put(&draft, STEP_STOP, 1);
        put_record(&draft, LANE_DATA, 0, "last", 4);
        put_record(&draft, LANE_CLOSE, 0, "", 0);
        fuzz_seed(draft.data, draft.size);
    }
}
