/* A stand-in for link/dialer.c, which gives the real route a scripted link and the real liveness.
 */
#include "support/test.h"

#include "fabrics/sim/world.h"

static struct hop *hop_of(const struct dialer *dialer)
{
    return CONTAINER_OF(dialer, struct hop, dialer);
}

/* A hop passes its dialer as the description of its media. */
struct dialer *dialer_open(const struct dialer_config *config)
{
    struct dialer *dialer = (struct dialer *)config->description;

    *dialer = (struct dialer){.config = *config};
    return dialer;
}

void dialer_close(struct dialer *dialer)
{
    dialer->is_up = false;
}

void dialer_drop(struct dialer *dialer)
{
    dialer->is_up = false;
    dialer->config.hooks->down(dialer->config.context, LINK_NOT_REFUSED, "the script says so");
}

uint64_t dialer_progress(const struct dialer *dialer)
{
    const struct script *link = &hop_of(dialer)->link;

    return link->landed + link->messages.taken + link->replies.taken;
}

bool dialer_busy(const struct dialer *dialer)
{
    const struct script *link = &hop_of(dialer)->link;

    return dialer->is_up && link->landed < link->written;
}

void dialer_step(struct dialer *dialer, uint64_t now, bool sweep, bool expecting)
{
    struct hop *hop = hop_of(dialer);
    struct liveness_input input = {.channel = hop->channel};

    if (!dialer->is_up)
        return;
    for (const struct script_message *reply; (reply = script_take(&hop->link.replies));) {
        assert_true(dialer->config.hooks->reply(dialer->config.context, reply->bytes, reply->size));
        input.received = LIVENESS_FRAME;
    }
    if (hop->pong_sent)
        input.received = LIVENESS_PONG;
    input.waiting = expecting || hop->link.messages.taken < hop->link.messages.sent;
    input.progress = dialer_progress(dialer);
    if (!input.waiting || input.progress != dialer->liveness.progress)
        dialer->moved_at = now;
    hop->pong_sent = false;
    hop->ping_sent |= liveness_step(&dialer->liveness, &input, now);

    const enum liveness_state state = dialer->liveness.state;
    if (state == LIVENESS_PEER_STOPPED || state == LIVENESS_CHANNEL_BLOCKED) {
        oracle_check_timeout(hop, state);
        dialer_drop(dialer);
    }
}

bool dialer_unanswered(const struct dialer *dialer)
{
    return dialer->is_up && liveness_is_unresponsive(&dialer->liveness);
}

/* The scripted link holds nothing back, and nobody sleeps. */
void dialer_flush(struct dialer *dialer)
{
}

uint64_t dialer_deadline(struct dialer *dialer, uint64_t now, bool expecting)
{
    return now;
}

/* Its delays are the script's, and cannot be measured. */
uint64_t dialer_round_trip(const struct dialer *dialer)
{
    return 0;
}
