/* The direct stream back end: a second TCP connection to the target's control port. */
#include "link/direct/stream.h"

#include "link/handshake.h"

/* The node may be an interface's name, which only libfabric resolves. */
static bool needs_libfabric(const char *node)
{
    return *node && !net_is_local(node, &(struct net_address){0});
}

static bool dial(struct channel_setup *setup, const struct channel_address *address)
{
    struct net_address from = setup->local;
    const int connected = setup->spare ? *setup->spare : -1;

    (void)address;
    if (setup->spare)
        *setup->spare = -1;
    net_set_port(&from, 0);
    setup->channel = stream_dial(&setup->peer, &from, connected, setup->token, setup->limits,
                                 setup->resources->poller);
    return setup->channel != NULL;
}

/* The control port is listening already, and the peer knows its address. */
static bool start_listening(struct channel_setup *setup, struct channel_address *address)
{
    (void)setup;
    (void)address;
    return true;
}

static bool accept_stream(struct channel_setup *setup, struct control *offered)
{
    if (!offered || setup->channel)
        return true;
    setup->channel =
        stream_accept(control_detach(offered), setup->limits, setup->resources->poller);
    return setup->channel != NULL;
}

const struct backend stream_backend = {
    .provider = "tcp",
    .flag = OFFER_DIRECT,
    .remark = DIRECT_REMARK,
    .needs_libfabric = needs_libfabric,
    .limits = direct_find_limits,
    .dial = dial,
    .listen = start_listening,
    .accept = accept_stream,
};
