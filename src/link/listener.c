/*
 * Accepts control connections, authenticates them, and decides which one gets the link. A new
 * dialer replaces the current one only if that fails to answer a ping.
 */
#include "link/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "link/session.h"
#include "link/tcp.h"

#define HANDSHAKE_TIMEOUT (10 * NS_PER_S)
#define TAKEOVER_TIMEOUT (200 * NS_PER_MS)
#define ACCEPT_PAUSE (100 * NS_PER_MS)

enum {
    PENDING_MAX = 16,
    ACCEPTS_PER_SWEEP = 64,
    FRAMES_PER_SWEEP = 64,
};

/* The states of a connection that has no link yet, from the least trusted to the most. */
enum pending_state {
    PENDING_NEW,
    PENDING_STARTTLS,   /* as the next, but it must start TLS first */
    PENDING_CHALLENGED, /* its HELLO had a valid MAC, but may be a replay */
    PENDING_WAITING,    /* it has the secret, and the current dialer has been pinged */
};

struct pending_connection {
    enum pending_state state;
    struct control control;
    struct nonces nonces;
    struct handshake_offer offer;
    uint64_t deadline;
    uint64_t session_pongs;
};

struct listener {
    struct listener_config config;
    struct session session;
    struct pending_connection *pending[PENDING_MAX];
    uint64_t paused_until; /* 0 unless accepting has failed */
};

struct listener *listener_open(const struct listener_config *config)
{
    struct listener *listener = calloc(1, sizeof *listener);
    if (!listener)
        return FAIL(NULL, "out of memory");

    listener->config = *config;
    tcp_mark(config->socket, config->resources.dscp);
    if (poller_watch(config->resources.poller, config->socket, EPOLLIN))
        return listener;
    free(listener);
    return NULL;
}

static void close_pending(struct pending_connection **pending)
{
    if (*pending)
        control_close(&(*pending)->control);
    free(*pending);
    *pending = NULL;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    session_end(&listener->session, "the target is closing");
    for (size_t i = 0; i < PENDING_MAX; i++)
        close_pending(&listener->pending[i]);
    poller_forget(listener->config.resources.poller, listener->config.socket);
    free(listener);
}

/* ---- One pending connection. These functions return whether it is still pending. ---- */

static bool report_refusal(struct listener *listener, struct pending_connection *pending,
                           const char *reason)
{
    struct net_address address;
    char peer[NET_TEXT_MAX];

    net_peer_address(pending->control.fd, &address);
    /* The port is left out, because it differs with each try. */
    if (!*net_host_text(&address, peer))
        net_text(&address, peer);
    listener->config.hooks->refused(listener->config.context, peer, reason);
    return false;
}

static bool refuse(struct listener *listener, struct pending_connection *pending,
                   enum link_refusal kind)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, weft_last_error());
    handshake_refuse(&pending->control, kind, reason);
    return report_refusal(listener, pending, reason);
}

static bool check_mac(struct listener *listener, struct pending_connection *pending,
                      enum frame_type type, struct wire_in *body)
{
    return handshake_check_mac(body, type, listener->config.secret, &pending->nonces) ||
           refuse(listener, pending,
                  FAIL(LINK_REFUSED_SECRET, "the initiator's target info does not have this "
                                            "target's secret; take the target info again"));
}

/* Lists the providers that the link may use. Returns how many; with 0, the last error says why. */
static size_t list_providers(const struct listener_config *config, bool encrypts,
                             const char *names[HANDSHAKE_PROVIDERS_MAX])
{
    size_t count = 0;

    for (const char *const *name = config->provider_names; *name; name++)
        if (!encrypts || backend_can_encrypt(*name, config->direct))
            names[count++] = *name;
    return count;
}

/* The link is encrypted if either end asks for that. Returns false to refuse it. */
static bool send_challenge(const struct listener_config *config, struct pending_connection *pending,
                           bool dialer_encrypts)
{
    const bool encrypts = dialer_encrypts || config->resources.encrypt;
    const char *names[HANDSHAKE_PROVIDERS_MAX];
    const size_t count = list_providers(config, encrypts, names);
    FRAME(challenge, FRAME_CHALLENGE);

    if (encrypts && pending->offer.version < HANDSHAKE_VERSION_WITH_TLS)
        return FAIL(false,
                    "the target asks for encryption, which the initiator's release of Weft lacks");
    if (encrypts && count == 0)
        return FAIL_IN(false, "the initiator asks for encryption, but at the target");

    wire_put_u16(&challenge.body, pending->offer.version);
    wire_put(&challenge.body, pending->nonces.listener, HANDSHAKE_NONCE_SIZE);
    handshake_put_mac(&challenge, config->secret, &pending->nonces);
    wire_put_u64(&challenge.body, handshake_host(&pending->nonces));
    wire_put_u8(&challenge.body, count);
    for (size_t i = 0; i < count; i++)
        wire_put_text(&challenge.body, names[i]);
    if (encrypts)
        wire_put_u8(&challenge.body, GREETING_ENCRYPT);
    handshake_derive_key(pending->offer.key, pending->offer.key, challenge.body.data,
                         challenge.body.used);
    control_queue(&pending->control, &challenge);
    pending->state = encrypts ? PENDING_STARTTLS : PENDING_CHALLENGED;
    return true;
}

static bool on_hello(struct listener *listener, struct pending_connection *pending,
                     struct wire_in *body)
{
    handshake_derive_key(pending->offer.key, listener->config.secret, body->data, body->left);
    if (wire_get_u32(body) != HANDSHAKE_MAGIC)
        return false;

    const uint16_t oldest = wire_get_u16(body), newest = wire_get_u16(body);
    if (oldest > HANDSHAKE_VERSION || newest < HANDSHAKE_OLDEST_VERSION)
        return refuse(
            listener, pending,
            FAIL(LINK_REFUSED_VERSION,
                 "the initiator speaks protocol versions %u to %u, and the target %d to %d", oldest,
                 newest, HANDSHAKE_OLDEST_VERSION, HANDSHAKE_VERSION));
    pending->offer.version = MIN(newest, HANDSHAKE_VERSION);
    wire_get(body, pending->nonces.dialler, HANDSHAKE_NONCE_SIZE);
    if (!check_mac(listener, pending, FRAME_HELLO, body) ||
        !random_fill(pending->nonces.listener, HANDSHAKE_NONCE_SIZE))
        return false;
    return send_challenge(&listener->config, pending, wire_get_u8(body) & GREETING_ENCRYPT) ||
           refuse(listener, pending, LINK_REFUSED_ENCRYPTION);
}

static bool serves(const struct listener_config *config, const char *provider)
{
    for (const char *const *name = config->provider_names; *name; name++)
        if (strcmp(*name, provider) == 0)
            return true;
    return false;
}

static bool on_offer(struct listener *listener, struct pending_connection *pending,
                     struct wire_in *body, uint64_t now)
{
    const struct listener_config *config = &listener->config;
    struct session *session = &listener->session;
    struct handshake_offer *offer = &pending->offer;
    uint8_t description[LINK_DESCRIPTION_MAX];

    if (!check_mac(listener, pending, FRAME_OFFER, body))
        return false;
    offer->dialer_id = wire_get_u64(body);
    offer->flags = wire_get_u32(body);
    wire_get_text(body, offer->provider, sizeof offer->provider);
    const bool sane = handshake_get_limits(body, &offer->limits);
    const size_t size = wire_get_blob(body, description, sizeof description);
    if (body->overrun || !sane || !serves(config, offer->provider))
        return refuse(listener, pending,
                      FAIL(LINK_REFUSED_VERSION, "the initiator sent a malformed OFFER"));
    if (!config->hooks->check_format(config->context, description, size))
        return refuse(listener, pending, LINK_REFUSED_FORMAT);

    pending->state = PENDING_WAITING;
    pending->deadline = now + TAKEOVER_TIMEOUT + 2 * session->control.round_trip;
    pending->session_pongs = session->pongs;
    listener_ping(listener);
    return true;
}

static bool on_frame(struct listener *listener, struct pending_connection *pending, unsigned type,
                     struct wire_in *body, uint64_t now)
{
    char reason[LINK_TEXT_MAX];

    if (pending->state == PENDING_NEW && type == FRAME_STREAM)
        session_offer_connection(&listener->session, wire_get_u64(body), &pending->control);
    if (pending->state == PENDING_NEW)
        return type == FRAME_HELLO && on_hello(listener, pending, body);
    if (pending->state == PENDING_STARTTLS && type == FRAME_STARTTLS) {
        control_encrypt(&pending->control, pending->offer.key, true);
        pending->state = PENDING_CHALLENGED;
    }
    if (pending->state == PENDING_CHALLENGED && type == FRAME_OFFER)
        return on_offer(listener, pending, body, now);
    if (type != FRAME_REFUSE)
        return true;
    handshake_get_refusal(body, reason);
    return report_refusal(listener, pending, reason);
}

static bool decide(struct listener *listener, struct pending_connection *pending, uint64_t now)
{
    struct session *session = &listener->session;

    /* A dialer that calls again has given its earlier link up. */
    if (session->state != SESSION_NONE && session->offer.dialer_id != pending->offer.dialer_id) {
        if (session->pongs != pending->session_pongs)
            return refuse(listener, pending,
                          FAIL(LINK_REFUSED_BUSY, "the target already has an initiator, at %s",
                               session->params.peer));
        if (now < pending->deadline)
            return true;
    }
    session_end(session, "the initiator has been replaced");
    if (!listener->config.hooks->admit(listener->config.context))
        return refuse(listener, pending, LINK_REFUSED_BUSY);
    session_begin(session, &listener->config, &pending->control, &pending->offer, now);

    /* The new dialer has just shown that it is alive, so the others that wait are refused. */
    for (size_t i = 0; i < PENDING_MAX; i++)
        if (listener->pending[i])
            listener->pending[i]->session_pongs = UINT64_MAX;
    return false;
}

static void serve(struct listener *listener, struct pending_connection **place, uint64_t now)
{
    struct pending_connection *pending = *place;
    struct wire_in body;
    bool stays = true;
    unsigned type;

    for (int i = 0;
         stays && i < FRAMES_PER_SWEEP && (type = control_read(&pending->control, &body)); i++)
        stays = on_frame(listener, pending, type, &body, now);
    control_flush(&pending->control);

    if (stays && tls_failure(pending->control.tls))
        report_refusal(listener, pending, control_failure(&pending->control));
    stays = stays && !pending->control.error;
    if (stays)
        stays = pending->state == PENDING_WAITING ? decide(listener, pending, now)
                                                  : now < pending->deadline;
    if (!stays)
        close_pending(place);
}

/* ---- Accepting connections ---- */

/*
 * Returns an empty place. If there is none, it closes the oldest of the least trusted connections.
 */
static struct pending_connection **free_place(struct listener *listener)
{
    struct pending_connection **place = &listener->pending[0];

    for (size_t i = 1; i < PENDING_MAX && *place; i++) {
        const struct pending_connection *other = listener->pending[i];
        if (!other || other->state < (*place)->state ||
            (other->state == (*place)->state && other->deadline < (*place)->deadline))
            place = &listener->pending[i];
    }
    close_pending(place);
    return place;
}

void listener_adopt(struct listener *listener, int fd, uint64_t now)
{
    struct pending_connection arrived = {.deadline = now + HANDSHAKE_TIMEOUT},
                              **place = free_place(listener);
    tcp_mark(fd, listener->config.resources.dscp);
    control_open(&arrived.control, fd, listener->config.resources.poller);
    *place = malloc(sizeof arrived);
    if (!*place) {
        control_close(&arrived.control);
        return;
    }
    **place = arrived;
    serve(listener, place, now);
}

size_t listener_count_pending(const struct listener *listener)
{
    size_t count = 0;

    for (size_t i = 0; i < PENDING_MAX; i++)
        count += listener->pending[i] != NULL;
    return count;
}

/* The socket stays ready, so without a pause a process out of descriptors would spin. */
static void pause_accepting(struct listener *listener, uint64_t now)
{
    if (listener->paused_until == 0)
        weft_log(WEFT_LOG_WARNING, "%s; trying again", weft_last_error());
    poller_forget(listener->config.resources.poller, listener->config.socket);
    listener->paused_until = now + ACCEPT_PAUSE;
}

static void accept_connections(struct listener *listener, uint64_t now)
{
    const struct listener_config *config = &listener->config;

    for (int i = 0; i < ACCEPTS_PER_SWEEP && now >= listener->paused_until; i++) {
        const int fd = net_accept(config->socket);
        if (fd < 0 && errno != EAGAIN) {
            pause_accepting(listener, now);
            return;
        }
        if (listener->paused_until &&
            poller_watch(config->resources.poller, config->socket, EPOLLIN))
            listener->paused_until = 0;
        if (fd < 0)
            return;
        listener_adopt(listener, fd, now);
    }
}

void listener_sweep(struct listener *listener, uint64_t now)
{
    session_sweep(&listener->session, now);
    for (size_t i = 0; i < PENDING_MAX; i++)
        if (listener->pending[i])
            serve(listener, &listener->pending[i], now);
    accept_connections(listener, now);
}

void listener_poll(struct listener *listener)
{
    struct session *session = &listener->session;

    if (session->state >= SESSION_UP && !inbound_has_message(&session->in))
        inbound_step(&session->in, false);
}

void listener_flush(struct listener *listener, uint64_t now)
{
    struct session *session = &listener->session;

    if (session->state == SESSION_NONE)
        return;
    if (session->in.channel)
        inbound_flush(&session->in, now);
    control_flush(&session->control);
}

bool listener_has_link(const struct listener *listener)
{
    return listener->session.state != SESSION_NONE;
}

void listener_ping(struct listener *listener)
{
    if (listener_has_link(listener))
        control_queue_empty(&listener->session.control, FRAME_PING);
}

void listener_drop(struct listener *listener, const char *reason)
{
    session_end(&listener->session, reason);
}

uint64_t listener_deadline(struct listener *listener, uint64_t now)
{
    uint64_t deadline = session_deadline(&listener->session, now);

    for (size_t i = 0; i < PENDING_MAX; i++)
        if (listener->pending[i])
            deadline = MIN(deadline, listener->pending[i]->deadline);
    return listener->paused_until ? MIN(deadline, listener->paused_until) : deadline;
}
