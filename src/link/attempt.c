/* The handshake at the dialling end, and its fall-backs. docs/protocol.md shows the exchange. */
#include "link/attempt.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "link/tcp.h"

static void append(char text[LINK_TEXT_MAX], const char *more)
{
    const size_t used = strlen(text);

    if (*more)
        snprintf(text + used, LINK_TEXT_MAX - used, "%s%s", used ? "; " : "", more);
}

static void attempt_note(struct link_attempt *attempt, const char *note)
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
                                  struct attempt_plan *plan, int fd, int spare)
{
    FRAME(hello, FRAME_HELLO);

    *attempt = (struct link_attempt){.config = config, .plan = plan, .spare = spare};
    attempt->setup = (struct channel_setup){
        .resources = &config->resources, .provider = attempt->params.provider, .peer = config->to};
    net_local_address(fd, &attempt->setup.local);
    tcp_mark(fd, config->resources.dscp);
    if (spare >= 0) {
        attempt->setup.spare = &attempt->spare;
        net_peer_address(fd, &attempt->setup.peer);
    }
    control_open(&attempt->control, fd, config->resources.poller);
    net_text(&attempt->setup.peer, attempt->params.peer);
    if (!random_fill(attempt->nonces.dialler, HANDSHAKE_NONCE_SIZE))
        return ATTEMPT_BROKEN;

    wire_put_u32(&hello.body, HANDSHAKE_MAGIC);
    wire_put_u16(&hello.body, HANDSHAKE_OLDEST_VERSION);
    wire_put_u16(&hello.body, HANDSHAKE_VERSION);
    wire_put(&hello.body, attempt->nonces.dialler, HANDSHAKE_NONCE_SIZE);
    handshake_put_mac(&hello, config->secret, &attempt->nonces);
    wire_put_u8(&hello.body, config->resources.encrypt ? GREETING_ENCRYPT : 0);
    handshake_derive_key(attempt->key, config->secret, hello.body.data, hello.body.used);
    control_queue(&attempt->control, &hello);
    return ATTEMPT_OK;
}

static void close_spare(struct link_attempt *attempt)
{
    if (attempt->spare >= 0)
        close(attempt->spare);
    attempt->spare = -1;
}

void attempt_close(struct link_attempt *attempt)
{
    close_spare(attempt);
    outbound_close(&attempt->out);
    control_close(&attempt->control);
}

/* ---- Falling back ---- */

/* The offer flags to do without after a failure, or 0 to go on to the next provider. */
static uint32_t flags_to_exclude(const struct link_attempt *attempt)
{
    const struct backend *backend = attempt->setup.backend;

    if (attempt->params.encrypted) /* no other back end can encrypt */
        return 0;
    if (backend && !backend_is_default(backend))
        return attempt->plan->excluded | backend->flag;
    return attempt->state >= ATTEMPT_TRIAL_WRITING ? backend_flags(NULL) | OFFER_WRITES : 0;
}

bool attempt_is_last_resort(const struct link_attempt *attempt)
{
    return !flags_to_exclude(attempt) &&
           attempt->plan->candidate + 1 >= attempt->plan->candidate_count;
}

bool attempt_fall_back(struct link_attempt *attempt, const char *reason)
{
    const bool is_last = attempt_is_last_resort(attempt);

    attempt->plan->excluded = flags_to_exclude(attempt);
    if (!attempt->plan->excluded)
        attempt->plan->candidate++;
    if (!is_last)
        attempt_note(attempt, reason);
    return !is_last;
}

/* ---- CHALLENGE: choosing a provider and a back end ---- */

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

    for (uint8_t i = 0; i < count; i++) {
        char name[LINK_NAME_MAX];
        wire_get_text(body, name, LINK_NAME_MAX);
        append(candidates->offered, name);
        if (candidates->count < HANDSHAKE_PROVIDERS_MAX &&
            (*pinned ? strcmp(name, pinned) == 0
                     : count == 1 || same_host || strcmp(name, "shm") != 0))
            text_copy(candidates->names[candidates->count++], LINK_NAME_MAX, name);
    }
}

/* Picks the back end that `flags` allow, and finds its limits. Fails if this host cannot use it. */
static bool choose_backend(struct link_attempt *attempt, uint32_t flags,
                           struct channel_limits *limits)
{
    struct channel_setup *setup = &attempt->setup;

    if (!backend_assign(setup, flags))
        return false;
    attempt->params.direct = !backend_is_default(setup->backend);
    return setup->backend->limits(setup, attempt->config->message_size + MESSAGE_HEADER_SIZE,
                                  limits);
}

static bool send_offer(struct link_attempt *attempt, const char *provider)
{
    const struct dialer_config *config = attempt->config;
    const uint32_t wanted = (config->writes && config->sources->count > 0 ? OFFER_WRITES : 0) |
                            (config->direct ? backend_flags(provider) : 0);
    struct channel_limits limits;
    FRAME(offer, FRAME_OFFER);

    text_copy(attempt->params.provider, LINK_NAME_MAX, provider);
    attempt->offered = wanted & ~attempt->plan->excluded;
    if (!choose_backend(attempt, attempt->offered, &limits))
        return false;

    handshake_put_mac(&offer, config->secret, &attempt->nonces);
    wire_put_u64(&offer.body, attempt->plan->dialer_id);
    wire_put_u32(&offer.body, attempt->offered);
    wire_put_text(&offer.body, provider);
    handshake_put_limits(&offer.body, &limits);
    wire_put_blob(&offer.body, config->description, config->description_size);
    control_queue(&attempt->control, &offer);
    attempt->state = ATTEMPT_OFFER_SENT;
    return true;
}

/* The link is encrypted if either end asks for that. Returns false to refuse it. */
static bool agree_on_encryption(struct link_attempt *attempt, bool listener_encrypts)
{
    const struct dialer_config *config = attempt->config;

    if (!listener_encrypts)
        return !config->resources.encrypt ||
               FAIL(false,
                    "the initiator asks for encryption, which the target's release of Weft lacks");
    if (!backend_can_encrypt(config->provider, config->direct))
        return FAIL_IN(false, "the target asks for encryption, but at the initiator");

    control_queue_empty(&attempt->control, FRAME_STARTTLS);
    control_encrypt(&attempt->control, attempt->key, false);
    attempt->setup.key = attempt->key;
    attempt->params.encrypted = true;
    attempt->plan->excluded = 0;
    return true;
}

static enum attempt_result on_challenge(struct link_attempt *attempt, struct wire_in *body)
{
    struct attempt_plan *plan = attempt->plan;
    struct candidates candidates = {0};

    handshake_derive_key(attempt->key, attempt->key, body->data, body->left);
    attempt->version = wire_get_u16(body);
    wire_get(body, attempt->nonces.listener, HANDSHAKE_NONCE_SIZE);
    if (!handshake_check_mac(body, FRAME_CHALLENGE, attempt->config->secret, &attempt->nonces))
        return refuse(attempt, FAIL(LINK_REFUSED_SECRET,
                                    "the listener does not have the target info's secret"));
    read_candidates(attempt, body, &candidates);
    if (body->overrun || attempt->version < HANDSHAKE_OLDEST_VERSION ||
        attempt->version > HANDSHAKE_VERSION)
        return malformed("CHALLENGE");
    if (!agree_on_encryption(attempt, wire_get_u8(body) & GREETING_ENCRYPT))
        return refuse(attempt, LINK_REFUSED_ENCRYPTION);
    if (candidates.count == 0)
        return refuse(attempt,
                      FAIL(LINK_REFUSED_PROVIDER,
                           "the initiator is set up for provider %s, and the target for %s",
                           attempt->config->provider, candidates.offered));

    plan->candidate_count = candidates.count;
    if (plan->candidate >= candidates.count)
        plan->candidate = 0;
    /* A provider that this host lacks is skipped without a warning. */
    while (!send_offer(attempt, candidates.names[plan->candidate]))
        if (++plan->candidate == candidates.count)
            return refuse(attempt, LINK_REFUSED_PROVIDER);
    return ATTEMPT_OK;
}

/* ---- ACCEPT, KEY and PROVE: joining ---- */

static enum attempt_result on_accept(struct link_attempt *attempt, struct wire_in *body)
{
    struct channel_setup *setup = &attempt->setup;
    struct channel_limits most;
    struct channel_address address;

    setup->token = wire_get_u64(body);
    const uint32_t flags = wire_get_u32(body) & backend_flags(NULL);
    const bool sane = handshake_get_limits(body, &setup->limits);
    handshake_get_address(body, &address);
    if (body->overrun || !sane || (flags & ~attempt->offered))
        return malformed("ACCEPT");

    control_measure(&attempt->control);
    attempt->params.round_trip = attempt->control.round_trip;
    attempt->state = ATTEMPT_JOINING;
    setup->writes = attempt->offered & OFFER_WRITES;
    if (!choose_backend(attempt, flags, &most))
        return ATTEMPT_PATH_FAILED;
    if (setup->limits.buffer_size > most.buffer_size || setup->limits.window > most.window)
        return FAIL(ATTEMPT_PATH_FAILED, "%s cannot take the buffers that the target wants",
                    setup->provider);
    if (!setup->backend->dial(setup, &address))
        return ATTEMPT_PATH_FAILED;

    struct channel *channel = setup->channel;
    outbound_open(&attempt->out, channel, &attempt->control, setup->token);
    attempt->out.link.version = attempt->version;

    FRAME(join, FRAME_JOIN);
    address = (struct channel_address){0};
    if (channel->ops->address)
        channel->ops->address(channel, &address);
    handshake_put_address(&join.body, &address);
    if (channel->goes_back)
        wire_put_u8(&join.body, 1);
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

/*
 * A write that the link does not keep behind its claim must wait a round trip for the grant. On a
 * far TCP connection, that costs more than copying the media into messages.
 */
static bool prefers_messages(const struct link_attempt *attempt)
{
    const struct channel *channel = attempt->out.channel;

    return link_is_far(attempt->params.round_trip) && channel->one_stream &&
           !channel->writes_in_order;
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
             params->encrypted                    ? "is encrypted with TLS 1.3"
             : attempt->plan->candidate_count > 1 ? "is the fastest that works"
                                                  : "was asked for",
             writes                        ? "a trial write arrived whole"
             : config->sources->count == 0 ? "transfers are small, so they go as messages"
             : prefers_messages(attempt)   ? "the target is far, so transfers go as messages"
             : config->writes              ? "remote write cannot be used"
                                           : "remote write is turned off");
    append(params->choice, attempt->setup.backend->remark);
    append(params->choice, attempt->plan->notes);

    FRAME(ready, FRAME_READY);
    wire_put_u8(&ready.body, writes);
    wire_put_text(&ready.body, params->choice);
    control_queue(&attempt->control, &ready);
    channel_settle(channel);
    close_spare(attempt);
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
        attempt->out.channel->write_size > 0 && !prefers_messages(attempt)) {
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
