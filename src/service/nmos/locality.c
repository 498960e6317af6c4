#include "service/nmos/locality.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/error.h"
#include "base/text.h"

struct network {
    int family;
    uint8_t bytes[16];
    uint64_t prefix; /* in bits */
};

static bool read_address(struct network *address, const char *text)
{
    const bool is_v6 = strchr(text, ':');

    *address = (struct network){.family = is_v6 ? AF_INET6 : AF_INET, .prefix = is_v6 ? 128 : 32};
    return inet_pton(address->family, text, address->bytes) == 1;
}

/* ADDRESS or ADDRESS/BITS. */
static bool read_network(struct network *network, const char *text)
{
    const size_t length = strcspn(text, "/");
    char address[ADDRESS_SIZE];

    snprintf(address, sizeof address, "%.*s", (int)length, text);
    return read_address(network, address) &&
           (!text[length] || text_to_u64(text + length + 1, 1, network->prefix, &network->prefix));
}

static bool is_within(const char *host, const char *network_text)
{
    struct network address, network;

    if (!read_address(&address, host) || !read_network(&network, network_text) ||
        address.family != network.family)
        return false;
    for (uint64_t bit = 0; bit < network.prefix; bit++)
        if ((address.bytes[bit / 8] ^ network.bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

static bool matches(const char *host, const char *item)
{
    return is_within(host, item) || strcasecmp(host, item) == 0;
}

static bool matches_any(const char *host, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        if (matches(host, json_string_value(json_array_get(items, i))))
            return true;
    return false;
}

static bool is_loopback(const char *host)
{
    return matches(host, "127.0.0.0/8") || matches(host, "::1") || matches(host, "localhost");
}

bool locality_check(const char *item)
{
    struct network network;

    return read_network(&network, item) ||
           (*item && text_is_printable(item) && !strpbrk(item, ":/*?, ")) ||
           FAIL(false, "the NMOS node '%s' is not a host name, an address or ADDRESS/BITS", item);
}

void locality_open(struct locality *locality, json_t *listed, const char *registry_host)
{
    *locality = (struct locality){.listed = listed, .has_loopback = is_loopback(registry_host)};
    locality_refresh(locality);
}

void locality_close(struct locality *locality)
{
    if (locality->interfaces)
        freeifaddrs(locality->interfaces);
    locality->interfaces = NULL;
}

void locality_refresh(struct locality *locality)
{
    struct ifaddrs *interfaces;

    gethostname(locality->name, sizeof locality->name - 1);
    if (getifaddrs(&interfaces) != 0)
        return;
    locality_close(locality);
    locality->interfaces = interfaces;
}

static bool is_own_name(const struct locality *locality, const char *host)
{
    char mdns_name[sizeof locality->name + 8];

    snprintf(mdns_name, sizeof mdns_name, "%s.local", locality->name);
    return !is_loopback(host) && (matches(host, locality->name) || matches(host, mdns_name));
}

static bool is_own(const struct locality *locality, const char *host)
{
    char address[ADDRESS_SIZE];

    if (is_loopback(host))
        return locality->has_loopback;
    for (const struct ifaddrs *each = locality->interfaces; each; each = each->ifa_next) {
        if (!each->ifa_addr)
            continue;
        address_print(each->ifa_addr, false, address, sizeof address);
        address[strcspn(address, "%")] = '\0';
        if (is_within(host, address))
            return true;
    }
    return is_own_name(locality, host);
}

bool locality_has_host(const struct locality *locality, const char *host)
{
    return is_own(locality, host) || matches_any(host, locality->listed);
}

/* One address is not enough, since many hosts have the same one on a bridge for containers. */
bool locality_has_node(const struct locality *locality, const json_t *hosts)
{
    bool has_own = false, has_foreign = false;
    struct network address;

    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *host = json_string_value(json_array_get(hosts, i));
        if (matches_any(host, locality->listed) || is_own_name(locality, host))
            return true;
        if (is_own(locality, host))
            has_own = true;
        else if (read_address(&address, host) && !is_loopback(host))
            has_foreign = true;
    }
    return has_own && !has_foreign;
}

bool locality_may_call(const struct locality *locality, const json_t *hosts, const char *host)
{
    bool is_the_nodes = false;

    for (size_t i = 0; i < json_array_size(hosts); i++)
        is_the_nodes |= strcasecmp(host, json_string_value(json_array_get(hosts, i))) == 0;
    return is_own(locality, host) || (is_the_nodes && matches_any(host, locality->listed));
}
