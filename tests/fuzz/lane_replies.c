/*
 * A lane's replies, at its sending end, while its initiators send, come and go. Whatever they say,
 * a write reads only its own circuit's source, and a source is released once, after its writes.
 */
#include "base/clock.h"
#include "fuzz/harness/fuzz.h"
#include "link/lane/mux.h"

enum {
    INITIATORS = 2,
    SLOTS = 2,
    MESSAGE_SIZE = 1024
};

enum step {
    STEP_REPLY, /* a size, and that many bytes */
    STEP_SEND,  /* these two name an initiator */
    STEP_REPLACE,
    STEP_STALL, /* nothing completes and there is no room, or the reverse */
    STEP_WAIT,
    STEP_NEW_LINK,
    STEP_COUNT
};

struct source {
    uint8_t slots[SLOTS];
    struct link_region regions[SLOTS];
    uint64_t last_write;
};

static struct initiator {
    struct circuit_out *circuit;
    struct source *source;
    struct link_out *link;
    uint32_t region_count;
    bool wants_to_send;
} initiators[INITIATORS];

static struct mux *mux;
static uint8_t buffer[MESSAGE_SIZE];
static bool stalled;
static uint64_t posted, completed;
static size_t sources, sent;
static const struct initiator *writer;

/* ---- The lane's link ---- */

static uint8_t *get_buffer(struct link_out *link)
{
    return stalled ? NULL : buffer;
}

static void check_message(struct link_out *link, size_t size)
{
    REQUIRE(!mux_awaits_start(mux));
    REQUIRE(size >= LANE_RECORD_HEADER_SIZE && size <= MESSAGE_SIZE);
}

static uint64_t check_write(struct link_out *link, const struct link_write *write)
{
    REQUIRE(write->key && write->from < mux_sources(mux)->count);
    REQUIRE(mux_sources(mux)->regions[write->from].base == &writer->source->slots[1]);
    return stalled ? 0 : ++posted;
}

static bool has_landed(const struct link_out *link, uint64_t ticket)
{
    return ticket <= completed;
}

static uint64_t unacknowledged(struct channel *channel)
{
    return stalled ? UINT64_MAX : 1000;
}

static void new_link(void)
{
    static const struct link_out_ops link_ops = {get_buffer, check_message, check_write,
                                                 has_landed};
    static const struct channel_ops channel_ops = {.unacknowledged = unacknowledged};
    static struct link_out link = {&link_ops, MESSAGE_SIZE, 1 << 20};
    static struct channel channel = {&channel_ops, .one_stream = true};

    mux_detach(mux, LINK_NOT_REFUSED, "cut");
    completed = posted;
    mux_attach(mux, &link, &channel, &(struct link_params){.writes = true});
}

/* ---- The initiators ---- */

static void up(void *context, struct link_out *link, uint32_t region_count,
               const struct link_params *params)
{
    struct initiator *initiator = context;

    REQUIRE(!initiator->link && params->writes == (region_count > 0));
    initiator->link = link;
    initiator->region_count = region_count;
}

static bool on_reply(void *context, const uint8_t *reply, size_t size)
{
    REQUIRE(((struct initiator *)context)->link);
    return size > 0 || FAIL(false, "an empty reply");
}

static void down(void *context, enum link_refusal refusal, const char *reason)
{
    REQUIRE(text_is_printable(reason));
    ((struct initiator *)context)->link = NULL;
}

static void resume(void *context)
{
    struct initiator *initiator = context;
    struct link_out *link = initiator->link;

    REQUIRE(link);
    if (!initiator->wants_to_send || !circuit_out_take_turn(initiator->circuit))
        return;
    uint8_t *message = link->ops->buffer(link);
    circuit_out_set_backlog(initiator->circuit, !message, 0);
    if (!message)
        return;
    memset(message, 1, link->message_size);
    link->ops->send(link, link->message_size);
    initiator->wants_to_send = false;
    sent++;
    if (link->write_size == 0)
        return;

    writer = initiator;
    const uint64_t ticket = link->ops->write(
        link, &(struct link_write){1, initiator->region_count - 1, .size = link->write_size});
    initiator->source->last_write = MAX(initiator->source->last_write, ticket);
}

static void release(void *context)
{
    REQUIRE(((struct source *)context)->last_write <= completed);
    free(context);
    sources--;
}

static void open_initiator(struct initiator *initiator)
{
    static const struct dialer_hooks hooks = {up, on_reply, down};
    struct source *source = calloc(1, sizeof *source);

    for (size_t i = 0; i < SLOTS; i++)
        source->regions[i] = (struct link_region){&source->slots[i], 1};
    sources++;
    *initiator = (struct initiator){.source = source};
    initiator->circuit = circuit_out_open(
        mux,
        &(struct circuit_out_config){{0},
                                     (const uint8_t *)"f",
                                     1,
                                     &(struct link_memory){source->regions, SLOTS, NULL, source},
                                     release,
                                     &hooks,
                                     resume,
                                     initiator});
    REQUIRE(initiator->circuit);
}

static void hear(struct fuzz_script *script)
{
    size_t size = fuzz_take(script, 1);
    const uint8_t *bytes = (const uint8_t *)fuzz_take_bytes(script, &size);

    if (!mux_hear(mux, bytes, size)) {
        fuzz_refused("malformed");
        new_link();
    }
}

bool fuzz_one(const char *data, size_t size)
{
    struct fuzz_script script = {data, size};
    struct lane_peer peer = {0};
    uint64_t now = NS_PER_S;

    sent = 0;
    stalled = false;
    mux = mux_open(true, &peer);
    mux_set_time(mux, now);
    new_link();
    for (size_t i = 0; i < INITIATORS; i++)
        open_initiator(&initiators[i]);
    for (int i = 0; script.left > 0 && i < 200; i++) {
        const uint8_t choice = fuzz_take(&script, 1);
        struct initiator *initiator = &initiators[choice / STEP_COUNT % INITIATORS];

        mux_pump(mux);
        switch (choice % STEP_COUNT) {
        case STEP_REPLY:
            hear(&script);
            break;
        case STEP_SEND:
            initiator->wants_to_send = true;
            if (initiator->link)
                resume(initiator);
            break;
        case STEP_REPLACE:
            circuit_out_close(initiator->circuit);
            open_initiator(initiator);
            break;
        case STEP_STALL:
            stalled = !stalled;
            break;
        case STEP_WAIT:
            completed = stalled ? completed : posted;
            now += fuzz_take(&script, 1) * 50 * NS_PER_MS;
            mux_set_time(mux, now);
            break;
        default:
            new_link();
        }
    }
    for (size_t i = 0; i < INITIATORS; i++)
        circuit_out_close(initiators[i].circuit);
    completed = posted;
    mux_close(mux);
    REQUIRE(sources == 0);
    return sent > 0;
}

static void put_reply(struct fuzz_draft *draft, enum lane_reply type, uint32_t number,
                      const uint8_t *body, size_t size)
{
    fuzz_put(draft, STEP_REPLY, 1);
    fuzz_put(draft, LANE_REPLY_HEADER_SIZE + size, 1);
    fuzz_put(draft, type, 2);
    fuzz_put(draft, number, 4);
    fuzz_put_bytes(draft, body, size);
}

void fuzz_seeds(void)
{
    const uint32_t first = LANE_CIRCUITS_MAX;

    for (uint8_t keys = 0; keys <= 1; keys++) {
        struct fuzz_draft draft = {0};

        put_reply(&draft, LANE_REPLY_START, 0, (const uint8_t *)"", 0);
        put_reply(&draft, LANE_REPLY_ACCEPT, first, (uint8_t[6]){keys}, 6);
        if (keys)
            put_reply(&draft, LANE_REPLY_KEY, first, (uint8_t[26]){0}, 26);
        put_reply(&draft, LANE_REPLY_DATA, first, (uint8_t[]){1}, 1);
        fuzz_put_bytes(&draft, (uint8_t[]){STEP_SEND, STEP_SEND, STEP_SEND}, 3);
        put_reply(&draft, LANE_REPLY_ECHO, 0, (uint8_t[LANE_PROBE_SIZE]){0}, LANE_PROBE_SIZE);
        put_reply(&draft, LANE_REPLY_STOP, first, (uint8_t[]){1, 3, 0, 2, 0, 'n', 'o'}, 7);
        fuzz_put_bytes(&draft, (uint8_t[]){STEP_REPLACE, STEP_WAIT, 9, STEP_SEND}, 4);
        fuzz_seed(draft.data, draft.size);
    }
}
