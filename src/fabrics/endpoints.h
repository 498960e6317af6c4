/* Where a target can be reached: its providers, its fabric port, and its control socket. */
#ifndef WEFT_FABRICS_ENDPOINTS_H
#define WEFT_FABRICS_ENDPOINTS_H

#include "fabrics/identity.h"
#include "fabrics/info.h"
#include "link/handshake.h"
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
    pid_t owner; /* a child of fork has copies of the descriptors, and no say */
};

#define ENDPOINTS_CLOSED ((struct listening_endpoints){.identity.fd = -1, .socket = -1})

/* `settings` must outlive them. Close them after a failure too. */
mxlStatus endpoints_open(struct listening_endpoints *endpoints, const struct settings *settings,
                         const struct weft_ring *ring, struct poller *poller);
void endpoints_close(struct listening_endpoints *endpoints);

/* Fills in all but the regions. The SDK's address, if there is one, is in `info` or the gate. */
void endpoints_describe(const struct listening_endpoints *endpoints,
                        const struct settings *settings, struct mxlFabricsTargetInfo_t *info);

#endif
