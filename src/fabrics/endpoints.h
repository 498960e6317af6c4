/*
 * The listening endpoints of a target: its control socket, and the passive endpoint of its provider
 * if that is a connected one. They also list the providers that the target offers.
 */
#pragma once

#include "fabrics/identity.h"
#include "fabrics/info.h"
#include "link/handshake.h"
#include "link/listener.h"
#include "link/ofi/passive.h"

struct listening_endpoints {
    struct ofi_providers providers;
    struct ofi_provider *provider; /* the one named, or else tcp; NULL until needed */
    const char *names[HANDSHAKE_PROVIDERS_MAX + 1]; /* all that are offered, the fastest first */
    uint16_t port;                                  /* the service, on a provider that has ports */
    struct ofi_passive passive;                     /* open if the provider is a connected one */

    struct identity identity;
    struct net_address control;
    int socket;
    pid_t owner; /* a forked child has copies of the descriptors, but must not shut them down */
};

#define ENDPOINTS_CLOSED ((struct listening_endpoints){.identity.fd = -1, .socket = -1})

/*
 * `settings` must outlive the endpoints. Close them even if opening fails. A lane has no `ring`, so
 * its identity is not stored; nor does it listen on a Unix socket, which a crash would leave
 * behind.
 */
mxlStatus endpoints_open(struct listening_endpoints *endpoints, const struct settings *settings,
                         const struct weft_ring *ring, struct poller *poller);
void endpoints_close(struct listening_endpoints *endpoints);

/* All of a listener's configuration but its media, its pool and its hooks. */
struct listener_config endpoints_listener_config(struct listening_endpoints *endpoints,
                                                 const struct settings *settings,
                                                 struct poller *poller);

/*
 * Fills in all of a target info but its regions. On a connectionless provider, the address for the
 * SDK's protocol must be in `info` already.
 */
void endpoints_describe(const struct listening_endpoints *endpoints,
                        const struct settings *settings, struct mxlFabricsTargetInfo_t *info);
