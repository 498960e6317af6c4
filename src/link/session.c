#include "link/session.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"

/* How long to wait for messages that are still in flight when the control connection closes. */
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
    if (session->setup.listening)
        session->setup.backend->stop_listening(&session->setup);
    if (session->trial)
        munmap(session->trial, HANDSHAKE_TRIAL_SIZE);
    session->state = SESSION_NONE;
    config->hooks->down(config->context, kept);
}

/*
 * Tells the dialer that this path failed, for the last error. The dialer decides what to try next.
 */
static void fail_path(struct session *session)
{
    char reason[LINK_TEXT_MAX];

    snprintf(reason, sizeof reason, "at the target, %s", weft_last_error());
    handshake_refuse(&session->control, LINK_REFUSED_PROVIDER, reason);
    /*
     * It is no refusal yet if the dialer can fall back to another back end, or do without writes.
     */
    const bool is_refusal = session->state == SESSION_JOINING && !session->params.direct;
    session_end(session, reason);
    if (is_refusal)
        session->config->hooks->refused(session->config->context, session->params.peer, reason);
}

/* Takes over the channel, once the back end has created it. */
static void adopt_channel(struct session *session)
{
    if (session->setup.channel && !session->in.channel)
        inbound_open(&session->in, session->setup.channel, &session->control, session->setup.token);
}

static bool accept_offer(struct session *session)
{
    const struct listener_config *config = session->config;
    const struct handshake_offer *offer = &session->offer;
    struct channel_setup *setup = &session->setup;
    struct channel_address address = {0};
    struct channel_limits most;

    if (!random_fill(&setup->token, sizeof setup->token))
        return false;
    setup->token |= 1; /* 0 means no token */
    if (!backend_assign(setup, config->direct ? offer->flags : 0))
        return false;
    session->params.direct = !backend_is_default(setup->backend);
    if (!setup->backend->limits(setup, config->message_size + MESSAGE_HEADER_SIZE, &most))
        return false;
    setup->limits.buffer_size = MIN(offer->limits.buffer_size, most.buffer_size);
    setup->limits.window = MIN(offer->limits.window, most.window);
    if (!setup->backend->listen(setup, &address))
        return false;
    adopt_channel(session);

    FRAME(accept, FRAME_ACCEPT);
    wire_put_u64(&accept.body, setup->token);
    wire_put_u32(&accept.body, setup->backend->flag);
    handshake_put_limits(&accept.body, &setup->limits);
    handshake_put_address(&accept.body, &address);
    control_queue(&session->control, &accept);
    return true;
}

/* The configured port is for the last of the listener's providers. */
static uint16_t port_for(const struct listener_config *config, const char *provider)
{
    const char *const *last = config->provider_names;

    while (last[1])
        last++;
    return strcmp(*last, provider) == 0 ? config->port : 0;
}

void session_begin(struct session *session, const struct listener_config *config,
                   struct control *control, const struct handshake_offer *offer, uint64_t now)
{
    *session = (struct session){
        .config = config,
        .state = SESSION_JOINING,
        .offer = *offer,
        .control = *control,
        .setup = {.resources = &config->resources,
                  .provider = session->offer.provider,
                  .key = control->encrypted ? session->offer.key : NULL,
                  .port = port_for(config, offer->provider),
                  .writes = (offer->flags & OFFER_WRITES) &&
                            (config->memory->count > 0 || config->memory->changes)},
        .params.encrypted = control->encrypted,
        .active_at = now,
    };
    *control = CONTROL_CLOSED;
    net_local_address(session->control.fd, &session->setup.local);
    net_peer_address(session->control.fd, &session->setup.peer);
    net_text(&session->setup.peer, session->params.peer);
    text_copy(session->params.provider, LINK_NAME_MAX, offer->provider);

    if (!accept_offer(session))
        fail_path(session);
}

static void accept_channel(struct session *session, struct control *offered)
{
    struct channel_setup *setup = &session->setup;

    if (session->state == SESSION_NONE || !setup->backend->accept)
        return;
    if (setup->backend->accept(setup, offered))
        adopt_channel(session);
    else
        fail_path(session);
}

void session_offer_connection(struct session *session, uint64_t token, struct control *connection)
{
    if (token == session->setup.token)
        accept_channel(session, connection);
}

/* Returns the keys of the trial's region and of the memory, or NULL with a last error. */
static struct channel_key *expose(struct session *session)
{
    const struct link_memory *memory = session->config->memory;
    struct channel *channel = session->in.channel;
    struct channel_key *keys = calloc(memory->count + 1, sizeof *keys);
    struct link_region *regions = calloc(memory->count + 1, sizeof *regions);
    bool exposed = false;

    session->trial = memory_reserve(HANDSHAKE_TRIAL_SIZE); /* a NIC opens whole pages */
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
    const bool wanted = session->setup.writes;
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
    if (session->takes_replies)
        inbound_reply_on_channel(&session->in);
    session->state = SESSION_TRIALS;
}

/* The first message holds the trial pattern. The second says that the trial write has completed. */
static void check_trials(struct session *session)
{
    struct link_in *link = &session->in.link;
    const size_t wanted = handshake_trial_size(&session->setup.limits);
    size_t size;

    for (const uint8_t *message; (message = link->ops->next(link, &size)) != NULL;) {
        const uint8_t *trial = session->in.consumed == 0 ? message : session->trial;
        const bool whole = trial && (trial != message || size == wanted) &&
                           handshake_trial_matches(trial, wanted, session->setup.token);
        FRAME(proved, FRAME_PROVED);

        wire_put_u8(&proved.body, whole);
        control_queue(&session->control, &proved);
        link->ops->consume(link);
    }
}

static void on_join(struct session *session, struct wire_in *body)
{
    struct channel *channel = session->in.channel;
    struct channel_address address;

    handshake_get_address(body, &address);
    if (!session->joined && channel && channel->ops->set_peer)
        channel->ops->set_peer(channel, &address);
    session->joined = true;
    session->takes_replies = wire_get_u8(body);
}

static void on_ready(struct session *session, struct wire_in *body)
{
    session->params.writes = wire_get_u8(body);
    wire_get_text(body, session->params.choice, sizeof session->params.choice);
    control_measure(&session->control);
    session->params.round_trip = session->control.round_trip;
    session->state = SESSION_UP;
    channel_settle(session->in.channel);
    session->in.link.version = session->offer.version;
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
             now - session->active_at >= DRAIN_TIME + 2 * session->control.round_trip)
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
    accept_channel(session, NULL);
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
    uint64_t deadline = session->setup.listening
                            ? session->setup.backend->accept_deadline(&session->setup, now)
                            : CLOCK_NEVER;
    if (channel) {
        const uint64_t inbound = inbound_deadline(&session->in, now);
        deadline = MIN(deadline, inbound);
    }
    control_flush(&session->control);

    /* Connectionless providers set up their own connections only while both ends poll them. */
    if (session->state != SESSION_UP)
        return MIN(deadline, poller_back_off(now, session->active_at, NS_PER_MS));
    return session->control.error || (channel && channel_failed(channel)) ? now : deadline;
}
