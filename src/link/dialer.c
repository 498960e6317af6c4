/* The life of a dialled link: attempts, fall-backs, pings and giving up. */
#include "link/dialer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "link/attempt.h"
#include "link/ofi/provider.h"
#include "link/redial.h"

#define PING_INTERVAL (100 * NS_PER_MS)

/*
 * Patience is counted in pings, not in time, so that it runs only while this end is being stepped.
 * A cut is noticed sooner than any of these, by the kernel: see net.c.
 */
enum {
    PINGS_UNTIL_UNANSWERED = 3,
    PINGS_OF_SILENCE = 50, /* the peer's host answers, and its process does not */
    PONGS_ON_A_STREAM = 4, /* both ends run, and yet nothing moves */
    PONGS_ON_A_FABRIC = 15,
    PONGS_BEFORE_A_REFUSAL = 50, /* a fabric's first connection can be slow on a busy host */
};

/* A byte stream stalls when it loses a packet or two. That must not cost the link its best path. */
enum {
    STALLS_FORGIVEN = 3
};

enum dialer_state {
    DIALER_DIALLING,
    DIALER_HANDSHAKE,
    DIALER_DOUBTING, /* the channel failed in the handshake: is it the provider, or the peer gone?
                      */
    DIALER_UP,
};

struct dialer {
    struct dialer_config config;
    enum dialer_state state;
    struct redial redial;
    struct attempt_plan plan;
    struct link_attempt attempt;
    bool has_been_up;
    unsigned stalls; /* of handshakes in a row, on the same plan */
    uint64_t replies;

    uint64_t progress, progress_at;

    /* Since the last sign of life. */
    uint64_t life, pinged_at;
    unsigned silent_pings, pongs;
    bool awaits_pong;
    unsigned silence; /* in pings, if one has ended in this step */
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
    redial_init(&dialer->redial, &config->to, config->node, config->poller);
    return dialer;
}

static void hang_up(struct dialer *dialer)
{
    /* The line may close before the last messages have crossed. This says how many to wait for. */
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
    free(dialer);
}

bool dialer_busy(const struct dialer *dialer)
{
    return dialer->attempt.out.channel && channel_busy(dialer->attempt.out.channel);
}

uint64_t dialer_progress(const struct dialer *dialer)
{
    const struct outbound *out = &dialer->attempt.out;

    return dialer->attempt.state + out->key_count + out->credited + dialer->replies +
           (out->channel ? out->channel->completed + out->channel->moved : 0);
}

static uint64_t signs_of_life(const struct dialer *dialer)
{
    const struct outbound *out = &dialer->attempt.out;

    return dialer->attempt.state + out->key_count + dialer->replies + outbound_signs_of_life(out);
}

bool dialer_unanswered(const struct dialer *dialer)
{
    return dialer->silent_pings >= PINGS_UNTIL_UNANSWERED;
}

static void give_up(struct dialer *dialer, enum link_refusal refusal, const char *why)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, why);
    dialer->config.hooks->down(dialer->config.context, refusal, reason);
    hang_up(dialer);
}

static void dial_again(struct dialer *dialer)
{
    hang_up(dialer);
    dialer->redial.next_at = 0;
}

/* Tries the next best thing at once: libfabric itself, no writes, or the next provider. */
static void fall_back(struct dialer *dialer, const char *why)
{
    struct link_attempt *attempt = &dialer->attempt;
    struct attempt_plan *plan = &dialer->plan;
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, why);
    dialer->stalls = 0;
    plan->without_writes = !attempt->params.direct && attempt->state >= ATTEMPT_TRIAL_WRITING;
    plan->without_direct = attempt->params.direct || plan->without_writes;
    if (plan->without_direct || ++plan->candidate < plan->candidate_count) {
        attempt_note(attempt, reason);
        dial_again(dialer);
        return;
    }

    /* What has worked before is out for now, not unable. */
    if (dialer->has_been_up) {
        give_up(dialer, LINK_NOT_REFUSED, reason);
        return;
    }
    handshake_refuse(&attempt->control, LINK_REFUSED_PROVIDER, reason);
    give_up(dialer, LINK_REFUSED_PROVIDER, reason);
}

/* Returns whether the line is still there. */
static bool act_on(struct dialer *dialer, enum attempt_result result)
{
    if (result == ATTEMPT_STALLED && dialer->state != DIALER_UP &&
        dialer->stalls++ < STALLS_FORGIVEN)
        dial_again(dialer);
    else if (result >= ATTEMPT_PATH_FAILED && dialer->state != DIALER_UP)
        fall_back(dialer, weft_last_error());
    else if (result != ATTEMPT_OK)
        give_up(dialer, result == ATTEMPT_REFUSED ? dialer->attempt.refusal : LINK_NOT_REFUSED,
                weft_last_error());
    return result == ATTEMPT_OK;
}

static void come_up(struct dialer *dialer)
{
    struct link_attempt *attempt = &dialer->attempt;

    dialer->state = DIALER_UP;
    dialer->plan.without_direct = dialer->plan.without_writes = false;
    dialer->plan.notes[0] = '\0';
    dialer->has_been_up = true;
    dialer->stalls = 0;
    dialer->config.hooks->up(dialer->config.context, &attempt->out.link,
                             attempt->params.writes ? attempt->out.key_count - 1 : 0,
                             &attempt->params);
}

static unsigned pongs_allowed(const struct dialer *dialer)
{
    const struct link_attempt *attempt = &dialer->attempt;
    const bool is_last_resort = !dialer->has_been_up && !attempt->params.direct &&
                                attempt->state < ATTEMPT_TRIAL_WRITING &&
                                dialer->plan.candidate + 1 >= dialer->plan.candidate_count;

    if (is_last_resort)
        return PONGS_BEFORE_A_REFUSAL;
    return attempt->out.channel->one_stream ? PONGS_ON_A_STREAM : PONGS_ON_A_FABRIC;
}

static enum attempt_result on_frame(struct dialer *dialer, unsigned type, struct wire_in *body)
{
    struct link_attempt *attempt = &dialer->attempt;

    /* A peer that was away answers all its pings at once, and that is one answer. */
    dialer->pongs += type == FRAME_PONG && dialer->awaits_pong;
    dialer->awaits_pong &= type != FRAME_PONG;
    dialer->silence = MAX(dialer->silence, dialer->silent_pings);
    dialer->replies += type == FRAME_REPLY;
    dialer->silent_pings = 0;
    if (type == FRAME_PING) {
        control_queue_empty(&attempt->control, FRAME_PONG);
        return ATTEMPT_OK;
    }
    if (type == FRAME_PONG) {
        return dialer->state == DIALER_DOUBTING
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

static enum attempt_result read_control(struct dialer *dialer)
{
    struct control *control = &dialer->attempt.control;
    struct wire_in body;

    for (unsigned type; (type = control_read(control, &body)) != 0;) {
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

/*
 * After a cut a byte stream waits out TCP's back-off, and a new one is quicker. So the pings of a
 * silence count against it, whatever old news ends that; but it gets one more in which to move.
 */
static void hold_silence_against(struct dialer *dialer)
{
    if (dialer->silence > 1 && dialer->attempt.out.channel &&
        pongs_allowed(dialer) == PONGS_ON_A_STREAM) {
        dialer->pongs = MIN(dialer->pongs + dialer->silence, PONGS_ON_A_STREAM - 1);
        dialer->awaits_pong = false;
    }
}

static enum attempt_result watch(struct dialer *dialer, uint64_t now, bool expecting)
{
    struct link_attempt *attempt = &dialer->attempt;
    const struct channel *channel = attempt->out.channel;
    const bool idle = !(expecting || awaits_peer(dialer));

    if (idle || dialer_progress(dialer) != dialer->progress) {
        dialer->progress = dialer_progress(dialer);
        dialer->progress_at = now;
    }
    if (idle || signs_of_life(dialer) != dialer->life) {
        dialer->life = signs_of_life(dialer);
        dialer->pinged_at = now;
        dialer->silent_pings = dialer->pongs = 0;
    }
    if (!idle)
        hold_silence_against(dialer);
    dialer->silence = 0;
    if (dialer->silent_pings >= PINGS_OF_SILENCE)
        return FAIL(ATTEMPT_BROKEN, "the target is not being read: it has stopped answering");
    if (channel && dialer->pongs >= pongs_allowed(dialer))
        return FAIL(pongs_allowed(dialer) == PONGS_ON_A_STREAM ? ATTEMPT_STALLED
                                                               : ATTEMPT_PATH_FAILED,
                    "%s: the target answers, but %s gets through to it", attempt->params.provider,
                    attempt->state == ATTEMPT_TRIAL_WRITING ? "no write" : "nothing");

    if (now - dialer->pinged_at >= PING_INTERVAL) {
        control_queue_empty(&attempt->control, FRAME_PING);
        dialer->pinged_at = now;
        dialer->silent_pings++;
        dialer->awaits_pong = true;
    }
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
    dialer->state = DIALER_DOUBTING;
    return ATTEMPT_OK;
}

static void dial(struct dialer *dialer, uint64_t now)
{
    const int fd = redial_step(&dialer->redial, now);

    if (fd == REDIAL_FAILED)
        give_up(dialer, LINK_NOT_REFUSED, weft_last_error());
    if (fd < 0)
        return;
    dialer->state = DIALER_HANDSHAKE;
    dialer->progress = dialer->life = UINT64_MAX;
    dialer->silence = dialer->silent_pings = 0;
    act_on(dialer, attempt_begin(&dialer->attempt, &dialer->config, &dialer->plan, fd));
}

void dialer_step(struct dialer *dialer, uint64_t now, bool sweep, bool expecting)
{
    if (dialer->state == DIALER_DIALLING)
        dial(dialer, now);
    if (dialer->state == DIALER_DIALLING)
        return;

    struct channel *channel = dialer->attempt.out.channel;
    if (channel && (sweep || channel_busy(channel) || dialer->state != DIALER_UP))
        channel->ops->step(channel, sweep);

    const bool listens = sweep || expecting || dialer->state != DIALER_UP || dialer_busy(dialer) ||
                         (channel && channel_failed(channel));
    if (listens && !act_on(dialer, read_control(dialer)))
        return;
    if (dialer->state == DIALER_HANDSHAKE)
        attempt_step(&dialer->attempt);
    if (act_on(dialer, check_channel(dialer)))
        act_on(dialer, watch(dialer, now, expecting));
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
        return dialer->redial.next_at;
    if (channel)
        outbound_ring(out, true);
    control_flush(&dialer->attempt.control);
    if (dialer->attempt.control.error || dialer_progress(dialer) != dialer->progress ||
        (channel && channel_failed(channel) && dialer->state != DIALER_DOUBTING) ||
        (channel && !channel->ops->may_sleep(channel)))
        return now;

    const uint64_t ping_at =
        expecting || awaits_peer(dialer) ? dialer->pinged_at + PING_INTERVAL : CLOCK_NEVER;
    if (!channel || (channel->up && !channel_busy(channel)))
        return ping_at;
    /* Providers retransmit, and take what they had no room for, only when they are called. */
    const bool woken = channel->wakes || out->armed;
    return MIN(ping_at,
               poller_back_off(now, dialer->progress_at, woken ? 4 * NS_PER_MS : 50 * NS_PER_US));
}
