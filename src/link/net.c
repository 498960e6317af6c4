#include "link/net.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/error.h"
#include "base/text.h"

bool net_resolve(const char *host, uint16_t port, bool names, struct net_address *address)
{
    struct addrinfo *found;
    /* To address_resolve an empty host means loopback. */
    const int error =
        *host ? address_resolve(host, port, names ? 0 : AI_NUMERICHOST, &found) : EAI_NONAME;

    if (error != 0)
        return FAIL(false, "'%s' is no %s: %s", host, names ? "known host" : "IP address",
                    gai_strerror(error));

    const bool taken = net_from_bytes(found->ai_addr, found->ai_addrlen, address);
    freeaddrinfo(found);
    return taken;
}

bool net_unix(const char *path, struct net_address *address)
{
    *address = (struct net_address){.local.sun_family = AF_UNIX, .size = sizeof address->local};
    return text_copy(address->local.sun_path, sizeof address->local.sun_path, path) ||
           FAIL(false, "the socket path %s is too long", path);
}

bool net_from_bytes(const void *bytes, size_t size, struct net_address *address)
{
    *address = (struct net_address){0};
    memcpy(&address->v6, bytes, MIN(size, sizeof address->v6));

    const size_t needed =
        address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    if (!net_is_ip(address) || size < needed)
        return FAIL(false, "%zu bytes of family %u are no IP address", size,
                    address->any.sa_family);
    address->size = (socklen_t)needed;
    return true;
}

bool net_is_ip(const struct net_address *address)
{
    return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

bool net_is_wildcard(const struct net_address *address)
{
    if (address->any.sa_family == AF_INET)
        return address->v4.sin_addr.s_addr == INADDR_ANY;
    return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

/* The port lies at the same place in both families. */
uint16_t net_port(const struct net_address *address)
{
    return net_is_ip(address) ? ntohs(address->v4.sin_port) : 0;
}

void net_set_port(struct net_address *address, uint16_t port)
{
    if (net_is_ip(address))
        address->v4.sin_port = htons(port);
}

char *net_host_text(const struct net_address *address, char text[NET_TEXT_MAX])
{
    return address_print(&address->any, false, text, NET_TEXT_MAX);
}

char *net_text(const struct net_address *address, char text[NET_TEXT_MAX])
{
    if (net_is_ip(address))
        address_print(&address->any, true, text, NET_TEXT_MAX);
    else if (address->local.sun_path[0])
        snprintf(text, NET_TEXT_MAX, "%.*s", (int)sizeof address->local.sun_path,
                 address->local.sun_path);
    else
        text_copy(text, NET_TEXT_MAX, "this host");
    return text;
}

void net_default_host(int family, struct net_address *address)
{
    struct ifaddrs *all;

    net_resolve(family == AF_INET6 ? "::1" : "127.0.0.1", 0, false, address);
    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        struct net_address found;
        if (!each->ifa_addr || each->ifa_addr->sa_family != family ||
            (each->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING ||
            !net_from_bytes(each->ifa_addr, address->size, &found) ||
            (family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&found.v6.sin6_addr)))
            continue;
        *address = found;
        break;
    }
    freeifaddrs(all);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Accepted sockets inherit the options. */
static int open_socket(const struct net_address *address)
{
    const int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && net_is_ip(address)) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    return fd;
}

static int give_up(int fd, const char *what, const struct net_address *address)
{
    const int error = errno;
    char text[NET_TEXT_MAX];

    if (fd >= 0)
        close(fd);
    net_text(address, text);
    errno = error;
    return FAIL(-1, "cannot %s %s: %m", what, text);
}

bool net_route(const struct net_address *to, struct net_address *from)
{
    const int fd = socket(to->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, &to->any, to->size) != 0)
        return give_up(fd, "reach", to) >= 0;
    net_local_address(fd, from);
    close(fd);
    return true;
}

bool net_is_local(const char *node, struct net_address *address)
{
    struct net_address found;
    if (!*node || !net_resolve(node, 0, false, &found))
        return false;

    const int fd = socket(found.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    /* Running out of descriptors says nothing about the node. The caller's own bind will tell. */
    const bool local = fd >= 0 ? bind(fd, &found.any, found.size) == 0 : errno != EAFNOSUPPORT;
    if (fd >= 0)
        close(fd);
    if (local)
        *address = found;
    return local;
}

int net_listen(const struct net_address *address)
{
    const int fd = open_socket(address);

    if (fd < 0 || bind(fd, &address->any, address->size) != 0 || listen(fd, SOMAXCONN) != 0)
        return give_up(fd, "listen on", address);
    /*
     * A connection is then accepted with its first frame, so others cannot displace it before that.
     */
    if (net_is_ip(address))
        set_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
    return fd;
}

int net_accept(int listener)
{
    const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    return fd >= 0 || errno == EAGAIN ? fd : FAIL(-1, "cannot accept a connection: %m");
}

int net_dial(const struct net_address *to, const struct net_address *from)
{
    const int fd = open_socket(to);

    if (fd >= 0 && from->any.sa_family == to->any.sa_family && net_is_ip(to)) {
        set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
        if (bind(fd, &from->any, from->size) != 0)
            return give_up(fd, "dial from", from);
    }
    if (fd < 0 || (connect(fd, &to->any, to->size) != 0 && errno != EINPROGRESS))
        return give_up(fd, "reach", to);
    return fd;
}

int net_dial_result(int fd)
{
    struct pollfd dialling = {.fd = fd, .events = POLLOUT};
    int error;
    socklen_t size = sizeof error;

    if (poll(&dialling, 1, 0) <= 0)
        return EINPROGRESS;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

void net_local_address(int fd, struct net_address *address)
{
    *address = (struct net_address){.size = sizeof address->local};
    getsockname(fd, &address->any, &address->size);
}

void net_peer_address(int fd, struct net_address *address)
{
    *address = (struct net_address){.size = sizeof address->local};
    getpeername(fd, &address->any, &address->size);
}
