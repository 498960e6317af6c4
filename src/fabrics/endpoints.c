#include "fabrics/endpoints.h"

#include <errno.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"

/*
 * Control ports lie above Linux's ephemeral range, so that no outgoing connection takes one while
 * its target is down.
 */
enum {
    FIRST_CONTROL_PORT = 61000,
    PORT_TRIES = 256,
};

static const char *available[HANDSHAKE_PROVIDERS_MAX + 1];

/* Asking libfabric takes milliseconds, and a process may have hundreds of targets. */
static void find_available(void)
{
    static const char *const faster_than_tcp[] = {"shm", "cxi", "efa", "verbs"};
    const struct ofi_library *library = ofi_library_for_media();
    size_t count = 0;

    for (size_t i = 0; library && i < COUNT_OF(faster_than_tcp); i++) {
        struct fi_info *found = ofi_provider_query(library, faster_than_tcp[i], NULL);
        if (found) {
            available[count++] = faster_than_tcp[i];
            library->freeinfo(found);
        }
    }
    available[count] = "tcp";
}

static void list_providers(struct listening_endpoints *endpoints, const struct settings *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    endpoints->names[0] = settings->provider;
    if (*settings->provider)
        return;
    pthread_once(&once, find_available);
    memcpy(endpoints->names, available, sizeof available);
}

static bool is_on_host(const struct settings *settings)
{
    return strcmp(settings->provider, "shm") == 0;
}

/* verbs cannot listen on all devices at once. The SDK's initiators dial the one advertised. */
static const char *default_node(const struct ofi_provider *provider,
                                const struct settings *settings)
{
    if (provider->quirks->listens_on_one_device)
        return net_is_local(settings->advertise, &(struct net_address){0}) ? settings->advertise
                                                                           : "";
    return provider->connected && provider->uses_ip ? "0.0.0.0" : "";
}

static bool open_provider(struct listening_endpoints *endpoints, const struct settings *settings)
{
    struct ofi_provider *provider =
        ofi_providers_get(&endpoints->providers, settings_main_provider(settings), settings->node);

    if (provider && !*settings->node)
        provider = ofi_providers_get(&endpoints->providers, settings_main_provider(settings),
                                     default_node(provider, settings));
    endpoints->provider = provider;
    return provider != NULL;
}

static mxlStatus open_fabric(struct listening_endpoints *endpoints, const struct settings *settings,
                             struct poller *poller)
{
    uint64_t port = 0;

    if ((settings->sdk_protocol || !settings_need_no_fabric(settings)) &&
        !open_provider(endpoints, settings))
        return MXL_ERR_NO_FABRIC;

    const bool has_ports =
        endpoints->provider ? endpoints->provider->uses_ip : !is_on_host(settings);
    if (has_ports && *settings->service && !text_to_u64(settings->service, 0, UINT16_MAX, &port))
        return FAIL(MXL_ERR_INVALID_ARG, "the service '%s' is no port from 0 to 65535",
                    settings->service);
    endpoints->port = (uint16_t)port;
    if (endpoints->provider && endpoints->provider->connected &&
        !ofi_passive_open(&endpoints->passive, endpoints->provider, endpoints->port, poller))
        return FAIL_IN(MXL_ERR_NO_FABRIC, "cannot listen on %s port %u", endpoints->provider->node,
                       endpoints->port);
    list_providers(endpoints, settings);
    return MXL_STATUS_OK;
}

static bool listen_on_host(struct listening_endpoints *endpoints)
{
    char path[IDENTITY_SOCKET_SIZE];

    unlink(identity_socket(&endpoints->identity,
                           path)); /* left by a killed target whose identity we now hold */
    endpoints->socket = net_unix(path, &endpoints->control) ? net_listen(&endpoints->control) : -1;
    return endpoints->socket >= 0;
}

static bool listen_on_port(struct listening_endpoints *endpoints, uint16_t port)
{
    net_set_port(&endpoints->control, port);
    endpoints->socket = net_listen(&endpoints->control);
    if (endpoints->socket >= 0)
        endpoints->identity.port = port;
    return endpoints->socket >= 0;
}

/* The node may be an address, the name of an interface, or a device that has no IP address. */
static void choose_host(struct listening_endpoints *endpoints, const char *node)
{
    char of_device[NET_TEXT_MAX];

    if (*node && !endpoints->provider) /* with no provider open, the node is an address */
        net_resolve(node, 0, false, &endpoints->control);
    else if (!net_is_local(node, &endpoints->control) &&
             !(*node && net_is_local(ofi_provider_node(endpoints->provider->info, of_device),
                                     &endpoints->control)))
        net_resolve("0.0.0.0", 0, false, &endpoints->control);
}

static bool listen_on_network(struct listening_endpoints *endpoints,
                              const struct settings *settings)
{
    const uint16_t earlier = endpoints->identity.port;

    choose_host(endpoints, settings->node);
    if (settings->control_port)
        return listen_on_port(endpoints, (uint16_t)settings->control_port);
    if (earlier && listen_on_port(endpoints, earlier))
        return true;
    if (earlier && errno != EADDRINUSE)
        return false;
    if (earlier)
        weft_log(WEFT_LOG_WARNING,
                 "%s; the target takes another port, so its initiators need its target info again",
                 weft_last_error());

    uint16_t draw;
    for (int try = 0; try < PORT_TRIES && random_fill(&draw, sizeof draw); try++)
        if (listen_on_port(endpoints,
                           (uint16_t)(FIRST_CONTROL_PORT + draw % (65536 - FIRST_CONTROL_PORT))) ||
            errno != EADDRINUSE)
            break;
    return endpoints->socket >= 0;
}

mxlStatus endpoints_open(struct listening_endpoints *endpoints, const struct settings *settings,
                         const struct weft_ring *ring, struct poller *poller)
{
    const mxlStatus status = open_fabric(endpoints, settings, poller);
    if (status != MXL_STATUS_OK)
        return status;

    endpoints->owner = getpid();
    if (!ring && !identity_make(&endpoints->identity))
        return MXL_ERR_INTERNAL;
    if (!ring)
        return listen_on_network(endpoints, settings) ? MXL_STATUS_OK : MXL_ERR_NO_FABRIC;
    if (!identity_open(&endpoints->identity, ring, settings))
        return errno == EACCES || errno == EROFS ? MXL_ERR_PERMISSION_DENIED : MXL_ERR_INTERNAL;
    if (!(is_on_host(settings) ? listen_on_host(endpoints)
                               : listen_on_network(endpoints, settings)))
        return MXL_ERR_NO_FABRIC;
    return identity_save(&endpoints->identity) ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}

void endpoints_close(struct listening_endpoints *endpoints)
{
    /*
     * A forked child's copies would otherwise keep the next target from the port and the identity.
     */
    if (endpoints->owner == getpid()) {
        if (endpoints->socket >= 0 && !net_is_ip(&endpoints->control))
            unlink(endpoints->control.local.sun_path);
        shutdown(endpoints->socket, SHUT_RDWR);
        flock(endpoints->identity.fd, LOCK_UN);
    }
    if (endpoints->socket >= 0)
        close(endpoints->socket);
    identity_close(&endpoints->identity);
    ofi_passive_close(&endpoints->passive);
    ofi_providers_close(&endpoints->providers);
    *endpoints = ENDPOINTS_CLOSED;
}

struct listener_config endpoints_listener_config(struct listening_endpoints *endpoints,
                                                 const struct settings *settings,
                                                 struct poller *poller)
{
    struct listener_config config = {
        .socket = endpoints->socket,
        .provider_names = endpoints->names,
        .port = endpoints->port,
        .writes = settings->writes,
        .direct = settings->direct,
        .resources = {.node = settings->node,
                      .poller = poller,
                      .providers = &endpoints->providers,
                      .passive = &endpoints->passive,
                      .queue_depth = settings->queue_depth,
                      .encrypt = settings->encrypt,
                      .dscp = (uint8_t)settings->dscp},
    };
    struct net_address node;

    if (net_is_local(config.resources.node, &node) && net_is_wildcard(&node))
        config.resources.node = "";
    memcpy(config.secret, endpoints->identity.secret, sizeof config.secret);
    return config;
}

void endpoints_describe(const struct listening_endpoints *endpoints,
                        const struct settings *settings, struct mxlFabricsTargetInfo_t *info)
{
    struct net_address host = endpoints->control;

    info->id = endpoints->identity.id;
    info->has_weft = true;
    info->port = net_port(&endpoints->control);
    memcpy(info->secret, endpoints->identity.secret, sizeof info->secret);
    text_copy(info->provider, sizeof info->provider, settings_main_provider(settings));
    if (!net_is_ip(&host)) {
        text_copy(info->host, sizeof info->host, host.local.sun_path);
        return;
    }

    const struct ofi_provider *provider = endpoints->provider;
    if (net_is_wildcard(&host) && provider && provider->quirks->listens_on_one_device)
        net_from_bytes(provider->info->src_addr, provider->info->src_addrlen, &host);
    if (net_is_wildcard(&host))
        net_default_host(host.any.sa_family, &host);
    net_host_text(&host, info->host);
    /* A name may resolve only at the initiators. The SDK's initiators then get the real address. */
    if (*settings->advertise && net_resolve(settings->advertise, 0, true, &host))
        net_host_text(&host, info->host);
    if (*settings->advertise &&
        !net_resolve(settings->advertise, 0, false, &(struct net_address){0}))
        text_copy(info->host, sizeof info->host, settings->advertise);

    if (endpoints->passive.pep) {
        info->address = endpoints->passive.address;
        ofi_address_set_host(&info->address, &host);
    }
}
