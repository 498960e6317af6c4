#include "link/lane/demux.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/error.h"

#define CLOSING_REASON "the target is closing"

struct circuit_in {
    struct link_in link;
    struct demux *demux;
    struct circuit_in_config config;
    LIST_ENTRY(circuit_in) siblings;
    bool is_stopping;

    /* While it is open. */
    uint32_t number;
    struct wire_in message;  /* has data until it is consumed */
    const char *why_dropped; /* if it is to be */
};

/* What a circuit's number stands for. Muted keys outlast their circuit, until its CLOSE. */
struct circuit_place {
    struct circuit_in *circuit;
    struct channel_key *keys;
    uint32_t number, key_count;
};

struct demux {
    void (*drop)(void *context, const char *reason);
    void *context;
    LIST_HEAD(, circuit_in) circuits;

    struct link_in *link; /* NULL while there is none */
    struct channel *channel;
    struct link_params params;
    struct circuit_place places[LANE_CIRCUITS_MAX];
    uint32_t places_used; /* none from here on has ever been opened */
    uint32_t key_count;
    struct lane_load load;
    bool has_drops;
    char fault[LINK_TEXT_MAX];
};

/* ---- Replies ---- */

struct lane_reply_draft {
    uint8_t bytes[LANE_REPLY_HEADER_SIZE + LINK_REPLY_MAX];
    struct wire_out body;
};

static void begin_reply(struct lane_reply_draft *reply, enum lane_reply type, uint32_t number)
{
    reply->body = (struct wire_out){.data = reply->bytes, .size = sizeof reply->bytes};
    wire_put_u16(&reply->body, type);
    wire_put_u32(&reply->body, number);
}

static void send_reply(const struct demux *demux, const struct lane_reply_draft *reply)
{
    demux->link->ops->reply(demux->link, reply->bytes, reply->body.used);
}

static void send_bytes(const struct demux *demux, enum lane_reply type, uint32_t number,
                       const uint8_t *bytes, size_t size)
{
    struct lane_reply_draft reply;

    begin_reply(&reply, type, number);
    wire_put(&reply.body, bytes, size);
    send_reply(demux, &reply);
}

static void send_stop(const struct demux *demux, uint32_t number, enum link_refusal kind,
                      const char *reason)
{
    struct lane_reply_draft stop;

    begin_reply(&stop, LANE_REPLY_STOP, number);
    wire_put_u8(&stop.body, kind != LINK_NOT_REFUSED);
    wire_put_u16(&stop.body, kind);
    wire_put_blob(&stop.body, reason, strnlen(reason, CIRCUIT_REASON_MAX));
    send_reply(demux, &stop);
}

static struct circuit_place *place_of(const struct circuit_in *circuit)
{
    return &circuit->demux->places[circuit_place(circuit->number)];
}

static void send_accept(const struct circuit_in *circuit, const char *why_no_keys)
{
    const struct circuit_place *place = place_of(circuit);
    struct lane_reply_draft reply;

    begin_reply(&reply, LANE_REPLY_ACCEPT, circuit->number);
    wire_put_u32(&reply.body, place->key_count);
    wire_put_blob(&reply.body, why_no_keys, strnlen(why_no_keys, CIRCUIT_REASON_MAX));
    send_reply(circuit->demux, &reply);
    for (uint32_t i = 0; i < place->key_count; i++) {
        begin_reply(&reply, LANE_REPLY_KEY, circuit->number);
        handshake_put_key(&reply.body, &place->keys[i]);
        send_reply(circuit->demux, &reply);
    }
}

/* ---- A circuit as a link ---- */

static struct circuit_in *circuit_of(struct link_in *link)
{
    return CONTAINER_OF(link, struct circuit_in, link);
}

static const uint8_t *next_message(struct link_in *link, size_t *size)
{
    *size = circuit_of(link)->message.left;
    return circuit_of(link)->message.data;
}

static void consume_message(struct link_in *link)
{
    circuit_of(link)->message.data = NULL;
}

static void reply_to_sender(struct link_in *link, const uint8_t *reply, size_t size)
{
    const struct circuit_in *circuit = circuit_of(link);

    send_bytes(circuit->demux, LANE_REPLY_DATA, circuit->number, reply, size);
}

/* ---- Opening and closing ---- */

static bool is_open(const struct circuit_in *circuit)
{
    return place_of(circuit)->circuit == circuit;
}

/* Only once no write can reach its memory. */
static void end(struct circuit_in *circuit, const char *reason)
{
    place_of(circuit)->circuit = NULL;
    circuit->config.hooks->down(circuit->config.context, reason);
}

/* Only once the peer has stopped writing. */
static void vacate(struct demux *demux, struct circuit_place *place, const char *reason)
{
    if (place->keys && demux->link)
        demux->channel->ops->revoke(demux->channel, place->keys, place->key_count);
    demux->key_count -= place->key_count;
    free(place->keys);
    place->keys = NULL;
    place->key_count = 0;
    if (place->circuit)
        end(place->circuit, reason);
}

static bool expose(struct circuit_in *circuit)
{
    struct demux *demux = circuit->demux;
    const struct link_memory *memory = circuit->config.memory;

    if (memory->count > LANE_REGIONS_MAX - demux->key_count)
        return FAIL(false, "the lane has its limit of %d slots", LANE_REGIONS_MAX);

    struct channel_key *keys = calloc(memory->count, sizeof *keys);
    if (!keys)
        return FAIL(false, "out of memory");
    if (!demux->channel->ops->expose(demux->channel, memory->regions, memory->count, keys)) {
        free(keys);
        return false;
    }
    place_of(circuit)->keys = keys;
    place_of(circuit)->key_count = memory->count;
    demux->key_count += memory->count;
    return true;
}

static void begin(struct circuit_in *circuit, uint32_t number, bool writes)
{
    struct demux *demux = circuit->demux;
    struct link_params params = demux->params;
    char why_no_keys[LINK_TEXT_MAX] = "";

    circuit->number = number;
    circuit->why_dropped = NULL;
    circuit->link.version = demux->link->version;
    *place_of(circuit) = (struct circuit_place){.circuit = circuit, .number = number};
    demux->places_used = MAX(demux->places_used, circuit_place(number) + 1);
    if (writes && params.writes && circuit->config.memory->count > 0 && !expose(circuit)) {
        const size_t used = strlen(params.choice);
        snprintf(why_no_keys, sizeof why_no_keys, "at the target, %s", weft_last_error());
        snprintf(params.choice + used, sizeof params.choice - used,
                 "; this flow goes as messages: %.*s", CIRCUIT_REASON_MAX, why_no_keys);
    }
    params.writes = place_of(circuit)->keys != NULL;
    send_accept(circuit, why_no_keys);
    circuit->config.hooks->up(circuit->config.context, &circuit->link, &params);
}

static void refuse(const struct circuit_in *circuit, uint32_t number, enum link_refusal kind)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, weft_last_error());
    send_stop(circuit->demux, number, kind, reason);
    circuit->config.hooks->refused(circuit->config.context, circuit->demux->params.peer, reason);
}

static struct circuit_in *find(const struct demux *demux, const uint8_t *name)
{
    struct circuit_in *circuit;

    LIST_FOREACH (circuit, &demux->circuits, siblings)
        if (!circuit->is_stopping && memcmp(circuit->config.name, name, CIRCUIT_NAME_SIZE) == 0)
            break;
    return circuit;
}

struct circuit_in *circuit_in_open(struct demux *demux, const struct circuit_in_config *config)
{
    static const struct link_in_ops ops = {next_message, consume_message, reply_to_sender};

    if (find(demux, config->name))
        return FAIL(NULL, "the lane has a target for this flow already");

    struct circuit_in *circuit = malloc(sizeof *circuit);
    if (!circuit)
        return FAIL(NULL, "out of memory");
    *circuit = (struct circuit_in){.link.ops = &ops, .demux = demux, .config = *config};
    LIST_INSERT_HEAD(&demux->circuits, circuit, siblings);
    return circuit;
}

/* Returns false if the circuit must stay open until the peer has closed it. */
static bool stop(struct circuit_in *circuit, const char *reason)
{
    const struct circuit_place *place = place_of(circuit);
    struct channel *channel = circuit->demux->channel;

    send_stop(circuit->demux, circuit->number, LINK_NOT_REFUSED, reason);
    if (place->keys && !channel->ops->mute)
        return false;
    if (place->keys)
        channel->ops->mute(channel, place->keys, place->key_count);
    end(circuit, reason);
    return true;
}

bool circuit_in_stop(struct circuit_in *circuit)
{
    const bool was_stopping = circuit->is_stopping;

    circuit->is_stopping = true;
    return !is_open(circuit) || (!was_stopping && stop(circuit, CLOSING_REASON));
}

void circuit_in_close(struct circuit_in *circuit)
{
    if (!circuit)
        return;
    if (!circuit_in_stop(circuit))
        circuit->demux->drop(circuit->demux->context,
                             "a flow was closed while the initiator could still write to it");
    LIST_REMOVE(circuit, siblings);
    free(circuit);
}

/* ---- Records ---- */

static void fail(struct demux *demux, const char *reason)
{
    if (!*demux->fault)
        text_copy(demux->fault, sizeof demux->fault, reason);
}

void circuit_in_fail(struct circuit_in *circuit, const char *reason)
{
    fail(circuit->demux, reason);
}

void circuit_in_drop(struct circuit_in *circuit, const char *reason)
{
    circuit->why_dropped = reason;
    circuit->demux->has_drops = true;
}

static void drop_circuits(struct demux *demux)
{
    struct circuit_in *circuit;

    demux->has_drops = false;
    LIST_FOREACH (circuit, &demux->circuits, siblings)
        if (circuit->why_dropped && is_open(circuit) &&
            (circuit->is_stopping || !stop(circuit, circuit->why_dropped)))
            fail(demux, circuit->why_dropped);
}

static void on_open(struct demux *demux, uint32_t number, struct wire_in *body)
{
    const struct circuit_place *place = &demux->places[circuit_place(number)];
    uint8_t name[CIRCUIT_NAME_SIZE], description[LINK_DESCRIPTION_MAX];

    wire_get(body, name, sizeof name);
    const bool writes = wire_get_u8(body);
    const size_t size = wire_get_blob(body, description, sizeof description);
    if (body->overrun || place->circuit || place->keys) {
        fail(demux, "the peer sent a malformed OPEN on the lane");
        return;
    }

    struct circuit_in *circuit = find(demux, name);
    if (!circuit)
        send_stop(demux, number, LINK_NOT_REFUSED, "the lane has no target for this flow");
    else if (is_open(circuit))
        send_stop(demux, number, LINK_NOT_REFUSED, "the flow's last link has not closed yet");
    else if (!circuit->config.hooks->check_format(circuit->config.context, description, size))
        refuse(circuit, number, LINK_REFUSED_FORMAT);
    else if (!circuit->config.hooks->admit(circuit->config.context))
        refuse(circuit, number, LINK_REFUSED_BUSY);
    else
        begin(circuit, number, writes);
}

static void on_data(struct circuit_in *circuit, const struct wire_in *body)
{
    circuit->message = *body;
    circuit->config.readable(circuit->config.context);
    /* It may have been a claim, and then the write behind it must not land. */
    if (circuit->message.data)
        fail(circuit->demux, "a target on the lane was not read");
    circuit->message.data = NULL;
}

/* Every owner is told, since a flow whose frames are all dropped would hear nothing else. */
static void on_load(struct demux *demux, struct wire_in *body)
{
    demux->load.is_congested = wire_get_u8(body);
    demux->load.bits_per_second = wire_get_u64(body);
    if (body->overrun) {
        fail(demux, "the peer sent a malformed LOAD on the lane");
        return;
    }
    for (uint32_t i = 0; i < demux->places_used; i++) {
        const struct circuit_in *circuit = demux->places[i].circuit;
        if (circuit)
            circuit->config.readable(circuit->config.context);
    }
}

struct lane_load circuit_in_load(const struct circuit_in *circuit)
{
    return circuit->demux->load;
}

static void take_record(struct demux *demux, struct wire_in *message)
{
    const uint16_t type = wire_get_u16(message);
    const uint32_t number = wire_get_u32(message), size = wire_get_u32(message);
    struct circuit_place *place = &demux->places[circuit_place(number)];
    struct wire_in body = {.data = message->data, .left = size};

    if (message->overrun || size > message->left ||
        (type == LANE_PROBE && size < LANE_PROBE_SIZE)) {
        fail(demux, "the peer sent a record that is cut short on the lane");
        return;
    }
    message->data += size;
    message->left -= size;

    if (type == LANE_OPEN)
        on_open(demux, number, &body);
    else if (type == LANE_PROBE)
        send_bytes(demux, LANE_REPLY_ECHO, 0, body.data, LANE_PROBE_SIZE);
    else if (type == LANE_LOAD)
        on_load(demux, &body);
    else if (type == LANE_DATA && place->number == number && place->circuit)
        on_data(place->circuit, &body);
    else if (type == LANE_CLOSE && place->number == number)
        vacate(demux, place, "the initiator has closed the link");
}

bool demux_step(struct demux *demux)
{
    struct link_in *link = demux->link;
    struct wire_in message = {0};

    if (demux->has_drops)
        drop_circuits(demux);
    /* A circuit may have failed because nothing comes. */
    if (!link || (!*demux->fault && !(message.data = link->ops->next(link, &message.left))))
        return false;
    while (message.left > 0 && !*demux->fault)
        take_record(demux, &message);
    if (*demux->fault)
        demux->drop(demux->context, demux->fault);
    else
        link->ops->consume(link);
    return true;
}

/* ---- The lane ---- */

void demux_attach(struct demux *demux, struct link_in *link, struct channel *channel,
                  const struct link_params *params)
{
    struct lane_reply_draft start;

    demux->link = link;
    demux->channel = channel;
    demux->params = *params;
    demux->fault[0] = '\0';
    begin_reply(&start, LANE_REPLY_START, 0);
    send_reply(demux, &start);
}

void demux_detach(struct demux *demux, const char *reason)
{
    demux->link = NULL;
    demux->load = (struct lane_load){0};
    for (uint32_t i = 0; i < demux->places_used; i++)
        vacate(demux, &demux->places[i], reason);
}

void demux_refused(struct demux *demux, const char *peer, const char *reason)
{
    const struct circuit_in *circuit;

    LIST_FOREACH (circuit, &demux->circuits, siblings)
        if (!is_open(circuit))
            circuit->config.hooks->refused(circuit->config.context, peer, reason);
}

struct demux *demux_open(void (*drop)(void *context, const char *reason), void *context)
{
    struct demux *demux = calloc(1, sizeof *demux);

    if (!demux)
        return FAIL(NULL, "out of memory");
    demux->drop = drop;
    demux->context = context;
    return demux;
}

void demux_close(struct demux *demux)
{
    if (demux)
        demux_detach(demux, "");
    free(demux);
}
