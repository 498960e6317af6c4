/*
 * The libfabric back end. A connected provider (FI_EP_MSG) listens on a passive endpoint. A
 * connectionless one (FI_EP_RDM) opens its endpoint at once, and gives the peer its address.
 */
#include "link/backend.h"

#include <rdma/fi_endpoint.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "link/ofi/channel.h"
#include "link/tcp.h"

struct ofi_listening {
    struct ofi_passive own; /* stays closed if the target's passive endpoint serves */
    struct ofi_reservation reservation;
};

static bool needs_libfabric(const char *node)
{
    (void)node;
    return true;
}

/* With no node set, the peer dials the address that its control connection reached. */
static bool is_reached(const struct ofi_passive *passive, const struct channel_setup *setup)
{
    char own[NET_TEXT_MAX], dialled[NET_TEXT_MAX];

    return *setup->resources->node || !passive->events.provider->quirks->listens_on_one_device ||
           strcmp(ofi_provider_node(passive->info, own), net_host_text(&setup->local, dialled)) ==
               0;
}

/* The target's own passive endpoint, if it is of the right provider and device. */
static struct ofi_passive *existing_passive(const struct channel_setup *setup)
{
    struct ofi_passive *passive = setup->resources->passive;

    return passive && passive->pep &&
                   strcmp(passive->events.provider->name, setup->provider) == 0 &&
                   is_reached(passive, setup)
               ? passive
               : NULL;
}

static struct ofi_provider *find_provider(const struct channel_setup *setup)
{
    const struct link_resources *resources = setup->resources;
    const struct ofi_passive *passive = existing_passive(setup);
    char host[NET_TEXT_MAX];

    if (passive)
        return passive->events.provider;
    return ofi_providers_get(resources->providers, setup->provider,
                             *resources->node ? resources->node
                                              : net_host_text(&setup->local, host));
}

static struct ofi_channel_config config_for(const struct channel_setup *setup)
{
    return (struct ofi_channel_config){.provider = find_provider(setup),
                                       .poller = setup->resources->poller,
                                       .limits = setup->limits,
                                       .dscp = setup->resources->dscp,
                                       .carries_replies = true,
                                       .queue_depth = setup->resources->queue_depth,
                                       .pool = setup->writes ? NULL : setup->resources->pool};
}

static bool find_limits(const struct channel_setup *setup, size_t wanted,
                        struct channel_limits *limits)
{
    const struct ofi_provider *provider = find_provider(setup);

    if (provider)
        *limits = ofi_provider_limits(provider, wanted);
    return provider != NULL;
}

/* libfabric's tcp provider ignores a DSCP in the traffic class, and cxi refuses one. */
static struct channel *dial_marked(struct ofi_channel_config config,
                                   const struct channel_address *to, uint64_t token)
{
    const uint8_t dscp = config.dscp;
    struct channel *channel = ofi_channel_dial(&config, to, token);

    if (dscp && !channel) {
        config.dscp = 0;
        channel = ofi_channel_dial(&config, to, token);
        if (channel)
            weft_log(WEFT_LOG_WARNING, "%s takes no DSCP, so media goes unmarked",
                     config.provider->name);
    } else if (dscp && channel->one_stream) {
        tcp_mark(ofi_channel_socket(channel), dscp);
    }
    return channel;
}

static bool dial(struct channel_setup *setup, const struct channel_address *address)
{
    const struct ofi_channel_config config = config_for(setup);
    struct channel_address to = *address;

    /* Behind NAT the peer knows itself by another address than the one that reaches it. */
    if (config.provider->connected)
        ofi_address_set_host(&to, &setup->peer);
    setup->channel = dial_marked(config, &to, setup->token);
    return setup->channel != NULL;
}

static bool open_channel(struct channel_setup *setup, struct ofi_request *request)
{
    const struct ofi_channel_config config = config_for(setup);

    setup->channel = ofi_channel_accept(&config, request);
    return setup->channel != NULL;
}

static bool start_listening(struct channel_setup *setup, struct channel_address *address)
{
    struct ofi_provider *provider = find_provider(setup);
    struct ofi_passive *passive = existing_passive(setup);

    if (!provider->connected) {
        if (open_channel(setup, NULL))
            setup->channel->ops->address(setup->channel, address);
        return setup->channel != NULL;
    }

    struct ofi_listening *listening = calloc(1, sizeof *listening);
    if (!listening)
        return FAIL(false, "out of memory");
    if (!passive) {
        passive = &listening->own;
        if (!ofi_passive_open(passive, provider, setup->port, setup->resources->poller)) {
            free(listening);
            return false;
        }
    }
    ofi_passive_reserve(passive, &listening->reservation, setup->token);
    setup->listening = listening;
    *address = passive->address;
    return true;
}

static bool accept_request(struct channel_setup *setup, struct control *offered)
{
    struct ofi_listening *listening = setup->listening;

    if (!listening || offered)
        return true;
    ofi_passive_reject_unreserved(&listening->own);

    struct ofi_request *request = &listening->reservation.request;
    const bool failed = request->info && !setup->channel && !open_channel(setup, request);
    ofi_request_finish(request);
    return !failed;
}

static uint64_t accept_deadline(struct channel_setup *setup, uint64_t now)
{
    return ofi_passive_deadline(&((struct ofi_listening *)setup->listening)->own, now);
}

static void stop_listening(struct channel_setup *setup)
{
    struct ofi_listening *listening = setup->listening;

    ofi_reservation_cancel(&listening->reservation);
    ofi_passive_close(&listening->own);
    free(listening);
}

const struct backend ofi_backend = {
    .remark = "",
    .needs_libfabric = needs_libfabric,
    .limits = find_limits,
    .dial = dial,
    .listen = start_listening,
    .accept = accept_request,
    .accept_deadline = accept_deadline,
    .stop_listening = stop_listening,
};
