#include "link/tcp.h"

#include <dirent.h>
#include <limits.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"
#include "link/link.h"

/*
 * How long sent bytes may stay unacknowledged after their first retransmission. The peer's kernel
 * acknowledges even if its process is slow or stopped, so this timeout means that the network is
 * cut. After a cut, a new connection is quicker than TCP's exponential back-off, unless it is far.
 */
#define UNACKNOWLEDGED (100 * NS_PER_MS)

enum {
    FRAME_ROOM = 4 << 20,      /* in a receive buffer, however near the peer is */
    BUFFER_PER_MS = 512 << 10, /* of round trip; this carries 4 Gbit/s */
    BUFFER_MAX = 128 << 20,
};

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static struct tcp_info info_of(int fd)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info;
}

uint64_t tcp_round_trip(int fd)
{
    const uint32_t least = info_of(fd).tcpi_min_rtt;

    return least == UINT32_MAX ? 0 : least * NS_PER_US;
}

uint64_t tcp_smoothed_round_trip(int fd)
{
    return info_of(fd).tcpi_rtt * NS_PER_US;
}

uint64_t tcp_delivery_rate(int fd)
{
    return info_of(fd).tcpi_delivery_rate;
}

uint64_t tcp_unacknowledged(int fd)
{
    int bytes;

    return ioctl(fd, SIOCOUTQ, &bytes) == 0 ? (uint64_t)bytes : UINT64_MAX;
}

void tcp_tune_for_control(int fd, uint64_t round_trip)
{
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT,
               (int)((UNACKNOWLEDGED + LINK_HANDSHAKE_TRIPS * round_trip) / NS_PER_MS));
}

/* The last number in a file of /proc/sys, or 0. */
static long host_limit(const char *path)
{
    char *text = file_read(path, 64, NULL);
    const char *last = text ? strrchr(text, '\t') : NULL;
    const long limit = text ? strtol(last ? last : text, NULL, 10) : 0;

    free(text);
    return limit;
}

/*
 * Setting a buffer's size ends the kernel's own tuning, so it is done only where it gives more than
 * that could. The kernel doubles the size, and caps it unless the process has CAP_NET_ADMIN.
 */
static void enlarge_buffer(int fd, bool sends, int size)
{
    const long tuned =
        host_limit(sends ? "/proc/sys/net/ipv4/tcp_wmem" : "/proc/sys/net/ipv4/tcp_rmem");
    const long cap =
        host_limit(sends ? "/proc/sys/net/core/wmem_max" : "/proc/sys/net/core/rmem_max");

    if (2L * size > tuned &&
        !set_option(fd, SOL_SOCKET, sends ? SO_SNDBUFFORCE : SO_RCVBUFFORCE, size) &&
        2 * cap > tuned)
        set_option(fd, SOL_SOCKET, sends ? SO_SNDBUF : SO_RCVBUF, size);
}

/* BBR spreads a frame out in time. Without privileges only reno may be allowed in its place. */
static void avoid_bbr(int fd)
{
    char algorithm[16] = "";
    socklen_t size = sizeof algorithm - 1;

    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, algorithm, &size);
    if (strncmp(algorithm, "bbr", 3) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", 5) != 0)
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
}

void tcp_tune_for_media(int fd, uint64_t round_trip)
{
    const int size = (int)MIN(round_trip / NS_PER_MS * BUFFER_PER_MS, BUFFER_MAX);

    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    /* This grows the receive buffer, and leaves the kernel's tuning on. */
    set_option(fd, SOL_SOCKET, SO_RCVLOWAT, FRAME_ROOM);
    set_option(fd, SOL_SOCKET, SO_RCVLOWAT, 1);
    if (link_is_far(round_trip)) {
        enlarge_buffer(fd, true, size);
        enlarge_buffer(fd, false, size);
    } else {
        avoid_bbr(fd);
    }
}

/* An IPv6 socket may carry IPv4 too, so it needs both options. */
void tcp_mark(int fd, uint8_t dscp)
{
    if (dscp == 0)
        return;
    set_option(fd, IPPROTO_IP, IP_TOS, dscp << 2);
    set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, dscp << 2);
}

int tcp_find_by_address(const struct net_address *local)
{
    DIR *descriptors = opendir("/proc/self/fd");
    int found = -1;

    if (!descriptors)
        return -1;
    for (const struct dirent *entry; found < 0 && (entry = readdir(descriptors));) {
        struct net_address bound;
        uint64_t fd;
        if (!text_to_u64(entry->d_name, 0, INT_MAX, &fd))
            continue;
        net_local_address((int)fd, &bound);
        if (bound.size == local->size && memcmp(&bound.any, &local->any, local->size) == 0)
            found = (int)fd;
    }
    closedir(descriptors);
    return found;
}
