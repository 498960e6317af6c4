/* The sending end of one circuit: how it opens and closes, and the link that it gives its flow. */
#include <stdio.h>
#include <stdlib.h>

#include "link/lane/mux_state.h"

#define REOPEN_INTERVAL (200 * NS_PER_MS)
#define OPEN_SIZE_MAX (CIRCUIT_NAME_SIZE + 1 + 2 + LINK_DESCRIPTION_MAX)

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
    return mux_begin_record(mux, link->message_size);
}

static void send_message(struct link_out *link, size_t size)
{
    const struct circuit_out *circuit = circuit_of(link);

    mux_end_record(circuit->mux, LANE_DATA, circuit->number, size);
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

void circuit_out_resume(struct circuit_out *circuit)
{
    fit_to_window(circuit);
    circuit->config.resume(circuit->config.context);
}

/* ---- Sources and keys ---- */

int mux_open_source(void *context, uint32_t region, int flags)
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
    struct wire_out body = {.data = mux_begin_record(mux, OPEN_SIZE_MAX), .size = OPEN_SIZE_MAX};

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
    mux_end_record(mux, LANE_OPEN, circuit->number, body.used);
}

static void send_close(struct circuit_out *circuit)
{
    struct mux *mux = circuit->mux;
    const struct channel_ops *ops = mux->channel->ops;

    if (!has_landed(&circuit->link, circuit->last_write) || !mux_begin_record(mux, 0))
        return;
    mux_end_record(mux, LANE_CLOSE, circuit->number, 0);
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

uint64_t circuit_out_settle(struct circuit_out *circuit)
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

void circuit_out_detach(struct circuit_out *circuit, enum link_refusal refusal, const char *reason)
{
    give_up(circuit, refusal, reason);
    become_closed(circuit, 0);
}

/* ---- Replies ---- */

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
        return mux_malformed("ACCEPT");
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
        return mux_malformed("KEY");

    struct channel_key *key = &circuit->keys[circuit->key_count++];
    handshake_get_key(body, key);
    if (body->overrun)
        return mux_malformed("KEY");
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

bool circuit_out_hear(struct circuit_out *circuit, enum lane_reply type, struct wire_in *body)
{
    if (circuit->state != CIRCUIT_OPENING && circuit->state != CIRCUIT_UP)
        return true;
    if (type == LANE_REPLY_ACCEPT)
        return on_accept(circuit, body);
    if (type == LANE_REPLY_KEY)
        return on_key(circuit, body);
    if (type == LANE_REPLY_STOP)
        on_stop(circuit, body);
    if (type == LANE_REPLY_DATA && circuit->state != CIRCUIT_UP)
        return mux_malformed("DATA");
    if (type == LANE_REPLY_DATA &&
        !circuit->config.hooks->reply(circuit->config.context, body->data, body->left))
        give_up(circuit, LINK_NOT_REFUSED, weft_last_error());
    return true;
}
