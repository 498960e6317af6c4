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

static bool watch(struct poller *poller, int fd, uint32_t events, bool is_data)
{
    struct epoll_event event = {.events = events, .data.u32 = is_data};

    if (epoll_ctl(poller->fd, EPOLL_CTL_ADD, fd, &event) == 0 ||
        (errno == EEXIST && epoll_ctl(poller->fd, EPOLL_CTL_MOD, fd, &event) == 0))
        return true;
    return FAIL(false, "cannot wait on a descriptor: %m");
}

bool poller_watch(struct poller *poller, int fd, uint32_t events)
{
    return watch(poller, fd, events, false);
}

bool poller_watch_data(struct poller *poller, int fd)
{
    return watch(poller, fd, EPOLLIN, true);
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

/* Returns whether anything is ready. */
static bool ask(struct poller *poller, int timeout_ms)
{
    struct epoll_event ready[2];
    const int count = epoll_wait(poller->fd, ready, COUNT_OF(ready), timeout_ms);

    poller->found_no_more = count == 0 || (count == 1 && ready[0].data.u32);
    poller->slept |= !poller->found_no_more;
    return count != 0;
}

bool poller_sweep_due(struct poller *poller, uint64_t now, bool settled)
{
    /* To ask what is ready costs one system call, and a sweep several. */
    if (poller->lent_until != 0 && now >= poller->lent_until)
        poller->slept = true;
    else if (poller->lent_until != 0 && poller->fd >= 0)
        ask(poller, 0);
    if (poller->found_no_more && settled)
        poller->clear_at = now;
    poller->lent_until = 0;
    poller->found_no_more = false;

    if (!poller->slept && now - poller->clear_at < (settled ? 10 : 1) * NS_PER_MS &&
        now - poller->swept_at < 100 * NS_PER_MS)
        return false;
    poller->slept = false;
    poller->swept_at = poller->clear_at = now;
    return true;
}

static int whole_ms(uint64_t ns)
{
    return (int)MIN(howmany(ns, NS_PER_MS), INT_MAX);
}

void poller_sleep(struct poller *poller, uint64_t deadline)
{
    const uint64_t now = clock_now_ns();

    /* epoll_wait says what is ready, but counts in milliseconds. */
    if (deadline >= now + 2 * NS_PER_MS) {
        if (!ask(poller, whole_ms(deadline - now)))
            poller->slept = true;
        return;
    }

    poller->slept = true;
    if (deadline > now) {
        const struct timespec timeout = clock_timespec(deadline - now);
        ppoll(&(struct pollfd){.fd = poller->fd, .events = POLLIN}, 1, &timeout, NULL);
    }
}

int poller_lend(struct poller *poller, uint64_t deadline)
{
    const uint64_t now = clock_now_ns();

    poller->lent_until = MAX(deadline, 1);
    if (deadline == CLOCK_NEVER)
        return -1;
    return whole_ms(deadline - MIN(deadline, now));
}
