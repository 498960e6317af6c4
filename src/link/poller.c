/* Sleeps on many descriptors through one epoll instance. */
#include "link/poller.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"

bool poller_open(struct poller *poller)
{
    *poller = (struct poller){.fd = epoll_create1(EPOLL_CLOEXEC)};
    return poller->fd >= 0 || FAIL(false, "cannot make a descriptor to wait on: %m");
}

bool poller_watch(struct poller *poller, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events};

    if (epoll_ctl(poller->fd, EPOLL_CTL_ADD, fd, &event) == 0 ||
        (errno == EEXIST && epoll_ctl(poller->fd, EPOLL_CTL_MOD, fd, &event) == 0))
        return true;
    return FAIL(false, "cannot wait on a descriptor: %m");
}

void poller_forget(struct poller *poller, int fd)
{
    /* Closing it is not enough: a child of fork may hold a copy. */
    if (fd >= 0)
        epoll_ctl(poller->fd, EPOLL_CTL_DEL, fd, NULL);
}

void poller_close(struct poller *poller)
{
    if (poller->fd >= 0)
        close(poller->fd);
    poller->fd = -1;
}

bool poller_sweep_due(struct poller *poller, uint64_t now)
{
    if (!poller->slept && now - poller->swept_at < NS_PER_MS)
        return false;
    poller->slept = false;
    poller->swept_at = now;
    return true;
}

void poller_sleep(struct poller *poller, uint64_t deadline)
{
    struct pollfd waiting = {.fd = poller->fd, .events = POLLIN};
    const uint64_t now = clock_now_ns();

    poller->slept = true;
    if (deadline <= now)
        return;
    const struct timespec timeout = clock_timespec(deadline - now);
    ppoll(&waiting, 1, &timeout, NULL);
}

int poller_lend(struct poller *poller, uint64_t deadline)
{
    const uint64_t now = clock_now_ns();

    poller->slept = true;
    if (deadline == CLOCK_NEVER)
        return -1;
    return deadline <= now ? 0 : (int)MIN((deadline - now - 1) / NS_PER_MS + 1, INT_MAX);
}
