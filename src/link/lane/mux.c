#include "link/lane/mux.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/error.h"
#include "link/lane/congestion.h"

#define REOPEN_INTERVAL (200 * NS_PER_MS)
#define LOAD_PERIOD NS_PER_S
#define YIELD_LASTS (250 * NS_PER_MS)

/* A stream may cross a path of any rate. An RDMA NIC sends its least in under a millisecond. */
#define LEAST_WINDOW (2 << 10)
#define LEAST_RDMA_WINDOW (1 << 20)

/* Each message keeps room for a probe at its end. */
#define PROBE_ROOM (LANE_RECORD_HEADER_SIZE + LANE_PROBE_SIZE)
#define OPEN_SIZE_MAX (CIRCUIT_NAME_SIZE + 1 + 2 + LINK_DESCRIPTION_MAX)

enum circuit_state {
    CIRCUIT_CLOSED,
    CIRCUIT_OPENING,
    CIRCUIT_UP,
    CIRCUIT_CLOSING,
};

/* The mux's lists. A circuit is in each at most once. */
enum circuit_list {
    UNSETTLED, /* it has an OPEN or a CLOSE to send, or is to be freed */
    BLOCKED,
    WAITING, /* for its turn */
    LIST_COUNT
};

struct circuit_out {
    struct link_out link;
    struct mux *mux;
    struct circuit_out_config config; /* `hooks` is NULL once the owner has gone */
    struct link_memory sources;       /* only its `open` may be used after that */
    enum circuit_state state;
    uint32_t number;
    uint64_t open_at;
    char remark[LINK_TEXT_MAX]; /* why it has no remote write, or "" */

    uint32_t first_source, source_count; /* its range of the mux's table */
    struct channel_key *keys;            /* NULL until ACCEPT */
    uint32_t key_count, keys_due;
    uint64_t last_write, promised;

    TAILQ_ENTRY(circuit_out) entries[LIST_COUNT];
    bool is_listed[LIST_COUNT];
};

struct mux {
    bool is_bulk;
    struct lane_peer *peer;
    struct circuit_out *circuits[LANE_CIRCUITS_MAX];
    uint32_t places_used; /* none from here on has ever had a circuit */
    TAILQ_HEAD(, circuit_out) lists[LIST_COUNT];
    struct link_region *regions; /* a gap has no base */
    struct link_memory sources;

    struct link_out *link; /* NULL while there is none */
    struct channel *channel;
    struct link_params params;
    bool is_started; /* the demux has said that its end of the link is up */
    uint32_t openings, key_count;
    uint8_t *message; /* the one that is being filled, or NULL */
    size_t used;
    struct congestion congestion;
    uint64_t now, promised;

    struct lane_load load;
    uint64_t measured_at, carried_then; /* the start of the next load's period */
};

static void set_listed(struct circuit_out *circuit, enum circuit_list list, bool is_listed)
{
    if (is_listed && !circuit->is_listed[list])
        TAILQ_INSERT_TAIL(&circuit->mux->lists[list], circuit, entries[list]);
    if (!is_listed && circuit->is_listed[list])
        TAILQ_REMOVE(&circuit->mux->lists[list], circuit, entries[list]);
    circuit->is_listed[list] = is_listed;
}

/* ---- Filling messages ---- */

static void end_record(struct mux *mux, enum lane_record type, uint32_t number, size_t size)
{
    struct wire_out header = {.data = mux->message + mux->used, .size = LANE_RECORD_HEADER_SIZE};

    wire_put_u16(&header, type);
    wire_put_u32(&header, number);
    wire_put_u32(&header, size);
    mux->used += LANE_RECORD_HEADER_SIZE + size;
}

/* A probe goes at the end of the message, or in one of its own after a write. */
void mux_flush(struct mux *mux)
{
    struct link_out *link = mux->link;

    if (!link || (!mux->message && !(mux->message = link->ops->buffer(link))))
        return;
    if (congestion_probe(&mux->congestion, mux->now)) {
        struct wire_out probe = {.data = mux->message + mux->used + LANE_RECORD_HEADER_SIZE,
                                 .size = LANE_PROBE_SIZE};
        wire_put_u64(&probe, mux->congestion.sent);
        wire_put_u64(&probe, mux->now);
        end_record(mux, LANE_PROBE, 0, probe.used);
    }
    if (mux->used > 0)
        link->ops->send(link, mux->used);
    mux->message = NULL;
    mux->used = 0;
}

void mux_set_time(struct mux *mux, uint64_t now)
{
    mux->now = now;
}

/* Returns room for a record's body of up to `size` bytes, or NULL if there is none yet. */
static uint8_t *begin_record(struct mux *mux, size_t size)
{
    if (mux->used + LANE_RECORD_HEADER_SIZE + size + PROBE_ROOM > mux->link->message_size)
        mux_flush(mux);
    if (!mux->message)
        mux->message = mux->link->ops->buffer(mux->link);
    return mux->message ? mux->message + mux->used + LANE_RECORD_HEADER_SIZE : NULL;
}

/* ---- A circuit as a link ---- */

static struct circuit_out *circuit_of(const struct link_out *link)
{
    return CONTAINER_OF(link, struct circuit_out, link);
}

/* A record may take half a message, so that a message is seldom sent less than half full. */
static void fit_to_window(struct circuit_out *circuit)
{
    const struct mux *mux = circuit->mux;
    const size_t piece = mux->is_bulk ? congestion_piece(&mux->congestion) : SIZE_MAX;

    circuit->link.message_size =
        MIN(piece, (mux->link->message_size - PROBE_ROOM) / 2 - LANE_RECORD_HEADER_SIZE);
    circuit->link.write_size = circuit->key_count > 0 ? MIN(piece, mux->link->write_size) : 0;
}

static uint8_t *get_buffer(struct link_out *link)
{
    struct mux *mux = circuit_of(link)->mux;

    /* Where the media goes by write, messages only claim and announce, and are never held back. */
    if (mux->is_bulk && link->write_size == 0 && !congestion_has_room(&mux->congestion, 0))
        return NULL;
    return begin_record(mux, link->message_size);
}

static void send_message(struct link_out *link, size_t size)
{
    const struct circuit_out *circuit = circuit_of(link);

    end_record(circuit->mux, LANE_DATA, circuit->number, size);
    congestion_count(&circuit->mux->congestion, size);
}

static uint64_t write_remote(struct link_out *link, const struct link_write *write)
{
    struct circuit_out *circuit = circuit_of(link);
    struct mux *mux = circuit->mux;
    struct link_write on_lane = *write;

    if (!congestion_has_room(&mux->congestion, 0))
        return 0;
    mux_flush(mux); /* the claim must stay ahead of the write */
    on_lane.from += circuit->first_source;
    on_lane.key = &circuit->keys[write->to];

    const uint64_t ticket = mux->link->ops->write(mux->link, &on_lane);
    if (ticket != 0) {
        circuit->last_write = ticket;
        congestion_count(&mux->congestion, write->size);
    }
    fit_to_window(circuit);
    return ticket;
}

static bool has_landed(const struct link_out *link, uint64_t ticket)
{
    const struct link_out *lane = circuit_of(link)->mux->link;

    return lane->ops->landed(lane, ticket);
}

bool circuit_out_take_turn(struct circuit_out *circuit)
{
    struct mux *mux = circuit->mux;
    const struct circuit_out *first = TAILQ_FIRST(&mux->lists[WAITING]);
    const bool has_turn =
        (!first || first == circuit) && congestion_has_room(&mux->congestion, mux->promised);

    set_listed(circuit, WAITING, !has_turn);
    fit_to_window(circuit);
    return has_turn;
}

void circuit_out_set_backlog(struct circuit_out *circuit, bool is_blocked, uint64_t promised)
{
    set_listed(circuit, BLOCKED, is_blocked);
    circuit->mux->promised += promised - circuit->promised;
    circuit->promised = promised;
}

/* ---- Sources and keys ---- */

static int open_source(void *context, uint32_t region, int flags)
{
    const struct mux *mux = context;

    for (uint32_t place = 0; place < mux->places_used; place++) {
        const struct circuit_out *circuit = mux->circuits[place];
        if (circuit && region - circuit->first_source < circuit->source_count)
            return circuit->sources.open(circuit->sources.context, region - circuit->first_source,
                                         flags);
    }
    return -1;
}

static void unlist_sources(struct circuit_out *circuit)
{
    if (circuit->source_count > 0)
        memset(&circuit->mux->regions[circuit->first_source], 0,
               circuit->source_count * sizeof(struct link_region));
    circuit->source_count = 0;
}

static bool add_sources(struct circuit_out *circuit)
{
    const struct mux *mux = circuit->mux;
    const struct channel_ops *ops = mux->channel->ops;
    const uint32_t count = circuit->sources.count;
    uint32_t first = 0;

    for (uint32_t end = 0; end - first < count; end++) {
        if (end == LANE_REGIONS_MAX)
            return FAIL(false, "the lane has its limit of %d slots", LANE_REGIONS_MAX);
        if (mux->regions[end].base)
            first = end + 1;
    }
    memcpy(&mux->regions[first], circuit->sources.regions, count * sizeof *mux->regions);
    circuit->first_source = first;
    circuit->source_count = count;
    if (!ops->add_sources || ops->add_sources(mux->channel, first, count))
        return true;
    unlist_sources(circuit);
    return false;
}

/* ---- Opening and closing ---- */

static void become_closed(struct circuit_out *circuit, uint64_t open_at)
{
    unlist_sources(circuit);
    free(circuit->keys);
    circuit->mux->key_count -= circuit->keys_due;
    circuit->keys = NULL;
    circuit->key_count = circuit->keys_due = 0;
    circuit->last_write = 0;
    circuit->state = CIRCUIT_CLOSED;
    circuit->open_at = open_at;
}

static void stop_using(struct circuit_out *circuit)
{
    circuit_out_set_backlog(circuit, false, 0);
    set_listed(circuit, WAITING, false);
    set_listed(circuit, UNSETTLED, true);
    if (circuit->state != CIRCUIT_CLOSED)
        circuit->state = CIRCUIT_CLOSING;
}

static void give_up(struct circuit_out *circuit, enum link_refusal refusal, const char *why)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, why);
    stop_using(circuit);
    if (circuit->config.hooks)
        circuit->config.hooks->down(circuit->config.context, refusal, reason);
}

static void send_open(struct circuit_out *circuit)
{
    struct mux *mux = circuit->mux;
    struct wire_out body = {.data = begin_record(mux, OPEN_SIZE_MAX), .size = OPEN_SIZE_MAX};

    if (!body.data)
        return;
    const bool may_write = mux->params.writes && circuit->sources.count > 0;
    text_copy(circuit->remark, sizeof circuit->remark,
              may_write && !add_sources(circuit) ? weft_last_error() : "");
    circuit->number = circuit_place(circuit->number) + ++mux->openings * LANE_CIRCUITS_MAX;
    circuit->state = CIRCUIT_OPENING;
    set_listed(circuit, UNSETTLED, false);

    wire_put(&body, circuit->config.name, CIRCUIT_NAME_SIZE);
    wire_put_u8(&body, circuit->source_count > 0);
    wire_put_blob(&body, circuit->config.description, circuit->config.description_size);
    end_record(mux, LANE_OPEN, circuit->number, body.used);
}

static void send_close(struct circuit_out *circuit)
{
    struct mux *mux = circuit->mux;
    const struct channel_ops *ops = mux->channel->ops;

    if (!has_landed(&circuit->link, circuit->last_write) || !begin_record(mux, 0))
        return;
    end_record(mux, LANE_CLOSE, circuit->number, 0);
    if (circuit->source_count > 0 && ops->drop_sources)
        ops->drop_sources(mux->channel, circuit->first_source, circuit->source_count);
    become_closed(circuit, mux->now + REOPEN_INTERVAL);
}

static void destroy(struct circuit_out *circuit)
{
    set_listed(circuit, UNSETTLED, false);
    circuit->mux->circuits[circuit_place(circuit->number)] = NULL;
    circuit->config.release(circuit->sources.context);
    free(circuit);
}

/* Returns when to try again, unless the link has an event first. */
static uint64_t settle(struct circuit_out *circuit)
{
    const struct mux *mux = circuit->mux;

    if (circuit->state == CIRCUIT_CLOSING)
        send_close(circuit);
    if (circuit->state == CIRCUIT_CLOSING)
        return CLOCK_NEVER;
    if (!circuit->config.hooks)
        destroy(circuit);
    else if (mux->is_started && mux->now < circuit->open_at)
        return circuit->open_at;
    else if (mux->is_started)
        send_open(circuit);
    return CLOCK_NEVER;
}

struct circuit_out *circuit_out_open(struct mux *mux, const struct circuit_out_config *config)
{
    static const struct link_out_ops ops = {get_buffer, send_message, write_remote, has_landed};
    uint32_t place = 0;

    while (place < LANE_CIRCUITS_MAX && mux->circuits[place])
        place++;
    if (place == LANE_CIRCUITS_MAX)
        return FAIL(NULL, "the lane has its limit of %d flows", LANE_CIRCUITS_MAX);

    struct circuit_out *circuit = malloc(sizeof *circuit);
    if (!circuit)
        return FAIL(NULL, "out of memory");
    *circuit = (struct circuit_out){.link.ops = &ops,
                                    .mux = mux,
                                    .config = *config,
                                    .sources = *config->sources,
                                    .number = place};
    mux->circuits[place] = circuit;
    mux->places_used = MAX(mux->places_used, place + 1);
    set_listed(circuit, UNSETTLED, true);
    return circuit;
}

void circuit_out_close(struct circuit_out *circuit)
{
    if (!circuit)
        return;
    circuit->config.hooks = NULL;
    stop_using(circuit);
}

/* ---- Replies ---- */

static bool malformed(const char *reply)
{
    return FAIL(false, "the peer sent a malformed %s on the lane", reply);
}

static void come_up(struct circuit_out *circuit)
{
    const struct mux *mux = circuit->mux;
    struct link_params params = mux->params;
    const size_t used = strlen(params.choice);

    params.writes = circuit->key_count > 0;
    if (*circuit->remark)
        snprintf(params.choice + used, sizeof params.choice - used,
                 "; this flow goes as messages: %.*s", CIRCUIT_REASON_MAX, circuit->remark);
    circuit->state = CIRCUIT_UP;
    circuit->link.writes_in_order = mux->link->writes_in_order;
    circuit->link.version = mux->link->version;
    fit_to_window(circuit);
    circuit->config.hooks->up(circuit->config.context, &circuit->link, circuit->key_count, &params);
}

static bool on_accept(struct circuit_out *circuit, struct wire_in *body)
{
    struct mux *mux = circuit->mux;
    const uint32_t count = wire_get_u32(body);
    char why_no_keys[LINK_TEXT_MAX];

    wire_get_text(body, why_no_keys, sizeof why_no_keys);
    if (body->overrun || circuit->keys || (count > 0 && circuit->source_count == 0) ||
        count > LANE_REGIONS_MAX - mux->key_count)
        return malformed("ACCEPT");
    circuit->keys = calloc(count + 1, sizeof *circuit->keys);
    if (!circuit->keys)
        return FAIL(false, "out of memory");
    circuit->keys_due = count;
    mux->key_count += count;
    if (*why_no_keys)
        text_copy(circuit->remark, sizeof circuit->remark, why_no_keys);
    if (count == 0)
        come_up(circuit);
    return true;
}

static bool on_key(struct circuit_out *circuit, struct wire_in *body)
{
    struct channel *channel = circuit->mux->channel;

    if (circuit->key_count == circuit->keys_due)
        return malformed("KEY");

    struct channel_key *key = &circuit->keys[circuit->key_count++];
    handshake_get_key(body, key);
    if (body->overrun)
        return malformed("KEY");
    if (channel->ops->import_key && !channel->ops->import_key(channel, key))
        return false;
    if (circuit->key_count == circuit->keys_due)
        come_up(circuit);
    return true;
}

static void on_stop(struct circuit_out *circuit, struct wire_in *body)
{
    char reason[LINK_TEXT_MAX];
    const bool is_refusal = wire_get_u8(body);
    const enum link_refusal kind = handshake_get_refusal(body, reason);

    give_up(circuit, is_refusal ? kind : LINK_NOT_REFUSED, reason);
}

static bool on_echo(struct mux *mux, struct wire_in *body)
{
    struct lane_peer *peer = mux->peer;
    const bool yields = mux->is_bulk && mux->now < atomic_load(&peer->late_until);
    struct echo echo = {.on_path = mux->channel->ops->unacknowledged(mux->channel),
                        .urgent_delay = yields ? atomic_load(&peer->late_by) : 0};
    const uint64_t before = mux->congestion.echoed, cross_delay = atomic_load(&peer->cross_delay);

    congestion_set_cross_delay(&mux->congestion, cross_delay);
    if (mux->channel->ops->round_trip)
        echo.round_trip = mux->channel->ops->round_trip(mux->channel);
    echo.sent = wire_get_u64(body);
    echo.sent_at = wire_get_u64(body);
    if (body->overrun || !congestion_echo(&mux->congestion, &echo, mux->now))
        return malformed("ECHO");
    atomic_fetch_add(&peer->carried, echo.sent - before);
    if (mux->congestion.cross_delay != cross_delay) {
        atomic_store(&peer->cross_delay, mux->congestion.cross_delay);
        atomic_store(&peer->late_until, 0); /* it was judged by the old target */
    }
    if (!mux->is_bulk && mux->congestion.shrunk_at == mux->now) {
        atomic_store(&peer->late_by, mux->congestion.smoothed_delay);
        atomic_store(&peer->late_until, mux->now + YIELD_LASTS);
    }
    return true;
}

bool mux_hear(struct mux *mux, const uint8_t *reply, size_t size)
{
    struct wire_in body = {.data = reply, .left = size};
    const uint16_t type = wire_get_u16(&body);
    const uint32_t number = wire_get_u32(&body);
    struct circuit_out *circuit = mux->circuits[circuit_place(number)];

    if (body.overrun)
        return malformed("reply");
    if (type == LANE_REPLY_START)
        mux->is_started = true;
    if (type == LANE_REPLY_ECHO)
        return on_echo(mux, &body);
    if (!circuit || circuit->number != number ||
        (circuit->state != CIRCUIT_OPENING && circuit->state != CIRCUIT_UP))
        return true;

    if (type == LANE_REPLY_ACCEPT)
        return on_accept(circuit, &body);
    if (type == LANE_REPLY_KEY)
        return on_key(circuit, &body);
    if (type == LANE_REPLY_STOP)
        on_stop(circuit, &body);
    if (type == LANE_REPLY_DATA && circuit->state != CIRCUIT_UP)
        return malformed("DATA");
    if (type == LANE_REPLY_DATA &&
        !circuit->config.hooks->reply(circuit->config.context, body.data, body.left))
        give_up(circuit, LINK_NOT_REFUSED, weft_last_error());
    return true;
}

/* ---- The lane ---- */

static void resume(struct circuit_out *circuit)
{
    fit_to_window(circuit);
    circuit->config.resume(circuit->config.context);
}

/*
 * Frames are finished in the order in which they were started. On a lane for small media, a circuit
 * that has sent something and has more goes to the back.
 */
static void resume_blocked(struct mux *mux)
{
    struct circuit_out *first_moved = NULL;

    for (struct circuit_out *circuit = TAILQ_FIRST(&mux->lists[BLOCKED]), *next;
         circuit && circuit != first_moved; circuit = next) {
        const uint64_t sent = mux->congestion.sent;
        next = TAILQ_NEXT(circuit, entries[BLOCKED]);
        resume(circuit);
        if (mux->is_bulk || !circuit->is_listed[BLOCKED] || mux->congestion.sent == sent)
            continue;
        set_listed(circuit, BLOCKED, false);
        set_listed(circuit, BLOCKED, true);
        first_moved = first_moved ? first_moved : circuit;
    }
}

static void give_turns(struct mux *mux)
{
    for (struct circuit_out *first; (first = TAILQ_FIRST(&mux->lists[WAITING])) &&
                                    congestion_has_room(&mux->congestion, mux->promised);) {
        resume(first);
        /* It may have had nothing left to start. One that took its turn and wants more has no room.
         */
        if (first == TAILQ_FIRST(&mux->lists[WAITING]) &&
            congestion_has_room(&mux->congestion, mux->promised))
            set_listed(first, WAITING, false);
    }
}

static void measure_load(struct mux *mux)
{
    const uint64_t carried = atomic_load(&mux->peer->carried);
    const double seconds = (double)(mux->now - mux->measured_at) / NS_PER_S;
    struct lane_load load = {.is_congested = mux_is_congested(mux)};

    if (load.is_congested)
        load.bits_per_second = (uint64_t)(8 * (double)(carried - mux->carried_then) / seconds);
    if (load.is_congested || mux->load.is_congested) {
        struct wire_out body = {.data = begin_record(mux, LANE_LOAD_SIZE), .size = LANE_LOAD_SIZE};
        if (body.data) {
            wire_put_u8(&body, load.is_congested);
            wire_put_u64(&body, load.bits_per_second);
            end_record(mux, LANE_LOAD, 0, body.used);
            mux->load = load;
        }
    }
    mux->measured_at = mux->now;
    mux->carried_then = carried;
}

uint64_t mux_pump(struct mux *mux)
{
    mux_flush(mux);
    if (mux->link && mux->now >= mux->measured_at + LOAD_PERIOD)
        measure_load(mux);

    uint64_t deadline = mux->load.is_congested ? mux->measured_at + LOAD_PERIOD : CLOCK_NEVER;
    for (struct circuit_out *circuit = TAILQ_FIRST(&mux->lists[UNSETTLED]), *next; circuit;
         circuit = next) {
        next = TAILQ_NEXT(circuit, entries[UNSETTLED]);
        const uint64_t own = settle(circuit);
        deadline = MIN(deadline, own);
    }
    resume_blocked(mux);
    give_turns(mux);
    mux_flush(mux);
    return deadline;
}

bool mux_awaits_start(const struct mux *mux)
{
    return mux->link && !mux->is_started;
}

bool mux_is_congested(const struct mux *mux)
{
    return congestion_is_present(&mux->congestion, mux->now);
}

struct lane_load mux_load(const struct mux *mux)
{
    return mux->load;
}

void mux_attach(struct mux *mux, struct link_out *link, struct channel *channel,
                const struct link_params *params)
{
    mux->link = link;
    mux->channel = channel;
    mux->params = *params;
    congestion_start(&mux->congestion, mux->is_bulk,
                     channel->one_stream ? LEAST_WINDOW : LEAST_RDMA_WINDOW, params->round_trip);
}

/* The channel is still open, so sources are released only at the next pump. */
void mux_detach(struct mux *mux, enum link_refusal refusal, const char *reason)
{
    mux->link = NULL;
    mux->is_started = false;
    mux->load = (struct lane_load){0};
    mux->message = NULL;
    mux->used = 0;
    for (uint32_t place = 0; place < mux->places_used; place++) {
        if (!mux->circuits[place])
            continue;
        give_up(mux->circuits[place], refusal, reason);
        become_closed(mux->circuits[place], 0);
    }
}

struct mux *mux_open(bool is_bulk, struct lane_peer *peer)
{
    struct mux *mux = calloc(1, sizeof *mux);
    const uint32_t count = is_bulk ? LANE_REGIONS_MAX : 0;
    struct link_region *regions = calloc(count + 1, sizeof *regions);

    if (!mux || !regions) {
        free(mux);
        free(regions);
        return FAIL(NULL, "out of memory");
    }
    mux->is_bulk = is_bulk;
    mux->peer = peer;
    mux->regions = regions;
    mux->sources = (struct link_memory){regions, count, open_source, mux, .changes = true};
    for (size_t list = 0; list < LIST_COUNT; list++)
        TAILQ_INIT(&mux->lists[list]);
    return mux;
}

const struct link_memory *mux_sources(const struct mux *mux)
{
    return &mux->sources;
}

void mux_close(struct mux *mux)
{
    if (!mux)
        return;
    mux_detach(mux, LINK_NOT_REFUSED, "");
    mux_pump(mux);
    free(mux->regions);
    free(mux);
}
