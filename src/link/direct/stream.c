/* The direct stream back end: a second TCP connection to the target's control port. */
#include "link/direct/stream.h"

#include "link/handshake.h"

/* The node may be an interface's name, which only libfabric resolves. */
static bool needs_libfabric(const char *node)
{
    return *node && !net_is_local(node, &(struct net_address){0});
}

bool stream_encrypt(struct direct *direct, const struct channel_setup *setup, unsigned tls_flags)
{
    const uint64_t token = htole64(setup->token);
    uint8_t key[TLS_KEY_SIZE];

    if (!setup->key)
        return true;
    handshake_derive_key(key, setup->key, &token, sizeof token);
    direct->tls = tls_open(direct->fd, key, tls_flags);
    return direct->tls != NULL;
}

static bool dial(struct channel_setup *setup, const struct channel_address *address)
{
    const int connected = setup->spare ? *setup->spare : -1;

    (void)address;
    if (setup->spare)
        *setup->spare = -1;
    setup->channel = stream_dial(connected, setup);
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
    setup->channel = stream_accept(control_detach(offered), setup);
    return setup->channel != NULL;
}

const struct backend stream_backend = {
    .provider = "tcp",
    .flag = OFFER_DIRECT,
    .remark = DIRECT_REMARK,
    .encrypts = true,
    .needs_libfabric = needs_libfabric,
    .limits = direct_find_limits,
    .dial = dial,
    .listen = start_listening,
    .accept = accept_stream,
};
