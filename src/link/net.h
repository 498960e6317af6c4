/* Addresses and non-blocking kernel sockets, TCP or Unix. Failures set errno and the last error. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

enum {
    NET_TEXT_MAX = 128
};

struct net_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size; /* 0: no address */
};

/* `host` is an IP address, bare or in brackets, or with `names` also a host name. */
bool net_resolve(const char *host, uint16_t port, bool names, struct net_address *address);
bool net_unix(const char *path, struct net_address *address);
/* Checks and copies a struct sockaddr_in or sockaddr_in6 that came from a peer or a library. */
bool net_from_bytes(const void *bytes, size_t size, struct net_address *address);

bool net_is_ip(const struct net_address *address);
bool net_is_wildcard(const struct net_address *address);
uint16_t net_port(const struct net_address *address);
void net_set_port(struct net_address *address, uint16_t port);

/*
 * The first gives "192.0.2.1", or "" for an address that is not IP. The second gives
 * "192.0.2.1:5000", "[::1]:5000" or a socket's path. Both return `text`.
 */
char *net_host_text(const struct net_address *address, char text[NET_TEXT_MAX]);
char *net_text(const struct net_address *address, char text[NET_TEXT_MAX]);

/* The first address of that family which other hosts may be able to reach, else loopback. */
void net_default_host(int family, struct net_address *address);

/* The local address that the kernel would reach `to` from. Sends nothing. */
bool net_route(const struct net_address *to, struct net_address *from);

/* Whether `node` is an IP address of this host, and if so, that address. */
bool net_is_local(const char *node, struct net_address *address);

/* These return a descriptor, or -1. `from` may have no address. */
int net_listen(const struct net_address *address);
int net_accept(int listener);
int net_dial(const struct net_address *to, const struct net_address *from);

/* For a socket that is being dialled: returns 0 once connected, EINPROGRESS, or another errno. */
int net_dial_result(int fd);

void net_local_address(int fd, struct net_address *address);
void net_peer_address(int fd, struct net_address *address);
