/* The listening end's door: who has the secret, and who may have the one link. */
#include "link/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "link/session.h"

#define CALLER_TIME (10 * NS_PER_S)
#define INCUMBENT_TIME (200 * NS_PER_MS)
#define ACCEPT_PAUSE (100 * NS_PER_MS)

enum {
    CALLERS_MAX = 16,
    ACCEPTS_PER_SWEEP = 64,
    FRAMES_PER_SWEEP = 64,
};

/* In order of trust. */
enum caller_stage {
    CALLER_NEW,
    CALLER_CHALLENGED, /* its HELLO was sealed, though it may be a recording */
    CALLER_WAITING,    /* it has the secret, and the incumbent has been pinged */
};

struct caller {
    enum caller_stage stage;
    struct line line;
    struct nonces nonces;
    struct offer offer;
    uint64_t deadline;
    uint64_t incumbent_pongs;
};

struct listener {
    struct listener_config config;
    struct session session;
    struct caller *callers[CALLERS_MAX];
    uint64_t paused_until; /* 0 unless accepting has failed */
};

struct listener *listener_open(const struct listener_config *config)
{
    struct listener *listener = calloc(1, sizeof *listener);
    if (!listener)
        return FAIL(NULL, "out of memory");

    listener->config = *config;
    if (poller_watch(config->poller, config->socket, EPOLLIN))
        return listener;
    free(listener);
    return NULL;
}

static void dismiss(struct caller **caller)
{
    if (*caller)
        line_close(&(*caller)->line);
    free(*caller);
    *caller = NULL;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    session_end(&listener->session, "the target is closing");
    for (size_t i = 0; i < CALLERS_MAX; i++)
        dismiss(&listener->callers[i]);
    poller_forget(listener->config.poller, listener->config.socket);
    free(listener);
}

/* ---- One caller. These return whether it is still at the door. ---- */

static bool report_refusal(struct listener *listener, struct caller *caller, const char *reason)
{
    struct net_address address;
    char peer[NET_TEXT_MAX];

    net_peer_address(caller->line.fd, &address);
    /* The port differs with each try. */
    if (!*net_host_text(&address, peer))
        net_text(&address, peer);
    listener->config.hooks->refused(listener->config.context, peer, reason);
    return false;
}

static bool refuse(struct listener *listener, struct caller *caller, enum link_refusal kind)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, weft_last_error());
    handshake_refuse(&caller->line, kind, reason);
    return report_refusal(listener, caller, reason);
}

static bool check_seal(struct listener *listener, struct caller *caller, enum frame_type type,
                       struct wire_in *body)
{
    return handshake_get_seal(body, type, listener->config.secret, &caller->nonces) ||
           refuse(listener, caller,
                  FAIL(LINK_REFUSED_SECRET, "the initiator's target info does not have this "
                                            "target's secret; take the target info again"));
}

static void send_challenge(const struct listener_config *config, struct caller *caller)
{
    FRAME(challenge, FRAME_CHALLENGE);
    size_t count = 0;

    while (config->provider_names[count])
        count++;
    wire_put_u16(&challenge.body, HANDSHAKE_VERSION);
    wire_put(&challenge.body, caller->nonces.listener, HANDSHAKE_NONCE_SIZE);
    handshake_put_seal(&challenge, config->secret, &caller->nonces);
    wire_put_u64(&challenge.body, handshake_host(&caller->nonces));
    wire_put_u8(&challenge.body, count);
    for (size_t i = 0; i < count; i++)
        wire_put_text(&challenge.body, config->provider_names[i]);
    line_queue(&caller->line, &challenge);
    caller->stage = CALLER_CHALLENGED;
}

static bool hear_hello(struct listener *listener, struct caller *caller, struct wire_in *body)
{
    if (wire_get_u32(body) != HANDSHAKE_MAGIC)
        return false;

    const uint16_t oldest = wire_get_u16(body), newest = wire_get_u16(body);
    if (oldest > HANDSHAKE_VERSION || newest < HANDSHAKE_VERSION)
        return refuse(listener, caller,
                      FAIL(LINK_REFUSED_VERSION,
                           "the initiator speaks protocol versions %u to %u, and the target %d",
                           oldest, newest, HANDSHAKE_VERSION));
    wire_get(body, caller->nonces.dialler, HANDSHAKE_NONCE_SIZE);
    if (!check_seal(listener, caller, FRAME_HELLO, body) ||
        !random_fill(caller->nonces.listener, HANDSHAKE_NONCE_SIZE))
        return false;
    send_challenge(&listener->config, caller);
    return true;
}

static bool serves(const struct listener_config *config, const char *provider)
{
    for (const char *const *name = config->provider_names; *name; name++)
        if (strcmp(*name, provider) == 0)
            return true;
    return false;
}

static bool hear_offer(struct listener *listener, struct caller *caller, struct wire_in *body,
                       uint64_t now)
{
    const struct listener_config *config = &listener->config;
    struct session *session = &listener->session;
    struct offer *offer = &caller->offer;
    uint8_t description[LINK_DESCRIPTION_MAX];

    if (!check_seal(listener, caller, FRAME_OFFER, body))
        return false;
    offer->dialer_id = wire_get_u64(body);
    offer->flags = wire_get_u32(body);
    wire_get_text(body, offer->provider, sizeof offer->provider);
    const bool sane = handshake_get_limits(body, &offer->limits);
    const size_t size = wire_get_blob(body, description, sizeof description);
    if (body->overrun || !sane || !serves(config, offer->provider))
        return refuse(listener, caller,
                      FAIL(LINK_REFUSED_VERSION, "the initiator sent a malformed OFFER"));
    if (!config->hooks->judge(config->context, description, size))
        return refuse(listener, caller, LINK_REFUSED_FORMAT);

    caller->stage = CALLER_WAITING;
    caller->deadline = now + INCUMBENT_TIME;
    caller->incumbent_pongs = session->pongs;
    if (session->stage != SESSION_NONE)
        line_queue_empty(&session->line, FRAME_PING);
    return true;
}

static bool hear(struct listener *listener, struct caller *caller, unsigned type,
                 struct wire_in *body, uint64_t now)
{
    char reason[LINK_TEXT_MAX];

    if (caller->stage == CALLER_NEW && type == FRAME_STREAM)
        session_take_stream(&listener->session, wire_get_u64(body), &caller->line);
    if (caller->stage == CALLER_NEW)
        return type == FRAME_HELLO && hear_hello(listener, caller, body);
    if (caller->stage == CALLER_CHALLENGED && type == FRAME_OFFER)
        return hear_offer(listener, caller, body, now);
    if (type != FRAME_REFUSE)
        return true;
    handshake_get_refusal(body, reason);
    return report_refusal(listener, caller, reason);
}

static bool decide(struct listener *listener, struct caller *caller, uint64_t now)
{
    struct session *session = &listener->session;

    /* A dialer that calls again has given its earlier link up. */
    if (session->stage != SESSION_NONE && session->offer.dialer_id != caller->offer.dialer_id) {
        if (session->pongs != caller->incumbent_pongs)
            return refuse(listener, caller,
                          FAIL(LINK_REFUSED_BUSY, "the target already has an initiator, at %s",
                               session->terms.peer));
        if (now < caller->deadline)
            return true;
    }
    session_end(session, "the initiator has been replaced");
    if (!listener->config.hooks->admit(listener->config.context))
        return refuse(listener, caller, LINK_REFUSED_BUSY);
    session_begin(session, &listener->config, &caller->line, &caller->offer, now);

    /* To the others who wait, the newcomer has just shown that it is alive. */
    for (size_t i = 0; i < CALLERS_MAX; i++)
        if (listener->callers[i])
            listener->callers[i]->incumbent_pongs = UINT64_MAX;
    return false;
}

static void serve(struct listener *listener, struct caller **place, uint64_t now)
{
    struct caller *caller = *place;
    struct wire_in body;
    bool stays = true;
    unsigned type;

    for (int i = 0; stays && i < FRAMES_PER_SWEEP && (type = line_read(&caller->line, &body)); i++)
        stays = hear(listener, caller, type, &body, now);
    line_flush(&caller->line);

    stays = stays && !caller->line.error;
    if (stays)
        stays = caller->stage == CALLER_WAITING ? decide(listener, caller, now)
                                                : now < caller->deadline;
    if (!stays)
        dismiss(place);
}

/* ---- The door ---- */

/* An empty place, or else that of the oldest of the least trusted. */
static struct caller **make_place(struct listener *listener)
{
    struct caller **place = &listener->callers[0];

    for (size_t i = 1; i < CALLERS_MAX && *place; i++) {
        const struct caller *other = listener->callers[i];
        if (!other || other->stage < (*place)->stage ||
            (other->stage == (*place)->stage && other->deadline < (*place)->deadline))
            place = &listener->callers[i];
    }
    dismiss(place);
    return place;
}

/* The socket stays ready, so without a pause a process out of descriptors would spin. */
static void pause_accepting(struct listener *listener, uint64_t now)
{
    if (listener->paused_until == 0)
        weft_log(WEFT_LOG_WARNING, "%s; trying again", weft_last_error());
    poller_forget(listener->config.poller, listener->config.socket);
    listener->paused_until = now + ACCEPT_PAUSE;
}

static void accept_callers(struct listener *listener, uint64_t now)
{
    const struct listener_config *config = &listener->config;

    for (int i = 0; i < ACCEPTS_PER_SWEEP && now >= listener->paused_until; i++) {
        const int fd = net_accept(config->socket);
        if (fd < 0 && errno != EAGAIN) {
            pause_accepting(listener, now);
            return;
        }
        if (listener->paused_until && poller_watch(config->poller, config->socket, EPOLLIN))
            listener->paused_until = 0;
        if (fd < 0)
            return;

        struct caller arrived = {.deadline = now + CALLER_TIME}, **place = make_place(listener);
        line_open(&arrived.line, fd, config->poller);
        *place = malloc(sizeof arrived);
        if (!*place) {
            line_close(&arrived.line);
            return;
        }
        **place = arrived;
        serve(listener, place, now);
    }
}

void listener_sweep(struct listener *listener, uint64_t now)
{
    session_sweep(&listener->session, now);
    for (size_t i = 0; i < CALLERS_MAX; i++)
        if (listener->callers[i])
            serve(listener, &listener->callers[i], now);
    accept_callers(listener, now);
}

void listener_poll(struct listener *listener)
{
    struct session *session = &listener->session;

    if (session->stage >= SESSION_UP && !inbound_has_message(&session->in))
        inbound_step(&session->in, false);
}

void listener_take_request(struct listener *listener, struct ofi_request *request)
{
    session_take_request(&listener->session, request);
}

void listener_flush(struct listener *listener, uint64_t now)
{
    struct session *session = &listener->session;

    if (session->stage == SESSION_NONE)
        return;
    if (session->in.channel)
        inbound_credit(&session->in, now);
    line_flush(&session->line);
}

void listener_drop(struct listener *listener, const char *reason)
{
    session_end(&listener->session, reason);
}

uint64_t listener_deadline(struct listener *listener, uint64_t now)
{
    uint64_t deadline = session_deadline(&listener->session, now);

    for (size_t i = 0; i < CALLERS_MAX; i++)
        if (listener->callers[i])
            deadline = MIN(deadline, listener->callers[i]->deadline);
    return listener->paused_until ? MIN(deadline, listener->paused_until) : deadline;
}
