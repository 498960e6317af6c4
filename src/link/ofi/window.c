#include "link/ofi/window.h"

#include <unistd.h>

#include "base/error.h"

enum {
    RECEIVE_SIZE = 64, /* with FI_RX_CQ_DATA each write uses up a receive, but puts nothing in it */
    TRIAL_STEPS = 1000,
};

static bool expose(struct ofi_window *window)
{
    return ofi_expose(&window->exposure, window->config.domain,
                      window->channel ? ofi_channel_endpoint(window->channel) : NULL,
                      window->regions, window->count, window->keys);
}

bool ofi_window_open(struct ofi_window *window, const struct ofi_channel_config *config,
                     const struct link_region *regions, uint32_t count, struct channel_key *keys)
{
    static atomic_uint turns;
    struct ofi_provider *provider = config->provider;
    const struct fi_domain_attr *domain = provider->info->domain_attr;

    *window =
        (struct ofi_window){.config = *config, .regions = regions, .keys = keys, .count = count};
    if (!(provider->info->caps & FI_RMA) || domain->cq_data_size < sizeof(uint32_t))
        return FAIL(false, "%s has no remote write with data (fi_writedata)", provider->name);
    if (domain->mr_mode & FI_MR_RAW)
        return FAIL(false, "%s has keys longer than 64 bits", provider->name);

    window->config.limits = ofi_provider_limits(provider, RECEIVE_SIZE);
    window->config.nic = ofi_provider_next_nic(provider, &turns);
    window->config.domain = ofi_domain_open(provider, window->config.nic);
    if (window->config.domain && !provider->connected)
        window->channel = ofi_channel_accept(&window->config, NULL);
    if (window->config.domain && (provider->connected || window->channel) && expose(window))
        return true;
    ofi_window_close(window);
    return false;
}

void ofi_window_hang_up(struct ofi_window *window)
{
    if (window->channel)
        window->channel->ops->close(window->channel);
    window->channel = NULL;
}

void ofi_window_recover(struct ofi_window *window)
{
    if (window->config.provider->connected)
        ofi_window_hang_up(window);
    else
        ofi_channel_revive(window->channel);
}

void ofi_window_revoke(struct ofi_window *window)
{
    if (window->config.provider->connected)
        ofi_window_hang_up(window);
    ofi_revoke(&window->exposure);
}

void ofi_window_close(struct ofi_window *window)
{
    if (!window->config.domain)
        return;
    ofi_window_revoke(window);
    ofi_window_hang_up(window);
    ofi_domain_release(window->config.domain);
    window->config.domain = NULL;
}

bool ofi_window_reopen(struct ofi_window *window)
{
    const struct ofi_provider *provider = window->config.provider;

    if (provider->info->domain_attr->mr_mode & FI_MR_PROV_KEY)
        return FAIL(false, "%s chooses its own keys, so those given out are gone", provider->name);
    return expose(window);
}

bool ofi_window_accept(struct ofi_window *window, struct ofi_request *request, uint64_t now)
{
    ofi_window_hang_up(window);
    window->channel = ofi_channel_accept(&window->config, request);
    window->active_at = now;
    return window->channel != NULL;
}

bool ofi_window_next(struct ofi_window *window, bool sweep, uint64_t now, uint32_t *data)
{
    struct channel *channel = window->channel;
    struct channel_message message;

    for (bool stepped = false; channel;) {
        if (channel->ops->receive(channel, &message)) {
            channel->ops->release(channel, message.buffer);
            if (message.bytes || window->exposure.count == 0)
                continue;
            window->active_at = now;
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

bool ofi_window_has_more(struct ofi_window *window)
{
    window->channel->ops->step(window->channel, false);
    return ofi_channel_has_arrivals(window->channel);
}

uint64_t ofi_window_deadline(struct ofi_window *window, uint64_t now)
{
    struct channel *channel = window->channel;

    if (channel && !channel->ops->may_sleep(channel))
        return now;
    if (!channel || channel->wakes || window->exposure.count == 0)
        return CLOCK_NEVER;
    return poller_back_off(now, window->active_at, 50 * NS_PER_US);
}

/* ---- The trial ---- */

static bool await_data(struct ofi_window *window, struct channel *writer, uint32_t wanted)
{
    const char *name = window->config.provider->name;
    uint32_t data;

    for (int step = 0; step < TRIAL_STEPS; step++) {
        writer->ops->step(writer, true);
        if (ofi_window_next(window, true, 0, &data))
            return data == wanted || FAIL(false, "%s changed the data of a trial write", name);
        if (channel_failed(writer))
            return FAIL(false, "%s", writer->failure);
        usleep(1000);
    }
    return FAIL(false, "%s accepted a trial write, and its data never came", name);
}

static bool write_to_self(struct ofi_window *window)
{
    const struct channel_write write = {.to = window->keys,
                                        .from = CHANNEL_BUFFER,
                                        .size = 8,
                                        .has_data = true,
                                        .data = 0x5eed1e55};
    struct channel_address address;

    window->channel->ops->address(window->channel, &address);
    struct channel *writer = ofi_channel_dial(&window->config, &address, 0);
    if (!writer)
        return false;

    writer->ops->buffer(writer);
    writer->ops->write(writer, &write);
    const bool works = await_data(window, writer, write.data);
    writer->ops->close(writer);
    return works;
}

bool ofi_window_trial(struct ofi_provider *provider)
{
    uint8_t memory[64];
    const struct link_region region = {memory, sizeof memory};
    struct channel_key key = {0};
    struct ofi_window window;
    struct poller poller;

    if (!poller_open(&poller))
        return false;
    const struct ofi_channel_config config = {.provider = provider, .poller = &poller};
    const bool works =
        ofi_window_open(&window, &config, &region, 1, &key) && write_to_self(&window);
    ofi_window_close(&window);
    poller_close(&poller);
    return works;
}
