/* The listening end's handshake after the secret, and the end of its link. */
#include "link/session.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "link/direct/direct.h"
#include "link/ofi/channel.h"

/* How long messages may trail the closing of the line. */
#define DRAIN_TIME (1 * NS_PER_S)

void session_end(struct session *session, const char *reason)
{
    const struct listener_config *config = session->config;
    char kept[LINK_TEXT_MAX];

    if (session->stage == SESSION_NONE)
        return;
    text_copy(kept, sizeof kept, reason);
    line_close(&session->line);
    inbound_close(&session->in);
    ofi_gate_close(&session->own_gate);
    free(session->proof);
    session->stage = SESSION_NONE;
    config->hooks->down(config->context, kept);
}

/* The last error says what the provider could not do. The dialer decides what follows. */
static void blame_provider(struct session *session)
{
    char reason[LINK_TEXT_MAX];

    snprintf(reason, sizeof reason, "at the target, %s", weft_last_error());
    handshake_refuse(&session->line, LINK_REFUSED_PROVIDER, reason);
    /* The link can do without a direct path; and once the trials have begun, it may be the write.
     */
    const bool is_refusal = session->stage == SESSION_JOINING && !session->terms.direct;
    session_end(session, reason);
    if (is_refusal)
        session->config->hooks->refused(session->config->context, session->terms.peer, reason);
}

static bool adopt(struct session *session, struct channel *channel)
{
    if (channel)
        inbound_open(&session->in, channel, &session->line, session->token);
    return channel != NULL;
}

static bool wants_writes(const struct session *session)
{
    return (session->offer.flags & OFFER_WRITES) && session->config->memory->count > 0;
}

static bool open_channel(struct session *session, struct ofi_request *request)
{
    const struct ofi_channel_config config = {
        .provider = session->provider,
        .poller = session->config->poller,
        .limits = session->offer.limits,
        .queue_depth = session->config->queue_depth,
        .pool = wants_writes(session) ? NULL : session->config->pool};

    return adopt(session, ofi_channel_accept(&config, request));
}

static uint16_t own_gate_port(const struct session *session)
{
    const char *const *last = session->config->provider_names;

    while (last[1])
        last++;
    return strcmp(*last, session->offer.provider) == 0 ? session->config->port : 0;
}

/* Finds the provider, and if that is a connected one, the address of its gate. */
static bool open_provider(struct session *session, struct channel_address *address)
{
    const struct listener_config *config = session->config;
    struct net_address local;
    char node[NET_TEXT_MAX];

    if (config->gate->pep &&
        strcmp(config->gate->events.provider->name, session->offer.provider) == 0) {
        session->provider = config->gate->events.provider;
        *address = config->gate->address;
        return true;
    }

    net_local_address(session->line.fd, &local);
    session->provider =
        ofi_providers_get(config->providers, session->offer.provider,
                          *config->node ? config->node : net_host_text(&local, node));
    if (!session->provider || !session->provider->connected)
        return session->provider != NULL;
    if (!ofi_gate_open(&session->own_gate, session->provider, own_gate_port(session),
                       config->poller))
        return false;
    *address = session->own_gate.address;
    return true;
}

/* A channel that needs no connection is there from the start, and has an address. */
static bool open_way_in(struct session *session, struct channel_address *address)
{
    const struct listener_config *config = session->config;
    const size_t wanted = config->message_size + MESSAGE_HEADER_SIZE;
    const bool direct = session->terms.direct;
    struct channel_limits *limits = &session->offer.limits;

    if (!direct && !open_provider(session, address))
        return false;
    const struct channel_limits own =
        direct ? direct_limits(wanted) : ofi_provider_limits(session->provider, wanted);
    limits->buffer_size = MIN(limits->buffer_size, own.buffer_size);
    limits->window = MIN(limits->window, own.window);

    if (direct ? direct_kind_of(session->offer.provider) == DIRECT_STREAM
               : session->provider->connected)
        return true;
    if (!(direct ? adopt(session, shared_accept(session->token, *limits, config->poller))
                 : open_channel(session, NULL)))
        return false;
    session->in.channel->ops->address(session->in.channel, address);
    return true;
}

static bool accept_offer(struct session *session)
{
    struct channel_address address = {0};

    if (!random_fill(&session->token, sizeof session->token))
        return false;
    session->token |= 1; /* 0 is a stranger's */
    session->terms.direct = session->config->direct && (session->offer.flags & OFFER_DIRECT) &&
                            direct_kind_of(session->offer.provider) != DIRECT_NONE;
    if (!open_way_in(session, &address))
        return false;

    FRAME(accept, FRAME_ACCEPT);
    wire_put_u64(&accept.body, session->token);
    wire_put_u32(&accept.body, session->terms.direct ? OFFER_DIRECT : 0);
    handshake_put_limits(&accept.body, &session->offer.limits);
    handshake_put_address(&accept.body, &address);
    line_queue(&session->line, &accept);
    return true;
}

void session_begin(struct session *session, const struct listener_config *config, struct line *line,
                   const struct offer *offer, uint64_t now)
{
    struct net_address peer;

    *session = (struct session){.config = config,
                                .stage = SESSION_JOINING,
                                .offer = *offer,
                                .line = *line,
                                .active_at = now};
    *line = LINE_CLOSED;
    net_peer_address(session->line.fd, &peer);
    net_text(&peer, session->terms.peer);
    text_copy(session->terms.provider, LINK_NAME_MAX, offer->provider);

    if (!accept_offer(session))
        blame_provider(session);
}

static bool awaits_channel(const struct session *session, bool direct, uint64_t token)
{
    return session->stage == SESSION_JOINING && !session->in.channel &&
           session->terms.direct == direct && token == session->token;
}

void session_take_request(struct session *session, struct ofi_request *request)
{
    if (awaits_channel(session, false, request->token) && !open_channel(session, request))
        blame_provider(session);
}

void session_take_stream(struct session *session, uint64_t token, struct line *line)
{
    if (awaits_channel(session, true, token) &&
        !adopt(session,
               stream_accept(line_detach(line), session->offer.limits, session->config->poller)))
        blame_provider(session);
}

/* Returns the keys of the proof's region and of the memory, or NULL with a last error. */
static struct channel_key *expose(struct session *session)
{
    const struct link_memory *memory = session->config->memory;
    struct channel *channel = session->in.channel;
    struct channel_key *keys = calloc(memory->count + 1, sizeof *keys);
    struct link_region *regions = calloc(memory->count + 1, sizeof *regions);
    bool exposed = false;

    session->proof = calloc(1, HANDSHAKE_PROOF_SIZE);
    if (!session->config->writes) {
        weft_error_set("remote write is turned off");
    } else if (channel->write_size == 0) {
        weft_error_set("%s has no remote write", session->terms.provider);
    } else if (!keys || !regions || !session->proof) {
        weft_error_set("out of memory");
    } else {
        regions[0] = (struct link_region){session->proof, HANDSHAKE_PROOF_SIZE};
        memcpy(regions + 1, memory->regions, memory->count * sizeof *regions);
        exposed = channel->ops->expose(channel, regions, memory->count + 1, keys);
    }
    free(regions);
    if (exposed)
        return keys;
    free(keys);
    return NULL;
}

static void send_keys(struct session *session)
{
    const bool wanted = wants_writes(session);
    struct channel_key *keys = wanted ? expose(session) : NULL;
    const uint32_t count = keys ? session->config->memory->count + 1 : 0;
    char why_none[LINK_TEXT_MAX] = "";
    FRAME(prove, FRAME_PROVE);

    if (wanted && !keys)
        snprintf(why_none, sizeof why_none, "at the target, %s", weft_last_error());
    wire_put_u32(&prove.body, count);
    wire_put_text(&prove.body, why_none);
    line_queue(&session->line, &prove);

    for (uint32_t i = 0; i < count; i++) {
        FRAME(key, FRAME_KEY);
        handshake_put_key(&key.body, &keys[i]);
        line_queue(&session->line, &key);
    }
    free(keys);
    session->stage = SESSION_PROVING;
}

/* The first message is a proof itself. The second says that the write should be there. */
static void judge_proofs(struct session *session)
{
    struct link_in *link = &session->in.link;
    const size_t wanted = handshake_proof_size(&session->offer.limits);
    size_t size;

    for (const uint8_t *message; (message = link->ops->next(link, &size)) != NULL;) {
        const uint8_t *proof = session->in.consumed == 0 ? message : session->proof;
        const bool whole = proof && (proof != message || size == wanted) &&
                           handshake_is_proof(proof, wanted, session->token);
        FRAME(proved, FRAME_PROVED);

        wire_put_u8(&proved.body, whole);
        line_queue(&session->line, &proved);
        link->ops->consume(link);
    }
}

static void hear_join(struct session *session, struct wire_in *body)
{
    struct channel_address address;

    handshake_get_address(body, &address);
    if (!session->joined && session->provider && !session->provider->connected)
        session->in.channel->ops->set_peer(session->in.channel, &address);
    session->joined = true;
}

static void hear_ready(struct session *session, struct wire_in *body)
{
    session->terms.writes = wire_get_u8(body);
    wire_get_text(body, session->terms.choice, sizeof session->terms.choice);
    session->stage = SESSION_UP;
    channel_settle(session->in.channel);
    session->config->hooks->up(session->config->context, &session->in.link, &session->terms);
}

static void hear(struct session *session, unsigned type, struct wire_in *body, uint64_t now)
{
    char reason[LINK_TEXT_MAX];

    if (type == FRAME_PING) {
        line_queue_empty(&session->line, FRAME_PONG);
    } else if (type == FRAME_PONG) {
        session->pongs++;
    } else if (type == FRAME_JOIN) {
        hear_join(session, body);
    } else if (type == FRAME_READY && session->stage == SESSION_PROVING) {
        hear_ready(session, body);
    } else if ((type == FRAME_BELL || type == FRAME_BYE) && session->in.channel) {
        inbound_hear(&session->in, type, body, now);
    } else if (type == FRAME_REFUSE) {
        handshake_get_refusal(body, reason);
        session_end(session, reason);
        session->config->hooks->refused(session->config->context, session->terms.peer, reason);
    }
}

static void leave(struct session *session, const char *reason, uint64_t now)
{
    if (session->stage != SESSION_UP) {
        session_end(session, reason);
        return;
    }
    session->stage = SESSION_DRAINING;
    session->active_at = now;
    text_copy(session->farewell, sizeof session->farewell, reason);
}

static void drain(struct session *session, uint64_t now)
{
    struct inbound *in = &session->in;

    if (inbound_has_message(in))
        session->active_at = now;
    else if (in->consumed >= in->announced || channel_failed(in->channel) ||
             now - session->active_at >= DRAIN_TIME)
        session_end(session, session->farewell);
}

static void read_line(struct session *session, uint64_t now)
{
    struct wire_in body;
    unsigned type;

    while (session->stage != SESSION_NONE && (type = line_read(&session->line, &body)) != 0)
        hear(session, type, &body, now);
    if (session->stage != SESSION_NONE && session->stage != SESSION_DRAINING && session->line.error)
        leave(session, line_failure(&session->line), now);
}

void session_sweep(struct session *session, uint64_t now)
{
    struct ofi_request request;

    /* A failure closes the gate, so it must wait until the request is finished. */
    while (session->stage != SESSION_NONE && ofi_gate_next(&session->own_gate, &request)) {
        const bool is_guest = awaits_channel(session, false, request.token);
        const bool failed = is_guest && !open_channel(session, &request);
        ofi_request_finish(&request);
        if (failed)
            blame_provider(session);
    }
    read_line(session, now);
    if (session->stage == SESSION_NONE || !session->in.channel)
        return;

    const struct channel *channel = session->in.channel;
    inbound_step(&session->in, true);
    if (channel_failed(channel) && session->stage < SESSION_UP) {
        weft_error_set("%s", channel->failure);
        blame_provider(session);
    } else if (channel_failed(channel) && session->stage == SESSION_UP) {
        leave(session, channel->failure, now);
    }

    if (session->stage == SESSION_JOINING && session->joined && channel->up)
        send_keys(session);
    if (session->stage == SESSION_PROVING)
        judge_proofs(session);
    if (session->stage == SESSION_DRAINING)
        drain(session, now);
}

uint64_t session_deadline(struct session *session, uint64_t now)
{
    if (session->stage == SESSION_NONE)
        return CLOCK_NEVER;

    const struct channel *channel = session->in.channel;
    uint64_t deadline = ofi_gate_deadline(&session->own_gate, now);
    if (channel) {
        const uint64_t inbound = inbound_deadline(&session->in, now);
        deadline = MIN(deadline, inbound);
    }
    line_flush(&session->line);

    /* Providers that connect by themselves need calls at both ends, and may not say when. */
    if (session->stage != SESSION_UP)
        return MIN(deadline, poller_back_off(now, session->active_at, NS_PER_MS));
    return session->line.error || (channel && channel_failed(channel)) ? now : deadline;
}
