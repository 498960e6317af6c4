/* Keeps a channel to a target that speaks the MXL SDK's protocol. */
#include "fabrics/sdk/sender.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "fabrics/sdk/writer.h"
#include "link/ofi/window.h"
#include "link/redial.h"

/*
 * This protocol has no ping, so a target that is slow to read looks like one that is gone. Only the
 * time during which this end is being stepped counts.
 */
#define STALL_TIMEOUT (2 * NS_PER_S)
#define LONGEST_STEP (100 * NS_PER_MS)

enum sender_state {
    SENDER_WAITING,
    SENDER_CONNECTING,
    SENDER_UP,
    SENDER_REFUSED, /* final, since the cause of the refusal cannot change */
};

struct sdk_sender {
    struct dialer_config config;
    enum sender_state state;
    struct sdk_writer writer;
    struct ofi_provider *provider;
    struct link_params params;
    bool permanent;
    uint64_t dial_at;
    uint64_t completed, progress_at, stepped_at, waited;
};

struct sdk_sender *sdk_sender_open(const struct dialer_config *config,
                                   const struct mxlFabricsTargetInfo_t *info, struct outbox *outbox)
{
    struct sdk_sender *sender = calloc(1, sizeof *sender);
    if (!sender)
        return FAIL(NULL, "out of memory");

    sender->config = *config;
    sender->writer = (struct sdk_writer){.outbox = outbox, .info = info};
    text_copy(sender->params.provider, LINK_NAME_MAX, info->provider);
    text_copy(sender->params.peer, sizeof sender->params.peer, info->name);
    return sender;
}

static void hang_up(struct sdk_sender *sender)
{
    struct sdk_writer *writer = &sender->writer;

    if (writer->channel)
        writer->channel->ops->close(writer->channel);
    if (writer->outbox->started > 0)
        outbox_lost(writer->outbox);
    *writer = (struct sdk_writer){.outbox = writer->outbox, .info = writer->info};
}

void sdk_sender_close(struct sdk_sender *sender)
{
    if (sender)
        hang_up(sender);
    free(sender);
}

static void give_up(struct sdk_sender *sender, enum link_refusal refusal)
{
    char reason[LINK_TEXT_MAX];

    text_copy(reason, sizeof reason, weft_last_error());
    hang_up(sender);
    sender->state = sender->permanent ? SENDER_REFUSED : SENDER_WAITING;
    sender->config.hooks->down(sender->config.context, refusal, reason);
}

/* With no handshake, all that can be checked is checked here, once. */
static enum link_refusal prepare(struct sdk_sender *sender, const char *node)
{
    const struct mxlFabricsTargetInfo_t *info = sender->writer.info;
    const char *pinned = sender->config.provider;

    sender->permanent = true;
    if (!sdk_writer_fits(sender->writer.outbox->shape, info))
        return LINK_REFUSED_FORMAT;
    if (*pinned && strcmp(pinned, info->provider) != 0)
        return FAIL(LINK_REFUSED_PROVIDER,
                    "the initiator is set up for provider %s, and the target for %s", pinned,
                    info->provider);

    sender->provider = ofi_providers_get(sender->config.resources.providers, info->provider, node);
    /*
     * A missing provider is not final: descriptors may have run out, or an interface may be down.
     */
    sender->permanent = sender->provider != NULL;
    if (!sender->provider)
        return LINK_REFUSED_PROVIDER;
    if (!sender->provider->connected && !ofi_window_trial(sender->provider))
        return FAIL_IN(LINK_REFUSED_PROVIDER,
                       "the target speaks only the MXL SDK's protocol, which needs fi_writedata");
    sender->permanent = false;
    return LINK_NOT_REFUSED;
}

static void dial(struct sdk_sender *sender, uint64_t now)
{
    const struct mxlFabricsTargetInfo_t *info = sender->writer.info;
    struct net_address to, from;
    char node[NET_TEXT_MAX];

    sender->dial_at = now + REDIAL_INTERVAL;
    text_copy(node, sizeof node, sender->config.resources.node);
    if (!*node && ofi_address_to_ip(&info->address, &to)) {
        if (!net_route(&to, &from)) {
            give_up(sender, LINK_NOT_REFUSED);
            return;
        }
        net_host_text(&from, node);
    }

    const enum link_refusal refusal = sender->provider ? LINK_NOT_REFUSED : prepare(sender, node);
    if (!refusal) {
        const struct ofi_channel_config config = {
            .provider = sender->provider,
            .poller = sender->config.resources.poller,
            .limits = ofi_provider_limits(sender->provider, sender->config.message_size)};
        sender->writer.channel = ofi_channel_dial(&config, &info->address, 0);
    }
    sender->state = SENDER_CONNECTING;
    sender->completed = sender->waited = 0;
    sender->progress_at = sender->stepped_at = now;
    if (!sender->writer.channel)
        give_up(sender, refusal);
}

static void come_up(struct sdk_sender *sender)
{
    struct channel *channel = sender->writer.channel;
    const char *remark = channel->ops->use_sources(channel, sender->config.sources);

    snprintf(sender->params.choice, sizeof sender->params.choice,
             "the target info is of the MXL SDK's kind, for %s%s%s", sender->params.provider,
             *remark ? "; " : "", remark);
    sender->state = SENDER_UP;
    sender->waited = 0;
    sender->writer.outbox->after_loss = true;
    sender->config.hooks->up(sender->config.context, NULL, 0, &sender->params);
}

static bool is_alive(struct sdk_sender *sender, uint64_t now)
{
    const struct channel *channel = sender->writer.channel;

    sender->waited += MIN(now - sender->stepped_at, LONGEST_STEP);
    sender->stepped_at = now;
    if (channel->up && (channel->completed != sender->completed || !channel_busy(channel))) {
        sender->completed = channel->completed;
        sender->progress_at = now;
        sender->waited = 0;
    }
    if (channel_failed(channel))
        return FAIL(false, "%s", channel->failure);
    return sender->waited < STALL_TIMEOUT || FAIL(false, "the target does not answer");
}

void sdk_sender_step(struct sdk_sender *sender, uint64_t now, bool sweep)
{
    if (sender->state == SENDER_WAITING && now >= sender->dial_at)
        dial(sender, now);

    struct channel *channel = sender->writer.channel;
    if (!channel)
        return;
    do {
        channel->ops->step(channel, sweep);
        if (sender->state == SENDER_CONNECTING && channel->up)
            come_up(sender);
    } while (channel->up && !channel_failed(channel) && sdk_writer_pump(&sender->writer));
    if (!is_alive(sender, now))
        give_up(sender, LINK_NOT_REFUSED);
}

uint64_t sdk_sender_deadline(struct sdk_sender *sender, uint64_t now)
{
    struct channel *channel = sender->writer.channel;

    if (!channel)
        return sender->state == SENDER_WAITING ? sender->dial_at : CLOCK_NEVER;
    if (!channel->ops->may_sleep(channel))
        return now;
    if (channel->up && !channel_busy(channel))
        return CLOCK_NEVER;
    return poller_back_off(now, sender->progress_at,
                           channel->wakes ? 4 * NS_PER_MS : 20 * NS_PER_US);
}

bool sdk_sender_busy(const struct sdk_sender *sender)
{
    return sender->writer.channel && channel_busy(sender->writer.channel);
}

uint64_t sdk_sender_progress(const struct sdk_sender *sender)
{
    return sender->completed;
}
