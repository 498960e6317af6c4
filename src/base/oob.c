#include "base/oob.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/error.h"

static struct addrinfo *resolve(const char *address, int flags)
{
    struct addrinfo *found;
    char host[ADDRESS_SIZE];
    uint16_t port;

    if (!address_read(address, ADDRESS_PORT_REQUIRED, host, &port))
        return FAIL(NULL, "%s is not HOST:PORT", address);
    const int status = address_resolve(host, port, flags, &found);
    return status == 0 ? found : FAIL(NULL, "cannot resolve %s: %s", address, gai_strerror(status));
}

static int listen_at(const struct addrinfo *where, uint16_t *port)
{
    struct sockaddr_in6 bound = {0}; /* IPv4 has its port in the same place */
    const int fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, where->ai_addr, where->ai_addrlen) == 0 && listen(fd, 1) == 0 &&
        getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0) {
        *port = ntohs(bound.sin6_port);
        return fd;
    }
    weft_error_set("%m");
    close(fd);
    return -1;
}

int oob_listen(const char *address, uint16_t *port)
{
    struct addrinfo *all = resolve(address, AI_PASSIVE);
    int fd = -1;
    if (!all)
        return -1;

    /* IPv6's wildcard takes callers of both families. */
    for (const struct addrinfo *where = all; where && fd < 0; where = where->ai_next)
        if (where->ai_family == AF_INET6 &&
            IN6_IS_ADDR_UNSPECIFIED(&((struct sockaddr_in6 *)where->ai_addr)->sin6_addr))
            fd = listen_at(where, port);
    for (const struct addrinfo *where = all; where && fd < 0; where = where->ai_next)
        fd = listen_at(where, port);
    freeaddrinfo(all);
    return fd >= 0 ? fd : FAIL_IN(-1, "cannot listen on %s", address);
}

int oob_accept(int listener, uint64_t wait_ns)
{
    const struct timespec wait = clock_timespec(wait_ns);
    const bool called = ppoll(&(struct pollfd){listener, POLLIN, 0}, 1, &wait, NULL) > 0;
    const int fd = called ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;

    close(listener);
    return fd >= 0 ? fd : FAIL(-1, "no peer has connected");
}

static int connect_once(const struct addrinfo *where)
{
    const struct timeval limit = {.tv_sec = 10};
    const int fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
        connect(fd, where->ai_addr, where->ai_addrlen) == 0)
        return fd;
    weft_error_set("%s", strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
    close(fd);
    return -1;
}

int oob_connect(const char *address, uint64_t wait_ns)
{
    const uint64_t deadline = clock_deadline(wait_ns);
    struct addrinfo *all = resolve(address, 0);
    int fd = -1;
    if (!all)
        return -1;

    /* The other end may be starting at this moment. */
    do
        for (const struct addrinfo *where = all; where && fd < 0; where = where->ai_next)
            fd = connect_once(where);
    while (fd < 0 && clock_now_ns() < deadline && usleep(200000) == 0);
    freeaddrinfo(all);
    return fd >= 0 ? fd : FAIL_IN(-1, "cannot connect to %s", address);
}
