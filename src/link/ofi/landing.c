/* Receives writes with remote data from peers that make no handshake. */
#include "link/ofi/landing.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"

enum {
    RECEIVE_SIZE = 64, /* the receives are there only to be used up: FI_RX_CQ_DATA */
    TRIAL_STEPS = 1000,
};

static bool expose(struct ofi_landing *landing)
{
    return ofi_expose(&landing->exposure, landing->config.domain,
                      landing->channel ? ofi_channel_endpoint(landing->channel) : NULL,
                      landing->regions, landing->count, landing->keys);
}

bool ofi_landing_open(struct ofi_landing *landing, const struct ofi_channel_config *config,
                      const struct link_region *regions, uint32_t count, struct channel_key *keys)
{
    struct ofi_provider *provider = config->provider;
    const struct fi_domain_attr *domain = provider->info->domain_attr;

    *landing =
        (struct ofi_landing){.config = *config, .regions = regions, .keys = keys, .count = count};
    if (!(provider->info->caps & FI_RMA) || domain->cq_data_size < sizeof(uint32_t))
        return FAIL(false, "%s has no remote write with data (fi_writedata)", provider->name);
    if (domain->mr_mode & FI_MR_RAW)
        return FAIL(false, "%s has keys longer than 64 bits", provider->name);

    landing->config.limits = ofi_provider_limits(provider, RECEIVE_SIZE);
    landing->config.domain = ofi_domain_open(provider, NULL);
    if (landing->config.domain && !provider->connected)
        landing->channel = ofi_channel_accept(&landing->config, NULL);
    if (landing->config.domain && (provider->connected || landing->channel) && expose(landing))
        return true;
    ofi_landing_close(landing);
    return false;
}

void ofi_landing_hang_up(struct ofi_landing *landing)
{
    if (landing->channel)
        landing->channel->ops->close(landing->channel);
    landing->channel = NULL;
}

void ofi_landing_recover(struct ofi_landing *landing)
{
    if (landing->config.provider->connected)
        ofi_landing_hang_up(landing);
    else
        ofi_channel_revive(landing->channel);
}

void ofi_landing_shut(struct ofi_landing *landing)
{
    if (landing->config.provider->connected)
        ofi_landing_hang_up(landing);
    ofi_conceal(&landing->exposure);
}

void ofi_landing_close(struct ofi_landing *landing)
{
    if (!landing->config.domain)
        return;
    ofi_landing_shut(landing);
    ofi_landing_hang_up(landing);
    ofi_domain_release(landing->config.domain);
    landing->config.domain = NULL;
}

bool ofi_landing_reopen(struct ofi_landing *landing)
{
    const struct ofi_provider *provider = landing->config.provider;

    if (provider->info->domain_attr->mr_mode & FI_MR_PROV_KEY)
        return FAIL(false, "%s chooses its own keys, so those given out are gone", provider->name);
    return expose(landing);
}

bool ofi_landing_accept(struct ofi_landing *landing, struct ofi_request *request, uint64_t now)
{
    ofi_landing_hang_up(landing);
    landing->channel = ofi_channel_accept(&landing->config, request);
    landing->active_at = now;
    return landing->channel != NULL;
}

bool ofi_landing_next(struct ofi_landing *landing, bool sweep, uint64_t now, uint32_t *data)
{
    struct channel *channel = landing->channel;
    struct channel_message message;

    for (bool stepped = false; channel;) {
        if (channel->ops->receive(channel, &message)) {
            channel->ops->release(channel, message.buffer);
            if (message.bytes || landing->exposure.count == 0)
                continue;
            landing->active_at = now;
            *data = message.data;
            return true;
        }
        if (stepped)
            break;
        channel->ops->step(channel, sweep);
        stepped = true;
    }
    return false;
}

bool ofi_landing_has_more(struct ofi_landing *landing)
{
    landing->channel->ops->step(landing->channel, false);
    return ofi_channel_has_arrivals(landing->channel);
}

uint64_t ofi_landing_deadline(struct ofi_landing *landing, uint64_t now)
{
    struct channel *channel = landing->channel;

    if (channel && !channel->ops->may_sleep(channel))
        return now;
    if (!channel || channel->wakes || landing->exposure.count == 0)
        return CLOCK_NEVER;
    return poller_back_off(now, landing->active_at, 50 * NS_PER_US);
}

/* ---- The trial ---- */

static bool await_data(struct ofi_landing *landing, struct channel *writer, uint32_t wanted)
{
    const char *name = landing->config.provider->name;
    uint32_t data;

    for (int step = 0; step < TRIAL_STEPS; step++) {
        writer->ops->step(writer, true);
        if (ofi_landing_next(landing, true, 0, &data))
            return data == wanted || FAIL(false, "%s changed the data of a trial write", name);
        if (channel_failed(writer))
            return FAIL(false, "%s", writer->failure);
        usleep(1000);
    }
    return FAIL(false, "%s accepted a trial write, and its data never came", name);
}

static bool write_to_self(struct ofi_landing *landing)
{
    const struct channel_write write = {.to = landing->keys,
                                        .from = CHANNEL_BUFFER,
                                        .size = 8,
                                        .has_data = true,
                                        .data = 0x5eed1e55};
    struct channel_address address;

    landing->channel->ops->address(landing->channel, &address);
    struct channel *writer = ofi_channel_dial(&landing->config, &address, 0);
    if (!writer)
        return false;

    writer->ops->buffer(writer);
    writer->ops->write(writer, &write);
    const bool works = await_data(landing, writer, write.data);
    writer->ops->close(writer);
    return works;
}

bool ofi_landing_trial(struct ofi_provider *provider)
{
    uint8_t memory[64];
    const struct link_region region = {memory, sizeof memory};
    struct channel_key key = {0};
    struct ofi_landing landing;
    struct poller poller;

    if (!poller_open(&poller))
        return false;
    const struct ofi_channel_config config = {.provider = provider, .poller = &poller};
    const bool works =
        ofi_landing_open(&landing, &config, &region, 1, &key) && write_to_self(&landing);
    ofi_landing_close(&landing);
    poller_close(&poller);
    return works;
}
