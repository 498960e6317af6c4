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

    if (session->state == SESSION_NONE)
        return;
    text_copy(kept, sizeof kept, reason);
    control_close(&session->control);
    inbound_close(&session->in);
    ofi_passive_close(&session->own_passive);
    free(session->trial);
    session->state = SESSION_NONE;
    config->hooks->down(config->context, kept);
}

/* The last error says what the provider could not do. The dialer decides what follows. */
static void fail_path(struct session *session)
{
    char reason[LINK_TEXT_MAX];

    snprintf(reason, sizeof reason, "at the target, %s", weft_last_error());
    handshake_refuse(&session->control, LINK_REFUSED_PROVIDER, reason);
    /* The link can do without a direct path; and once the trials have begun, it may be the write.
     */
    const bool is_refusal = session->state == SESSION_JOINING && !session->params.direct;
    session_end(session, reason);
    if (is_refusal)
        session->config->hooks->refused(session->config->context, session->params.peer, reason);
}

static bool adopt(struct session *session, struct channel *channel)
{
    if (channel)
        inbound_open(&session->in, channel, &session->control, session->token);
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

static uint16_t own_passive_port(const struct session *session)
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

    if (config->passive->pep &&
        strcmp(config->passive->events.provider->name, session->offer.provider) == 0) {
        session->provider = config->passive->events.provider;
        *address = config->passive->address;
        return true;
    }

    net_local_address(session->control.fd, &local);
    session->provider =
        ofi_providers_get(config->providers, session->offer.provider,
                          *config->node ? config->node : net_host_text(&local, node));
    if (!session->provider || !session->provider->connected)
        return session->provider != NULL;
    if (!ofi_passive_open(&session->own_passive, session->provider, own_passive_port(session),
                          config->poller))
        return false;
    *address = session->own_passive.address;
    return true;
}

/* A channel that needs no connection is there from the start, and has an address. */
static bool open_way_in(struct session *session, struct channel_address *address)
{
    const struct listener_config *config = session->config;
    const size_t wanted = config->message_size + MESSAGE_HEADER_SIZE;
    const bool direct = session->params.direct;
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
    session->params.direct = session->config->direct && (session->offer.flags & OFFER_DIRECT) &&
                             direct_kind_of(session->offer.provider) != DIRECT_NONE;
    if (!open_way_in(session, &address))
        return false;

    FRAME(accept, FRAME_ACCEPT);
    wire_put_u64(&accept.body, session->token);
    wire_put_u32(&accept.body, session->params.direct ? OFFER_DIRECT : 0);
    handshake_put_limits(&accept.body, &session->offer.limits);
    handshake_put_address(&accept.body, &address);
    control_queue(&session->control, &accept);
    return true;
}

void session_begin(struct session *session, const struct listener_config *config,
                   struct control *control, const struct handshake_offer *offer, uint64_t now)
{
    struct net_address peer;

    *session = (struct session){.config = config,
                                .state = SESSION_JOINING,
                                .offer = *offer,
                                .control = *control,
                                .active_at = now};
    *control = CONTROL_CLOSED;
    net_peer_address(session->control.fd, &peer);
    net_text(&peer, session->params.peer);
    text_copy(session->params.provider, LINK_NAME_MAX, offer->provider);

    if (!accept_offer(session))
        fail_path(session);
}

static bool awaits_channel(const struct session *session, bool direct, uint64_t token)
{
    return session->state == SESSION_JOINING && !session->in.channel &&
           session->params.direct == direct && token == session->token;
}

void session_take_request(struct session *session, struct ofi_request *request)
{
    if (awaits_channel(session, false, request->token) && !open_channel(session, request))
        fail_path(session);
}

void session_take_stream(struct session *session, uint64_t token, struct control *control)
{
    if (awaits_channel(session, true, token) &&
        !adopt(session, stream_accept(control_detach(control), session->offer.limits,
                                      session->config->poller)))
        fail_path(session);
}

/* Returns the keys of the proof's region and of the memory, or NULL with a last error. */
static struct channel_key *expose(struct session *session)
{
    const struct link_memory *memory = session->config->memory;
    struct channel *channel = session->in.channel;
    struct channel_key *keys = calloc(memory->count + 1, sizeof *keys);
    struct link_region *regions = calloc(memory->count + 1, sizeof *regions);
    bool exposed = false;

    session->trial = calloc(1, HANDSHAKE_TRIAL_SIZE);
    if (!session->config->writes) {
        weft_error_set("remote write is turned off");
    } else if (channel->write_size == 0) {
        weft_error_set("%s has no remote write", session->params.provider);
    } else if (!keys || !regions || !session->trial) {
        weft_error_set("out of memory");
    } else {
        regions[0] = (struct link_region){session->trial, HANDSHAKE_TRIAL_SIZE};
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
    control_queue(&session->control, &prove);

    for (uint32_t i = 0; i < count; i++) {
        FRAME(key, FRAME_KEY);
        handshake_put_key(&key.body, &keys[i]);
        control_queue(&session->control, &key);
    }
    free(keys);
    session->state = SESSION_TRIALS;
}

/* The first message is a proof itself. The second says that the write should be there. */
static void check_trials(struct session *session)
{
    struct link_in *link = &session->in.link;
    const size_t wanted = handshake_trial_size(&session->offer.limits);
    size_t size;

    for (const uint8_t *message; (message = link->ops->next(link, &size)) != NULL;) {
        const uint8_t *trial = session->in.consumed == 0 ? message : session->trial;
        const bool whole = trial && (trial != message || size == wanted) &&
                           handshake_trial_matches(trial, wanted, session->token);
        FRAME(proved, FRAME_PROVED);

        wire_put_u8(&proved.body, whole);
        control_queue(&session->control, &proved);
        link->ops->consume(link);
    }
}

static void on_join(struct session *session, struct wire_in *body)
{
    struct channel_address address;

    handshake_get_address(body, &address);
    if (!session->joined && session->provider && !session->provider->connected)
        session->in.channel->ops->set_peer(session->in.channel, &address);
    session->joined = true;
}

static void on_ready(struct session *session, struct wire_in *body)
{
    session->params.writes = wire_get_u8(body);
    wire_get_text(body, session->params.choice, sizeof session->params.choice);
    session->state = SESSION_UP;
    channel_settle(session->in.channel);
    session->config->hooks->up(session->config->context, &session->in.link, &session->params);
}

static void on_frame(struct session *session, unsigned type, struct wire_in *body, uint64_t now)
{
    char reason[LINK_TEXT_MAX];

    if (type == FRAME_PING) {
        control_queue_empty(&session->control, FRAME_PONG);
    } else if (type == FRAME_PONG) {
        session->pongs++;
    } else if (type == FRAME_JOIN) {
        on_join(session, body);
    } else if (type == FRAME_READY && session->state == SESSION_TRIALS) {
        on_ready(session, body);
    } else if ((type == FRAME_DOORBELL || type == FRAME_BYE) && session->in.channel) {
        inbound_on_frame(&session->in, type, body, now);
    } else if (type == FRAME_REFUSE) {
        handshake_get_refusal(body, reason);
        session_end(session, reason);
        session->config->hooks->refused(session->config->context, session->params.peer, reason);
    }
}

static void leave(struct session *session, const char *reason, uint64_t now)
{
    if (session->state != SESSION_UP) {
        session_end(session, reason);
        return;
    }
    session->state = SESSION_DRAINING;
    session->active_at = now;
    text_copy(session->end_reason, sizeof session->end_reason, reason);
}

static void drain(struct session *session, uint64_t now)
{
    struct inbound *in = &session->in;

    if (inbound_has_message(in))
        session->active_at = now;
    else if (in->consumed >= in->announced || channel_failed(in->channel) ||
             now - session->active_at >= DRAIN_TIME)
        session_end(session, session->end_reason);
}

static void read_control(struct session *session, uint64_t now)
{
    struct wire_in body;
    unsigned type;

    while (session->state != SESSION_NONE && (type = control_read(&session->control, &body)) != 0)
        on_frame(session, type, &body, now);
    if (session->state != SESSION_NONE && session->state != SESSION_DRAINING &&
        session->control.error)
        leave(session, control_failure(&session->control), now);
}

void session_sweep(struct session *session, uint64_t now)
{
    struct ofi_request request;

    /* A failure closes the gate, so it must wait until the request is finished. */
    while (session->state != SESSION_NONE && ofi_passive_next(&session->own_passive, &request)) {
        const bool is_guest = awaits_channel(session, false, request.token);
        const bool failed = is_guest && !open_channel(session, &request);
        ofi_request_finish(&request);
        if (failed)
            fail_path(session);
    }
    read_control(session, now);
    if (session->state == SESSION_NONE || !session->in.channel)
        return;

    const struct channel *channel = session->in.channel;
    inbound_step(&session->in, true);
    if (channel_failed(channel) && session->state < SESSION_UP) {
        weft_error_set("%s", channel->failure);
        fail_path(session);
    } else if (channel_failed(channel) && session->state == SESSION_UP) {
        leave(session, channel->failure, now);
    }

    if (session->state == SESSION_JOINING && session->joined && channel->up)
        send_keys(session);
    if (session->state == SESSION_TRIALS)
        check_trials(session);
    if (session->state == SESSION_DRAINING)
        drain(session, now);
}

uint64_t session_deadline(struct session *session, uint64_t now)
{
    if (session->state == SESSION_NONE)
        return CLOCK_NEVER;

    const struct channel *channel = session->in.channel;
    uint64_t deadline = ofi_passive_deadline(&session->own_passive, now);
    if (channel) {
        const uint64_t inbound = inbound_deadline(&session->in, now);
        deadline = MIN(deadline, inbound);
    }
    control_flush(&session->control);

    /* Providers that connect by themselves need calls at both ends, and may not say when. */
    if (session->state != SESSION_UP)
        return MIN(deadline, poller_back_off(now, session->active_at, NS_PER_MS));
    return session->control.error || (channel && channel_failed(channel)) ? now : deadline;
}
