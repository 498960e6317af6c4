#include "link/dialer.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "link/attempt.h"
#include "link/call.h"
#include "link/liveness.h"
#include "link/redial.h"

/* How long to wait for a call before dialling. */
#define CALL_PATIENCE (700 * NS_PER_MS)

/* A listener that has another link calls as soon as that ends. A dial could get in the call's way.
 */
#define BUSY_PATIENCE (3 * NS_PER_S)

/* A byte stream stalls when it loses a packet or two, so it gets more tries before a fall-back. */
enum {
    RETRIES_AFTER_A_STALL = 3
};

enum dialer_state {
    DIALER_DIALLING,
    DIALER_HANDSHAKE,
    /* The channel failed during the handshake. A PONG will show that the path is at fault. */
    DIALER_CHECKING_PEER,
    DIALER_UP,
};

struct dialer {
    struct dialer_config config;
    enum dialer_state state;
    struct redial redial;
    struct held_call call;
    bool expects_call; /* it awaits calls, and its last connection, if any, came from one */
    uint64_t dial_at;  /* if so, when to dial all the same; 0 until the next step */
    struct attempt_plan plan;
    struct link_attempt attempt;
    struct liveness liveness;
    bool has_been_up;
    unsigned stalls; /* consecutive handshakes that stalled on the same path */
    uint64_t replies;
    uint64_t progress, progress_at; /* the last dialer_progress, and when it changed */
};

struct dialer *dialer_open(const struct dialer_config *config)
{
    struct dialer *dialer = calloc(1, sizeof *dialer);
    if (!dialer)
        return FAIL(NULL, "out of memory");

    if (!random_fill(&dialer->plan.dialer_id, sizeof dialer->plan.dialer_id)) {
        free(dialer);
        return NULL;
    }
    dialer->config = *config;
    dialer->attempt.control = CONTROL_CLOSED;
    dialer->attempt.spare = -1;
    dialer->call = NO_CALL;
    dialer->expects_call = config->awaits_calls;
    redial_init(&dialer->redial, &config->to, config->resources.node, config->resources.poller);
    return dialer;
}

static void hang_up(struct dialer *dialer)
{
    /*
     * The peer may see the control connection close first. BYE says how many messages to wait for.
     */
    if (dialer->state == DIALER_UP) {
        FRAME(bye, FRAME_BYE);
        wire_put_u64(&bye.body, dialer->attempt.out.sent);
        control_queue(&dialer->attempt.control, &bye);
        control_flush(&dialer->attempt.control);
    }
    attempt_close(&dialer->attempt);
    dialer->state = DIALER_DIALLING;
}

void dialer_close(struct dialer *dialer)
{
    if (!dialer)
        return;
    hang_up(dialer);
    redial_cancel(&dialer->redial);
    call_close(&dialer->call);
    free(dialer);
}

bool dialer_busy(const struct dialer *dialer)
{
    return dialer->attempt.out.channel && channel_busy(dialer->attempt.out.channel);
}

/* Grows with each step of the handshake and each reply. */
static uint64_t control_progress(const struct dialer *dialer)
{
    return dialer->attempt.state + dialer->attempt.out.key_count + dialer->replies;
}

uint64_t dialer_progress(const struct dialer *dialer)
{
    const struct outbound *out = &dialer->attempt.out;

    return control_progress(dialer) + out->credited +
           (out->channel ? out->channel->completed + out->channel->moved : 0);
}

bool dialer_unanswered(const struct dialer *dialer)
{
    return liveness_is_unresponsive(&dialer->liveness);
}

uint64_t dialer_round_trip(const struct dialer *dialer)
{
    return dialer->attempt.control.round_trip;
}

static void give_up(struct dialer *dialer, enum link_refusal refusal, const char *why)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, why);
    dialer->config.hooks->down(dialer->config.context, refusal, reason);
    hang_up(dialer);
    if (refusal == LINK_REFUSED_BUSY && dialer->config.awaits_calls)
        dialer->dial_at = clock_deadline(BUSY_PATIENCE);
}

static void dial_again(struct dialer *dialer)
{
    hang_up(dialer);
    dialer->redial.next_at = 0;
}

static void fall_back(struct dialer *dialer)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, weft_last_error());
    dialer->stalls = 0;
    if (attempt_fall_back(&dialer->attempt, reason)) {
        dial_again(dialer);
    } else if (dialer->has_been_up) {
        /* The path has worked before, so this is an outage and not a refusal. */
        give_up(dialer, LINK_NOT_REFUSED, reason);
    } else {
        handshake_refuse(&dialer->attempt.control, LINK_REFUSED_PROVIDER, reason);
        give_up(dialer, LINK_REFUSED_PROVIDER, reason);
    }
}

/* Returns whether the attempt or link goes on. */
static bool act_on(struct dialer *dialer, enum attempt_result result)
{
    if (result == ATTEMPT_STALLED && dialer->state != DIALER_UP &&
        dialer->stalls++ < RETRIES_AFTER_A_STALL)
        dial_again(dialer);
    else if (result >= ATTEMPT_PATH_FAILED && dialer->state != DIALER_UP)
        fall_back(dialer);
    else if (result != ATTEMPT_OK)
        give_up(dialer, result == ATTEMPT_REFUSED ? dialer->attempt.refusal : LINK_NOT_REFUSED,
                weft_last_error());
    return result == ATTEMPT_OK;
}

static void come_up(struct dialer *dialer)
{
    struct link_attempt *attempt = &dialer->attempt;

    dialer->state = DIALER_UP;
    dialer->plan.excluded = 0;
    dialer->plan.notes[0] = '\0';
    dialer->has_been_up = true;
    call_close(&dialer->call);
    dialer->stalls = 0;
    dialer->config.hooks->up(dialer->config.context, &attempt->out.link,
                             attempt->params.writes ? attempt->out.key_count - 1 : 0,
                             &attempt->params);
}

static enum attempt_result on_frame(struct dialer *dialer, unsigned type, struct wire_in *body)
{
    struct link_attempt *attempt = &dialer->attempt;

    dialer->replies += type == FRAME_REPLY;
    if (type == FRAME_PING) {
        control_queue_empty(&attempt->control, FRAME_PONG);
        return ATTEMPT_OK;
    }
    if (type == FRAME_PONG) {
        return dialer->state == DIALER_CHECKING_PEER
                   ? FAIL(ATTEMPT_PATH_FAILED, "%s", attempt->out.channel->failure)
                   : ATTEMPT_OK;
    }
    if (type == FRAME_REPLY && dialer->state == DIALER_UP)
        return dialer->config.hooks->reply(dialer->config.context, body->data, body->left)
                   ? ATTEMPT_OK
                   : ATTEMPT_BROKEN;

    const enum attempt_result result = attempt_on_frame(attempt, type, body);
    if (result == ATTEMPT_OK && dialer->state == DIALER_HANDSHAKE &&
        attempt->state == ATTEMPT_READY)
        come_up(dialer);
    return result;
}

static enum attempt_result read_frames(struct dialer *dialer, struct control *control,
                                       enum liveness_received *received)
{
    struct wire_in body;

    for (unsigned type; (type = control_read(control, &body)) != 0;) {
        if (*received != LIVENESS_PONG)
            *received = type == FRAME_PONG ? LIVENESS_PONG : LIVENESS_FRAME;
        const enum attempt_result result = on_frame(dialer, type, &body);
        if (result != ATTEMPT_OK)
            return result;
    }
    return control->error ? FAIL(ATTEMPT_BROKEN, "%s", control_failure(control)) : ATTEMPT_OK;
}

static bool awaits_peer(const struct dialer *dialer)
{
    return dialer->state != DIALER_UP || dialer_busy(dialer) ||
           dialer->attempt.out.credited < dialer->attempt.out.sent;
}

static enum liveness_channel kind_of_channel(const struct dialer *dialer)
{
    const struct channel *channel = dialer->attempt.out.channel;

    if (!channel)
        return LIVENESS_NO_CHANNEL;
    if (!dialer->has_been_up && attempt_is_last_resort(&dialer->attempt))
        return LIVENESS_LAST_RESORT;
    return channel->one_stream ? LIVENESS_STREAM : LIVENESS_FABRIC;
}

static enum attempt_result check_liveness(struct dialer *dialer, uint64_t now, bool expecting,
                                          enum liveness_received received)
{
    struct link_attempt *attempt = &dialer->attempt;
    const uint64_t progress = dialer_progress(dialer);
    const struct liveness_input input = {
        .waiting = expecting || awaits_peer(dialer),
        .progress = control_progress(dialer) + outbound_peer_progress(&attempt->out),
        .received = received,
        .channel = kind_of_channel(dialer),
        .round_trip = dialer_round_trip(dialer),
    };

    if (!input.waiting || progress != dialer->progress) {
        dialer->progress = progress;
        dialer->progress_at = now;
    }
    if (liveness_step(&dialer->liveness, &input, now))
        control_queue_empty(&attempt->control, FRAME_PING);

    const char *needs = attempt->out.channel ? attempt->out.channel->needs : NULL;
    if (dialer->liveness.state == LIVENESS_PEER_STOPPED)
        return FAIL(ATTEMPT_BROKEN, "the target is not being read: it has stopped answering");
    if (dialer->liveness.state == LIVENESS_CHANNEL_BLOCKED)
        return FAIL(input.channel == LIVENESS_STREAM ? ATTEMPT_STALLED : ATTEMPT_PATH_FAILED,
                    "%s: the target answers, but %s gets through to it%s%s",
                    attempt->params.provider,
                    attempt->state == ATTEMPT_TRIAL_WRITING ? "no write" : "nothing",
                    needs ? "; " : "", needs ? needs : "");
    return ATTEMPT_OK;
}

static enum attempt_result check_channel(struct dialer *dialer)
{
    const struct channel *channel = dialer->attempt.out.channel;

    if (!channel || !channel_failed(channel))
        return ATTEMPT_OK;
    if (dialer->state == DIALER_UP)
        return FAIL(ATTEMPT_BROKEN, "%s", channel->failure);
    if (dialer->state == DIALER_HANDSHAKE)
        control_queue_empty(&dialer->attempt.control, FRAME_PING);
    dialer->state = DIALER_CHECKING_PEER;
    return ATTEMPT_OK;
}

void dialer_take_call(struct dialer *dialer, int fd)
{
    call_hold(&dialer->call, fd);
    /* If the listener has given this link up, its host answers with a reset. */
    if (dialer->state == DIALER_UP && call_is_whole(&dialer->call))
        control_queue_empty(&dialer->attempt.control, FRAME_PING);
}

static void begin(struct dialer *dialer, int fd, int spare)
{
    dialer->state = DIALER_HANDSHAKE;
    dialer->progress = UINT64_MAX;
    dialer->liveness = LIVENESS_START;
    dialer->expects_call = spare >= 0;
    dialer->dial_at = 0;
    act_on(dialer, attempt_begin(&dialer->attempt, &dialer->config, &dialer->plan, fd, spare));
}

static void dial(struct dialer *dialer, uint64_t now)
{
    const struct held_call call = dialer->call;

    if (call_is_whole(&call)) {
        dialer->call = NO_CALL;
        redial_cancel(&dialer->redial);
        begin(dialer, call.fds[0], call.fds[1]);
        return;
    }
    if (dialer->expects_call && dialer->dial_at == 0)
        dialer->dial_at = now + CALL_PATIENCE;
    if (now < dialer->dial_at)
        return;

    const int fd = redial_step(&dialer->redial, now);
    if (fd == REDIAL_FAILED)
        give_up(dialer, LINK_NOT_REFUSED, weft_last_error());
    if (fd >= 0)
        begin(dialer, fd, -1);
}

void dialer_step(struct dialer *dialer, uint64_t now, bool sweep, bool expecting)
{
    if (dialer->state == DIALER_DIALLING)
        dial(dialer, now);
    if (dialer->state == DIALER_DIALLING)
        return;

    struct outbound *out = &dialer->attempt.out;
    struct channel *channel = out->channel;
    const bool goes_back = channel && channel->goes_back;
    if (channel && (sweep || goes_back || channel_busy(channel) || dialer->state != DIALER_UP))
        channel->ops->step(channel, sweep);

    enum liveness_received received = LIVENESS_NOTHING;
    if (goes_back && !act_on(dialer, read_frames(dialer, &out->back, &received)))
        return;
    out->replies_come_back |= received != LIVENESS_NOTHING;

    const bool listens = sweep || dialer->state != DIALER_UP ||
                         (channel && channel_failed(channel)) ||
                         (!out->replies_come_back && (expecting || dialer_busy(dialer)));
    if (listens && !act_on(dialer, read_frames(dialer, &dialer->attempt.control, &received)))
        return;
    if (dialer->state == DIALER_HANDSHAKE)
        attempt_step(&dialer->attempt);
    if (act_on(dialer, check_channel(dialer)))
        act_on(dialer, check_liveness(dialer, now, expecting, received));
}

void dialer_flush(struct dialer *dialer)
{
    if (dialer->attempt.out.channel)
        outbound_ring(&dialer->attempt.out, false);
    control_flush(&dialer->attempt.control);
}

uint64_t dialer_deadline(struct dialer *dialer, uint64_t now, bool expecting)
{
    struct outbound *out = &dialer->attempt.out;
    struct channel *channel = out->channel;

    if (dialer->state == DIALER_DIALLING)
        return call_is_whole(&dialer->call) ? now : MAX(dialer->redial.next_at, dialer->dial_at);
    if (channel)
        outbound_ring(out, true);
    control_flush(&dialer->attempt.control);
    if (dialer->attempt.control.error || dialer_progress(dialer) != dialer->progress ||
        (channel && channel_failed(channel) && dialer->state != DIALER_CHECKING_PEER) ||
        (channel && !channel->ops->may_sleep(channel)))
        return now;

    const uint64_t ping_at =
        expecting || awaits_peer(dialer) ? dialer->liveness.ping_at : CLOCK_NEVER;
    if (!channel || (channel->up && !channel_busy(channel)))
        return ping_at;
    if (!channel->wakes && now < dialer->progress_at + POLLER_SPIN)
        return now;
    /* Providers retransmit, and accept operations that they had no room for, only when polled. */
    const bool woken = channel->wakes || out->armed;
    return MIN(ping_at,
               poller_back_off(now, dialer->progress_at, woken ? 4 * NS_PER_MS : 50 * NS_PER_US));
}
