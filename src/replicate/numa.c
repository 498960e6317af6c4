#include "replicate/numa.h"

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "base/scheduling.h"

enum {
    DISCARD_PORT = 9,
    CPU_LIST_MAX = 8192,
};

/* A VLAN or a bond is on the nodes of the devices below it, and virtio on that of its parent. */
static void add_device(cpu_set_t *cpus, const char *name)
{
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(pattern, sizeof pattern,
             "/sys/class/{net,infiniband,cxi}/%.*s/{,lower_*/,lower_*/lower_*/}device/"
             "{,../}local_cpulist",
             (int)strcspn(name, ":"), name);
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *list = file_read(found.gl_pathv[i], CPU_LIST_MAX, NULL);
        if (list)
            cpus_add_list(cpus, list);
        free(list);
    }
    globfree(&found);
}

static bool is_same_host(const struct sockaddr *a, const struct sockaddr *b)
{
    if (!a || a->sa_family != b->sa_family)
        return false;
    if (a->sa_family == AF_INET)
        return ((const struct sockaddr_in *)a)->sin_addr.s_addr ==
               ((const struct sockaddr_in *)b)->sin_addr.s_addr;
    return memcmp(&((const struct sockaddr_in6 *)a)->sin6_addr,
                  &((const struct sockaddr_in6 *)b)->sin6_addr, sizeof(struct in6_addr)) == 0;
}

static void add_interface_with(cpu_set_t *cpus, const struct sockaddr *local)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (is_same_host(each->ifa_addr, local))
            add_device(cpus, each->ifa_name);
    freeifaddrs(all);
}

/* To connect a datagram socket sends nothing, and gives it the address that the route chooses. */
static void add_interface_towards(cpu_set_t *cpus, const struct addrinfo *peer)
{
    const int fd = socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_storage local = {0};

    if (fd < 0)
        return;
    if (connect(fd, peer->ai_addr, peer->ai_addrlen) == 0 &&
        getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}) == 0)
        add_interface_with(cpus, (struct sockaddr *)&local);
    close(fd);
}

cpu_set_t numa_cpus_of_nic(const char *node, const char *peer)
{
    cpu_set_t cpus = {0};
    struct addrinfo *address;

    if (address_resolve(node ? node : peer, DISCARD_PORT, AI_NUMERICHOST, &address) != 0) {
        if (node)
            add_device(&cpus, node);
        return cpus;
    }
    if (node)
        add_interface_with(&cpus, address->ai_addr);
    else
        add_interface_towards(&cpus, address);
    freeaddrinfo(address);
    return cpus;
}
