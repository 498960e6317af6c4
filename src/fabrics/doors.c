/* Opens a target's provider, port and control socket. */
#include "fabrics/doors.h"

#include <errno.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"

/* Above the ports that Linux gives to outgoing connections, which could take ours while it is down.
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
    const struct ofi_library *library = ofi_library();
    size_t count = 0;

    for (size_t i = 0; library && i < COUNT_OF(faster_than_tcp); i++) {
        struct fi_info *found = ofi_provider_query(library, faster_than_tcp[i]);
        if (found) {
            available[count++] = faster_than_tcp[i];
            library->freeinfo(found);
        }
    }
    available[count] = "tcp";
}

static void list_providers(struct doors *doors, const struct settings *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    doors->names[0] = settings->provider;
    if (*settings->provider)
        return;
    pthread_once(&once, find_available);
    memcpy(doors->names, available, sizeof available);
}

static const char *main_provider(const struct settings *settings)
{
    return *settings->provider ? settings->provider : "tcp";
}

static bool is_on_host(const struct settings *settings)
{
    return strcmp(settings->provider, "shm") == 0;
}

static bool open_provider(struct doors *doors, const struct settings *settings)
{
    struct ofi_provider *provider =
        ofi_providers_get(&doors->providers, main_provider(settings), settings->node);

    if (provider && !*settings->node && provider->connected && provider->uses_ip)
        provider = ofi_providers_get(&doors->providers, main_provider(settings), "0.0.0.0");
    doors->provider = provider;
    return provider != NULL;
}

static mxlStatus open_fabric(struct doors *doors, const struct settings *settings,
                             struct poller *poller)
{
    uint64_t port = 0;

    if ((settings->sdk_protocol || !settings_need_no_fabric(settings)) &&
        !open_provider(doors, settings))
        return MXL_ERR_NO_FABRIC;

    const bool has_ports = doors->provider ? doors->provider->uses_ip : !is_on_host(settings);
    if (has_ports && *settings->service && !text_to_u64(settings->service, 0, UINT16_MAX, &port))
        return FAIL(MXL_ERR_INVALID_ARG, "the service '%s' is no port from 0 to 65535",
                    settings->service);
    doors->port = (uint16_t)port;
    if (doors->provider && doors->provider->connected &&
        !ofi_gate_open(&doors->gate, doors->provider, doors->port, poller))
        return FAIL_IN(MXL_ERR_NO_FABRIC, "cannot listen on %s port %u", doors->provider->node,
                       doors->port);
    list_providers(doors, settings);
    return MXL_STATUS_OK;
}

static bool listen_on_host(struct doors *doors)
{
    char path[IDENTITY_SOCKET_SIZE];

    unlink(identity_socket(&doors->identity, path)); /* a killed target's: we hold its identity */
    doors->socket = net_unix(path, &doors->control) ? net_listen(&doors->control) : -1;
    return doors->socket >= 0;
}

static bool listen_on_port(struct doors *doors, uint16_t port)
{
    net_set_port(&doors->control, port);
    doors->socket = net_listen(&doors->control);
    if (doors->socket >= 0)
        doors->identity.port = port;
    return doors->socket >= 0;
}

/* The node may be an address, the name of an interface, or a device that has no IP address. */
static void choose_host(struct doors *doors, const char *node)
{
    char of_device[NET_TEXT_MAX];

    if (*node && !doors->provider) /* only an address does without one */
        net_resolve(node, 0, false, &doors->control);
    else if (!net_is_local(node, &doors->control) &&
             !(*node &&
               net_is_local(ofi_provider_node(doors->provider->info, of_device), &doors->control)))
        net_resolve("0.0.0.0", 0, false, &doors->control);
}

static bool listen_on_network(struct doors *doors, const struct settings *settings)
{
    const uint16_t earlier = doors->identity.port;

    choose_host(doors, settings->node);
    if (settings->control_port)
        return listen_on_port(doors, (uint16_t)settings->control_port);
    if (earlier && listen_on_port(doors, earlier))
        return true;
    if (earlier && errno != EADDRINUSE)
        return false;
    if (earlier)
        weft_log(WEFT_LOG_WARNING,
                 "%s; the target takes another port, so its initiators need its target info again",
                 weft_last_error());

    uint16_t draw;
    for (int try = 0; try < PORT_TRIES && random_fill(&draw, sizeof draw); try++)
        if (listen_on_port(doors,
                           (uint16_t)(FIRST_CONTROL_PORT + draw % (65536 - FIRST_CONTROL_PORT))) ||
            errno != EADDRINUSE)
            break;
    return doors->socket >= 0;
}

mxlStatus doors_open(struct doors *doors, const struct settings *settings,
                     const struct weft_ring *ring, struct poller *poller)
{
    const mxlStatus status = open_fabric(doors, settings, poller);
    if (status != MXL_STATUS_OK)
        return status;

    doors->owner = getpid();
    if (!identity_open(&doors->identity, ring, settings))
        return errno == EACCES || errno == EROFS ? MXL_ERR_PERMISSION_DENIED : MXL_ERR_INTERNAL;
    if (!(is_on_host(settings) ? listen_on_host(doors) : listen_on_network(doors, settings)))
        return MXL_ERR_NO_FABRIC;
    return identity_save(&doors->identity) ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}

void doors_close(struct doors *doors)
{
    /* Such a child's copies would keep the port and the identity from the next target. */
    if (doors->owner == getpid()) {
        if (doors->socket >= 0 && !net_is_ip(&doors->control))
            unlink(doors->control.local.sun_path);
        shutdown(doors->socket, SHUT_RDWR);
        flock(doors->identity.fd, LOCK_UN);
    }
    if (doors->socket >= 0)
        close(doors->socket);
    identity_close(&doors->identity);
    ofi_gate_close(&doors->gate);
    ofi_providers_close(&doors->providers);
    *doors = DOORS_CLOSED;
}

void doors_describe(const struct doors *doors, const struct settings *settings,
                    struct mxlFabricsTargetInfo_t *info)
{
    struct net_address host = doors->control;

    info->id = doors->identity.id;
    info->has_weft = true;
    info->port = net_port(&doors->control);
    memcpy(info->secret, doors->identity.secret, sizeof info->secret);
    text_copy(info->provider, sizeof info->provider, main_provider(settings));
    if (!net_is_ip(&host)) {
        text_copy(info->host, sizeof info->host, host.local.sun_path);
        return;
    }

    if (net_is_wildcard(&host))
        net_default_host(host.any.sa_family, &host);
    net_host_text(&host, info->host);
    /* A name may mean something only to the initiators, and the SDK's then keep the real address.
     */
    if (*settings->advertise && net_resolve(settings->advertise, 0, true, &host))
        net_host_text(&host, info->host);
    if (*settings->advertise &&
        !net_resolve(settings->advertise, 0, false, &(struct net_address){0}))
        text_copy(info->host, sizeof info->host, settings->advertise);

    if (doors->gate.pep) {
        info->address = doors->gate.address;
        ofi_address_set_host(&info->address, &host);
    }
}
