/* One descriptor that stands for all those of a target or an initiator. */
#ifndef WEFT_LINK_POLLER_H
#define WEFT_LINK_POLLER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

struct poller {
    int fd;
    bool slept;        /* and woke for something that takes a sweep to see */
    uint64_t swept_at; /* see poller_sweep_due */
};

/* These two set the last error. `events` are epoll's, and replace any that `fd` had. */
bool poller_open(struct poller *poller);
bool poller_watch(struct poller *poller, int fd, uint32_t events);
/* For input that every step takes care of, so that it calls for no sweep. */
bool poller_watch_data(struct poller *poller, int fd);
void poller_forget(struct poller *poller, int fd);
void poller_close(struct poller *poller);

/*
 * Whether to look at the sockets now, and not only at the channel: after a sleep, and otherwise now
 * and then, so that a caller who spins, or goes round many links, pays for few system calls.
 * `settled` says that no handshake depends on it.
 */
bool poller_sweep_due(struct poller *poller, uint64_t now, bool settled);

/* Sleeps until a descriptor is ready, a signal comes or the deadline passes. */
void poller_sleep(struct poller *poller, uint64_t deadline);

/* For a caller who sleeps on the descriptor themselves: the timeout for poll(2). */
int poller_lend(struct poller *poller, uint64_t deadline);

/*
 * When to look again at something that cannot wake us, and was last active at `since`: soon while
 * it is busy, and seldom enough, once it is quiet, to cost next to nothing.
 */
static inline uint64_t poller_back_off(uint64_t now, uint64_t since, uint64_t least)
{
    const uint64_t pause = (now - since) / 16, most = 20 * NS_PER_MS;
    return now + (pause < least ? least : pause > most ? most : pause);
}

#endif
