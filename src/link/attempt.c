/* The dialling end's handshake. docs/protocol.md shows the exchange. */
#include "link/attempt.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "link/direct/direct.h"
#include "link/ofi/channel.h"

static void append(char text[LINK_TEXT_MAX], const char *more)
{
    const size_t used = strlen(text);

    if (*more)
        snprintf(text + used, LINK_TEXT_MAX - used, "%s%s", used ? "; " : "", more);
}

void attempt_note(struct link_attempt *attempt, const char *note)
{
    if (!*note || strstr(attempt->plan->notes, note) ||
        strlen(attempt->plan->notes) == LINK_TEXT_MAX - 1)
        return;
    append(attempt->plan->notes, note);
    weft_log(WEFT_LOG_WARNING, "link to %s: %s", attempt->params.peer, note);
}

static enum attempt_result refuse(struct link_attempt *attempt, enum link_refusal kind)
{
    attempt->refusal = kind;
    handshake_refuse(&attempt->control, kind, weft_last_error());
    return ATTEMPT_REFUSED;
}

static enum attempt_result malformed(const char *frame)
{
    return FAIL(ATTEMPT_BROKEN, "the peer sent a malformed %s", frame);
}

enum attempt_result attempt_begin(struct link_attempt *attempt, const struct dialer_config *config,
                                  struct attempt_plan *plan, int fd)
{
    FRAME(hello, FRAME_HELLO);

    *attempt = (struct link_attempt){.config = config, .plan = plan};
    control_open(&attempt->control, fd, config->poller);
    net_text(&config->to, attempt->params.peer);
    if (!random_fill(attempt->nonces.dialler, HANDSHAKE_NONCE_SIZE))
        return ATTEMPT_BROKEN;

    wire_put_u32(&hello.body, HANDSHAKE_MAGIC);
    wire_put_u16(&hello.body, HANDSHAKE_VERSION); /* the oldest that we speak */
    wire_put_u16(&hello.body, HANDSHAKE_VERSION); /* the newest */
    wire_put(&hello.body, attempt->nonces.dialler, HANDSHAKE_NONCE_SIZE);
    handshake_put_mac(&hello, config->secret, &attempt->nonces);
    control_queue(&attempt->control, &hello);
    return ATTEMPT_OK;
}

void attempt_close(struct link_attempt *attempt)
{
    outbound_close(&attempt->out);
    control_close(&attempt->control);
}

/* ---- CHALLENGE: choosing a provider ---- */

struct candidates {
    char names[HANDSHAKE_PROVIDERS_MAX][LINK_NAME_MAX];
    char offered[LINK_TEXT_MAX];
    uint32_t count;
};

static void read_candidates(const struct link_attempt *attempt, struct wire_in *body,
                            struct candidates *candidates)
{
    const char *pinned = attempt->config->provider;
    const bool same_host = wire_get_u64(body) == handshake_host(&attempt->nonces);
    const uint8_t count = wire_get_u8(body);

    for (uint8_t i = 0; i < count && candidates->count < HANDSHAKE_PROVIDERS_MAX; i++) {
        char *name = candidates->names[candidates->count];
        wire_get_text(body, name, LINK_NAME_MAX);
        append(candidates->offered, name);
        if (*pinned ? strcmp(name, pinned) == 0
                    : count == 1 || same_host || strcmp(name, "shm") != 0)
            candidates->count++;
    }
}

static bool open_provider(struct link_attempt *attempt)
{
    const struct dialer_config *config = attempt->config;
    struct net_address local;
    char node[NET_TEXT_MAX];

    net_local_address(attempt->control.fd, &local);
    attempt->provider =
        ofi_providers_get(config->providers, attempt->params.provider,
                          *config->node ? config->node : net_host_text(&local, node));
    return attempt->provider != NULL;
}

/* A direct link needs nothing of libfabric, which is then not even loaded. */
static bool choose(struct link_attempt *attempt, const char *name)
{
    text_copy(attempt->params.provider, LINK_NAME_MAX, name);
    attempt->params.direct = attempt->config->direct && !attempt->plan->without_direct &&
                             direct_kind_of(name) != DIRECT_NONE;
    return attempt->params.direct || open_provider(attempt);
}

static struct channel_limits own_limits(const struct link_attempt *attempt)
{
    const size_t wanted = attempt->config->message_size + MESSAGE_HEADER_SIZE;

    return attempt->params.direct ? direct_limits(wanted)
                                  : ofi_provider_limits(attempt->provider, wanted);
}

static bool wants_writes(const struct link_attempt *attempt)
{
    const struct dialer_config *config = attempt->config;

    return config->writes && config->sources->count > 0 && !attempt->plan->without_writes;
}

static void send_offer(struct link_attempt *attempt)
{
    const struct dialer_config *config = attempt->config;
    const struct channel_limits limits = own_limits(attempt);
    const bool writes = wants_writes(attempt);
    FRAME(offer, FRAME_OFFER);

    handshake_put_mac(&offer, config->secret, &attempt->nonces);
    wire_put_u64(&offer.body, attempt->plan->dialer_id);
    wire_put_u32(&offer.body,
                 (writes ? OFFER_WRITES : 0) | (attempt->params.direct ? OFFER_DIRECT : 0));
    wire_put_text(&offer.body, attempt->params.provider);
    handshake_put_limits(&offer.body, &limits);
    wire_put_blob(&offer.body, config->description, config->description_size);
    control_queue(&attempt->control, &offer);
    attempt->state = ATTEMPT_OFFER_SENT;
}

static enum attempt_result on_challenge(struct link_attempt *attempt, struct wire_in *body)
{
    struct attempt_plan *plan = attempt->plan;
    struct candidates candidates = {0};
    const uint16_t version = wire_get_u16(body);

    wire_get(body, attempt->nonces.listener, HANDSHAKE_NONCE_SIZE);
    if (!handshake_check_mac(body, FRAME_CHALLENGE, attempt->config->secret, &attempt->nonces))
        return refuse(attempt, FAIL(LINK_REFUSED_SECRET,
                                    "the listener does not have the target info's secret"));
    read_candidates(attempt, body, &candidates);
    if (body->overrun || version != HANDSHAKE_VERSION)
        return malformed("CHALLENGE");
    if (candidates.count == 0)
        return refuse(attempt,
                      FAIL(LINK_REFUSED_PROVIDER,
                           "the initiator is set up for provider %s, and the target for %s",
                           attempt->config->provider, candidates.offered));

    plan->candidate_count = candidates.count;
    if (plan->candidate >= candidates.count)
        plan->candidate = 0;
    /* That this host lacks one of several providers is no news. */
    while (!choose(attempt, candidates.names[plan->candidate]))
        if (++plan->candidate == candidates.count)
            return refuse(attempt, LINK_REFUSED_PROVIDER);
    send_offer(attempt);
    return ATTEMPT_OK;
}

/* ---- ACCEPT, KEY and PROVE: joining ---- */

static struct channel *dial_channel(const struct link_attempt *attempt,
                                    struct channel_address *address, uint64_t token,
                                    struct channel_limits limits)
{
    const struct dialer_config *config = attempt->config;
    struct net_address local;

    if (attempt->params.direct && direct_kind_of(attempt->params.provider) == DIRECT_SHARED)
        return shared_dial(address, token, limits, config->poller);
    if (attempt->params.direct) {
        net_local_address(attempt->control.fd, &local);
        net_set_port(&local, 0);
        return stream_dial(&config->to, &local, token, limits, config->poller);
    }

    /* A connected endpoint is on the host that we dialled, by whatever address it knows itself. */
    if (attempt->provider->connected)
        ofi_address_set_host(address, &config->to);
    return ofi_channel_dial(
        &(struct ofi_channel_config){.provider = attempt->provider,
                                     .poller = config->poller,
                                     .limits = limits,
                                     .pool = wants_writes(attempt) ? NULL : config->pool},
        address, token);
}

static enum attempt_result on_accept(struct link_attempt *attempt, struct wire_in *body)
{
    struct channel_limits limits;
    struct channel_address address;
    const uint64_t token = wire_get_u64(body);
    const bool direct = wire_get_u32(body) & OFFER_DIRECT,
               sane = handshake_get_limits(body, &limits);

    handshake_get_address(body, &address);
    if (body->overrun || !sane || direct > attempt->params.direct)
        return malformed("ACCEPT");

    attempt->state = ATTEMPT_JOINING;
    attempt->params.direct = direct;
    if (!direct && !open_provider(attempt))
        return ATTEMPT_PATH_FAILED;
    const struct channel_limits most = own_limits(attempt);
    if (limits.buffer_size > most.buffer_size || limits.window > most.window)
        return FAIL(ATTEMPT_PATH_FAILED, "%s cannot take the buffers that the target wants",
                    attempt->params.provider);

    struct channel *channel = dial_channel(attempt, &address, token, limits);
    if (!channel)
        return ATTEMPT_PATH_FAILED;
    outbound_open(&attempt->out, channel, &attempt->control, token);

    FRAME(join, FRAME_JOIN);
    address = (struct channel_address){0};
    if (channel->ops->address)
        channel->ops->address(channel, &address);
    handshake_put_address(&join.body, &address);
    control_queue(&attempt->control, &join);
    return ATTEMPT_OK;
}

static enum attempt_result on_prove(struct link_attempt *attempt, struct wire_in *body)
{
    char why_no_keys[LINK_TEXT_MAX];

    attempt->keys_due = wire_get_u32(body);
    wire_get_text(body, why_no_keys, sizeof why_no_keys);
    if (body->overrun || attempt->has_keys || attempt->keys_due > LINK_REGIONS_MAX + 1)
        return malformed("PROVE");

    attempt->has_keys = true;
    attempt_note(attempt, why_no_keys);
    attempt->out.keys = calloc(attempt->keys_due + 1, sizeof *attempt->out.keys);
    return attempt->out.keys ? ATTEMPT_OK : FAIL(ATTEMPT_BROKEN, "out of memory");
}

static enum attempt_result on_key(struct link_attempt *attempt, struct wire_in *body)
{
    struct outbound *out = &attempt->out;
    if (out->key_count == attempt->keys_due)
        return malformed("KEY");

    struct channel_key *key = &out->keys[out->key_count++];
    handshake_get_key(body, key);
    if (body->overrun)
        return malformed("KEY");
    const struct channel_ops *ops = out->channel->ops;
    return !ops->import_key || ops->import_key(out->channel, key) ? ATTEMPT_OK
                                                                  : ATTEMPT_PATH_FAILED;
}

/* ---- The trials ---- */

static void send_trial(struct link_attempt *attempt, size_t size, enum attempt_state next)
{
    struct link_out *link = &attempt->out.link;
    uint8_t *buffer = link->ops->buffer(link);

    if (!buffer)
        return;
    handshake_fill_trial(buffer, size, attempt->out.token);
    link->ops->send(link, size);
    attempt->state = next;
}

static void write_trial(struct link_attempt *attempt)
{
    struct channel *channel = attempt->out.channel;
    const struct channel_write write = {.to = &attempt->out.keys[0],
                                        .from = CHANNEL_BUFFER,
                                        .size = handshake_trial_size(&channel->limits)};
    uint8_t *buffer = channel->ops->buffer(channel);

    if (!buffer)
        return;
    handshake_fill_trial(buffer, write.size, attempt->out.token);
    channel->ops->write(channel, &write);
}

static void finish(struct link_attempt *attempt, bool writes)
{
    struct channel *channel = attempt->out.channel;
    struct link_params *params = &attempt->params;
    const struct dialer_config *config = attempt->config;

    if (writes) {
        attempt_note(attempt, channel->ops->use_sources(channel, config->sources));
        attempt->out.link.write_size = channel->write_size;
    }
    params->writes = writes;
    snprintf(params->choice, sizeof params->choice, "%s %s; %s", params->provider,
             attempt->plan->candidate_count > 1 ? "is the fastest that works" : "was asked for",
             writes                        ? "a trial write arrived whole"
             : config->sources->count == 0 ? "transfers are small, so they go as messages"
             : config->writes              ? "remote write cannot be used"
                                           : "remote write is turned off");
    append(params->choice, params->direct ? "Weft's direct path stands in for libfabric's" : "");
    append(params->choice, attempt->plan->notes);

    FRAME(ready, FRAME_READY);
    wire_put_u8(&ready.body, writes);
    wire_put_text(&ready.body, params->choice);
    control_queue(&attempt->control, &ready);
    channel_settle(channel);
    attempt->state = ATTEMPT_READY;
}

static enum attempt_result on_proved(struct link_attempt *attempt, struct wire_in *body)
{
    const bool whole = wire_get_u8(body);
    char note[LINK_TEXT_MAX];

    if (attempt->state == ATTEMPT_TRIAL_SENT && !whole)
        return FAIL(ATTEMPT_PATH_FAILED, "%s: a trial message arrived damaged",
                    attempt->params.provider);
    if (attempt->state == ATTEMPT_TRIAL_SENT && attempt->keys_due > 0 &&
        attempt->out.channel->write_size > 0) {
        attempt->state = ATTEMPT_TRIAL_WRITING;
        return ATTEMPT_OK;
    }

    snprintf(note, sizeof note, "%s: a trial write completed, but its data did not arrive",
             attempt->params.provider);
    if (!whole)
        attempt_note(attempt, note);
    finish(attempt, attempt->state == ATTEMPT_TRIAL_WRITTEN && whole);
    return ATTEMPT_OK;
}

void attempt_step(struct link_attempt *attempt)
{
    const struct channel *channel = attempt->out.channel;

    if (attempt->state == ATTEMPT_JOINING && channel->up && attempt->has_keys &&
        attempt->out.key_count == attempt->keys_due)
        send_trial(attempt, handshake_trial_size(&channel->limits), ATTEMPT_TRIAL_SENT);
    /* The trial message was operation 1, and the write is operation 2. */
    if (attempt->state == ATTEMPT_TRIAL_WRITING && channel->posted == 1)
        write_trial(attempt);
    if (attempt->state == ATTEMPT_TRIAL_WRITING && channel->completed == 2)
        send_trial(attempt, 0, ATTEMPT_TRIAL_WRITTEN);
}

static enum attempt_result on_refusal(struct link_attempt *attempt, struct wire_in *body)
{
    char reason[LINK_TEXT_MAX];

    attempt->refusal = handshake_get_refusal(body, reason);
    return FAIL(attempt->refusal == LINK_REFUSED_PROVIDER ? ATTEMPT_PATH_FAILED : ATTEMPT_REFUSED,
                "%s", reason);
}

enum attempt_result attempt_on_frame(struct link_attempt *attempt, unsigned type,
                                     struct wire_in *body)
{
    if (type == FRAME_REFUSE)
        return on_refusal(attempt, body);

    switch (attempt->state) {
    case ATTEMPT_HELLO_SENT:
        return type == FRAME_CHALLENGE ? on_challenge(attempt, body) : malformed("greeting");
    case ATTEMPT_OFFER_SENT:
        return type == FRAME_ACCEPT ? on_accept(attempt, body) : ATTEMPT_OK;
    case ATTEMPT_JOINING:
        if (type == FRAME_PROVE)
            return on_prove(attempt, body);
        if (type == FRAME_KEY)
            return on_key(attempt, body);
        break;
    case ATTEMPT_TRIAL_SENT:
    case ATTEMPT_TRIAL_WRITTEN:
        if (type == FRAME_PROVED)
            return on_proved(attempt, body);
        break;
    case ATTEMPT_TRIAL_WRITING:
    case ATTEMPT_READY:
        break;
    }
    return !attempt->out.channel || outbound_on_frame(&attempt->out, type, body)
               ? ATTEMPT_OK
               : malformed("CREDIT");
}
