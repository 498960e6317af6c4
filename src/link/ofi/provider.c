#include "link/ofi/provider.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "link/ofi/memory.h"

enum {
    EFA_ADDRESS_SIZE = 32, /* a 16-byte GID comes first */
    IB_ADDRESS_SIZE = 48,
};

/* FI_SOCKADDR_IP, which the headers of 1.17 lack. */
#define FORMAT_SOCKADDR_IP 17u

static bool is_ip_format(uint32_t format)
{
    return format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6 ||
           format == FORMAT_SOCKADDR_IP;
}

bool ofi_check(const struct ofi_provider *provider, const char *call, ssize_t result)
{
    if (result >= 0)
        return true;

    const char *cause = provider->library->strerror((int)-result);
    if (result == -provider->quirks->full)
        return FAIL(false, "%s: %s: %s; %s", provider->name, call, cause, provider->quirks->limit);
    return FAIL(false, "%s: %s: %s", provider->name, call, cause);
}

/* Every mode and mr_mode bit here is honoured by endpoint.c and memory.c. */
static struct fi_info *ask(const struct ofi_library *library, const char *name,
                           const struct net_address *local, enum fi_ep_type type, uint64_t caps)
{
    const struct ofi_quirks *quirks = ofi_quirks_of(name);
    struct fi_info *hints = library->dupinfo(NULL), *found = NULL;
    char node[NET_TEXT_MAX];
    if (!hints)
        return NULL;

    hints->caps = caps | quirks->caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
    hints->ep_attr->type = type;
    hints->fabric_attr->prov_name = strdup(name);
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                                  FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->domain_attr->mr_mode &= ~quirks->refused_mr_mode;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    if (local)
        hints->addr_format = local->any.sa_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;

    const bool listed =
        hints->fabric_attr->prov_name &&
        library->getinfo(library->api, local ? net_host_text(local, node) : NULL,
                         local ? "0" : NULL, local ? FI_SOURCE : 0, hints, &found) == 0;
    library->freeinfo(hints);
    return listed ? found : NULL;
}

/*
 * Connected endpoints come first, as in the MXL SDK; and those with remote write. Connectionless
 * ones are asked for tags, because ofi_mrail delivers no untagged message, and because that passes
 * over efa-direct, which has small messages and cannot talk to the SDK's endpoints.
 */
struct fi_info *ofi_provider_query(const struct ofi_library *library, const char *name,
                                   const struct net_address *local)
{
    static const struct {
        enum fi_ep_type type;
        uint64_t caps;
    } preferences[] = {
        {FI_EP_MSG, FI_MSG | FI_RMA}, {FI_EP_RDM, FI_MSG | FI_RMA | FI_TAGGED},
        {FI_EP_RDM, FI_MSG | FI_RMA}, {FI_EP_MSG, FI_MSG},
        {FI_EP_RDM, FI_MSG},
    };
    struct fi_info *found = NULL;

    /* A utility provider is connectionless, though ofi_mrail passes on what its rails claim. */
    for (size_t i = 0; i < COUNT_OF(preferences) && !found; i++)
        if (preferences[i].type == FI_EP_RDM || !strstr(name, "ofi_"))
            found = ask(library, name, local, preferences[i].type, preferences[i].caps);
    return found;
}

char *ofi_provider_node(const struct fi_info *info, char node[NET_TEXT_MAX])
{
    struct net_address address;

    if (info->src_addr && is_ip_format(info->addr_format) &&
        net_from_bytes(info->src_addr, info->src_addrlen, &address))
        return net_host_text(&address, node);
    if (info->src_addr && info->addr_format == FI_ADDR_EFA && info->src_addrlen >= 16)
        inet_ntop(AF_INET6, info->src_addr, node, NET_TEXT_MAX);
    else if (info->ep_attr->protocol != FI_PROTO_SHM || gethostname(node, NET_TEXT_MAX) != 0)
        text_copy(node, NET_TEXT_MAX, info->domain_attr->name ? info->domain_attr->name : "");
    return node;
}

static const struct fi_info *find_device(const struct fi_info *all, const char *node)
{
    char name[NET_TEXT_MAX];

    for (; all; all = all->next)
        if (strcasecmp(ofi_provider_node(all, name), node) == 0 ||
            (all->domain_attr->name && strcmp(all->domain_attr->name, node) == 0))
            return all;
    return NULL;
}

/* A host's other addresses are more often ones that a peer cannot reach. */
static const struct fi_info *prefer_ipv4(const struct fi_info *all)
{
    struct net_address address;

    for (const struct fi_info *info = all; info; info = info->next)
        if (info->addr_format == FI_SOCKADDR_IN &&
            net_from_bytes(info->src_addr, info->src_addrlen, &address) &&
            address.v4.sin_addr.s_addr != htonl(INADDR_LOOPBACK))
            return info;
    return all;
}

/* Copies the first entry; or if links can take turns, one of each NIC whose link is not down. */
static struct fi_info *copy_nics(const struct ofi_library *library, const char *name,
                                 const struct fi_info *all)
{
    struct fi_info *nics = NULL, **end = &nics;

    for (const struct fi_info *info = all; info && ofi_quirks_of(name)->domain_per_link;
         info = info->next) {
        const struct fi_link_attr *link = info->nic ? info->nic->link_attr : NULL;
        if ((link && link->state == FI_LINK_DOWN) || info->addr_format != all->addr_format ||
            strcmp(info->fabric_attr->name, all->fabric_attr->name) != 0 ||
            find_device(nics, info->domain_attr->name))
            continue;
        *end = library->dupinfo(info);
        if (*end)
            end = &(*end)->next;
    }
    return nics ? nics : library->dupinfo(all);
}

static struct fi_info *copy_at(const struct ofi_library *library, const char *name,
                               const struct net_address *local)
{
    struct fi_info *found = ofi_provider_query(library, name, local);
    struct fi_info *copy = found ? copy_nics(library, name, found) : NULL;

    if (found)
        library->freeinfo(found);
    return copy;
}

static struct fi_info *choose_among(const struct ofi_library *library, const char *name,
                                    const char *node, const struct fi_info *all)
{
    const struct ofi_quirks *quirks = ofi_quirks_of(name);
    const struct fi_info *named = find_device(all, node);
    struct net_address local;
    const bool is_ip = *node && net_resolve(node, 0, false, &local);

    if (quirks->listens_on_one_device && (!*node || (is_ip && net_is_wildcard(&local))))
        return library->dupinfo(prefer_ipv4(all));
    if (is_ip && is_ip_format(all->addr_format))
        return copy_at(library, name, &local);
    if (named)
        return library->dupinfo(named);
    /* An IP address says nothing of such a provider's devices, and shm takes any name. */
    return is_ip || !*node || all->ep_attr->protocol == FI_PROTO_SHM ? copy_nics(library, name, all)
                                                                     : NULL;
}

static struct fi_info *choose_info(const struct ofi_library *library, const char *name,
                                   const char *node)
{
    char example[NET_TEXT_MAX];
    struct fi_info *all = ofi_provider_query(library, name, NULL);
    if (!all)
        return FAIL(NULL, "libfabric %u.%u (%s) has no provider '%s' with reliable endpoints here",
                    FI_MAJOR(library->version), FI_MINOR(library->version), library->path, name);

    struct fi_info *chosen = choose_among(library, name, node, all);
    if (!chosen)
        weft_error_set("provider '%s' has no interface '%s'; one that it has is '%s'", name, node,
                       ofi_provider_node(prefer_ipv4(all), example));
    library->freeinfo(all);
    return chosen;
}

/*
 * As ofi_rxm closes a connection, it posts a receive to it for each message that was unread, after
 * freeing it. Shared receives belong to no connection, and only these variables ask for them.
 */
static void ask_for_shared_receives(void)
{
    setenv("FI_OFI_RXM_USE_SRX", "1", 0);
    setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 0); /* or it locks 4,096 buffers of 16 KiB */
}

static struct ofi_provider *open_provider(const char *name, const char *node)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (ofi_quirks_of(name)->needs_shared_receives)
        pthread_once(&once, ask_for_shared_receives);

    const struct ofi_library *library = ofi_library_for_media();
    struct fi_info *info = library ? choose_info(library, name, node) : NULL;
    if (!info)
        return NULL;

    struct ofi_provider *provider = calloc(1, sizeof *provider);
    if (!provider) {
        library->freeinfo(info);
        return FAIL(NULL, "out of memory");
    }
    provider->references = 1;
    provider->library = library;
    provider->quirks = ofi_quirks_of(name);
    provider->info = info;
    text_copy(provider->name, sizeof provider->name, name);
    text_copy(provider->node, sizeof provider->node, node);
    provider->connected = info->ep_attr->type == FI_EP_MSG;
    provider->uses_ip = is_ip_format(info->addr_format);
    provider->locks_memory = info->domain_attr->mr_mode & FI_MR_LOCAL;
    provider->layered = strstr(info->fabric_attr->prov_name, "ofi_") != NULL;
    provider->is_shm = info->ep_attr->protocol == FI_PROTO_SHM;
    provider->tagged =
        !provider->connected && (info->caps & FI_TAGGED) && !(info->mode & FI_RX_CQ_DATA);
    for (struct fi_info *nic = info; nic; nic = nic->next) {
        nic->ep_attr->mem_tag_format = 0; /* ofi_mrail rejects its own */
        ofi_quirks_shorten_queues(provider->quirks, nic);
    }
    provider->one_stream = provider->connected && (info->tx_attr->msg_order & FI_ORDER_SAW) &&
                           strcmp(info->fabric_attr->prov_name, "tcp") == 0;

    if (ofi_check(provider, "fi_fabric",
                  library->fabric(info->fabric_attr, &provider->fabric, NULL)))
        return provider;
    provider->fabric = NULL;
    ofi_provider_release(provider);
    return NULL;
}

struct ofi_provider *ofi_providers_get(struct ofi_providers *set, const char *name,
                                       const char *node)
{
    struct ofi_provider *provider;

    for (provider = set->first; provider; provider = provider->next)
        if (strcmp(provider->name, name) == 0 && strcmp(provider->node, node) == 0)
            return provider;

    provider = open_provider(name, node);
    if (provider) {
        provider->next = set->first;
        set->first = provider;
    }
    return provider;
}

void ofi_providers_close(struct ofi_providers *set)
{
    while (set->first) {
        struct ofi_provider *provider = set->first;
        set->first = provider->next;
        ofi_domain_release(provider->shared);
        ofi_provider_release(provider);
    }
}

void ofi_provider_release(struct ofi_provider *provider)
{
    if (--provider->references > 0)
        return;
    OFI_CLOSE(provider->fabric);
    provider->library->freeinfo(provider->info);
    free(provider);
}

struct channel_limits ofi_provider_limits(const struct ofi_provider *provider, size_t wanted)
{
    /* Registered buffers are locked in memory. Others cost only the pages that get used. */
    const struct fi_info *info = provider->info;
    const bool locked = provider->locks_memory;
    const size_t largest = locked ? 129 << 10 : 2 << 20, budget = locked ? 1 << 20 : 64 << 20;

    /* On ofi_mrail a message of 16 KiB never arrives, and a larger one can crash it. */
    const size_t sound = strstr(info->fabric_attr->prov_name, "ofi_mrail") ? 16000
                         : provider->quirks->largest_message ? provider->quirks->largest_message
                                                             : SIZE_MAX;

    const size_t size = MIN(MIN(wanted, largest), MIN(sound, info->ep_attr->max_msg_size));
    const size_t queue = MIN(info->tx_attr->size, info->rx_attr->size);
    const size_t window = MIN(MIN(MAX(budget / size, 8), CHANNEL_WINDOW_MAX), MAX(queue, 1));
    return (struct channel_limits){(uint32_t)size, (uint32_t)window};
}

const struct fi_info *ofi_provider_next_nic(const struct ofi_provider *provider, atomic_uint *turns)
{
    const struct fi_info *nic = provider->info;
    unsigned count = 1;

    while ((nic = nic->next))
        count++;
    /* Processes with one link each must not all start on the same NIC. */
    nic = provider->info;
    for (unsigned skip = ((*turns)++ + (unsigned)getpid()) % count; skip > 0 && nic->next; skip--)
        nic = nic->next;
    return nic;
}

struct fi_info *ofi_provider_info_at(const struct ofi_provider *provider, const struct fi_info *nic,
                                     uint16_t port)
{
    struct fi_info *info = provider->library->dupinfo(nic);
    struct net_address address;

    if (!info)
        return FAIL(NULL, "out of memory");
    if (provider->uses_ip && info->src_addr &&
        net_from_bytes(info->src_addr, info->src_addrlen, &address)) {
        net_set_port(&address, port);
        memcpy(info->src_addr, &address.any, address.size);
    }
    return info;
}

bool ofi_get_address(const struct ofi_provider *provider, struct fid *endpoint,
                     struct channel_address *address)
{
    size_t size = sizeof address->bytes;

    *address = (struct channel_address){.format = provider->info->addr_format};
    if (!OFI_TRY(provider, fi_getname, endpoint, address->bytes, &size))
        return false;
    address->size = (uint16_t)MIN(size, sizeof address->bytes);
    return true;
}

bool ofi_address_to_ip(const struct channel_address *address, struct net_address *ip)
{
    return is_ip_format(address->format) && net_from_bytes(address->bytes, address->size, ip);
}

void ofi_address_set_host(struct channel_address *address, const struct net_address *host)
{
    struct net_address old, moved = *host;

    if (!net_is_ip(host) || !ofi_address_to_ip(address, &old))
        return;
    net_set_port(&moved, net_port(&old));
    address->format = moved.any.sa_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
    address->size = (uint16_t)moved.size;
    memcpy(address->bytes, &moved.any, moved.size);
}

bool ofi_check_address(const struct channel_address *address)
{
    struct net_address parsed;
    bool whole = address->size > 0;

    if (address->format == FI_SOCKADDR_IB)
        whole = address->size >= IB_ADDRESS_SIZE;
    else if (is_ip_format(address->format))
        whole = net_from_bytes(address->bytes, address->size, &parsed);
    else if (address->format == FI_ADDR_EFA)
        whole = address->size >= EFA_ADDRESS_SIZE;
    else if (address->format == FI_ADDR_STR)
        whole = address->bytes[0] && strnlen((const char *)address->bytes, sizeof address->bytes) <
                                         sizeof address->bytes;
    return whole ||
           FAIL(false, "%u bytes are no address of format %u", address->size, address->format);
}
