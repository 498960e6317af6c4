/*
 * An epoll instance that watches all the descriptors of one target or initiator.
 *
 * A step of a link polls only its channel. A sweep also reads its sockets and event queues, which
 * costs system calls. The poller says when a sweep is due.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* How long to poll for something that is due at once. Sleeping and waking would take as long. */
#define POLLER_SPIN (60 * NS_PER_US)

struct poller {
    int fd;
    bool slept;                  /* it woke for something that only a sweep handles */
    bool found_no_more;          /* it has just asked, and no such thing was ready */
    uint64_t swept_at, clear_at; /* the last sweep; and that, or the last such answer */
    uint64_t lent_until; /* the deadline of a caller that may have slept on `fd`; otherwise 0 */
};

/* These two set the last error. `events` are epoll's, and replace any that `fd` had. */
bool poller_open(struct poller *poller);
bool poller_watch(struct poller *poller, int fd, uint32_t events);
/* Watches input that every step reads, so that waking for it does not cause a sweep. */
bool poller_watch_data(struct poller *poller, int fd);
void poller_forget(struct poller *poller, int fd);
void poller_close(struct poller *poller);

/*
 * Whether to sweep now. A sweep is due after a sleep that was not ended by data alone. For a caller
 * that spins it is due every 10 ms, or every 1 ms if a handshake may be under way (`settled` is
 * false). For what cannot wake us, it is due every 100 ms in any case.
 */
bool poller_sweep_due(struct poller *poller, uint64_t now, bool settled);

/* Sleeps until a descriptor is ready, a signal comes or the deadline passes. */
void poller_sleep(struct poller *poller, uint64_t deadline);

/* For a caller that sleeps on `fd` itself. Returns the timeout for poll(2). */
int poller_lend(struct poller *poller, uint64_t deadline);

/*
 * When to poll something that cannot wake us, and that was last active at `since`. The pause is a
 * sixteenth of the time for which it has been quiet, but at least `least` and at most 20 ms.
 */
static inline uint64_t poller_back_off(uint64_t now, uint64_t since, uint64_t least)
{
    const uint64_t pause = (now - since) / 16, most = 20 * NS_PER_MS;
    return now + (pause < least ? least : pause > most ? most : pause);
}
