#include "link/redial.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"

void redial_init(struct redial *redial, const struct net_address *to, const char *node,
                 struct poller *poller)
{
    *redial = (struct redial){.poller = poller, .to = *to};
    for (size_t i = 0; i < REDIAL_OVERLAP; i++)
        redial->dials[i] = -1;

    /* A node may also name a device, even in the shape of an IP address. */
    net_is_local(node, &redial->from);
}

static void hang_up(struct redial *redial, int *dial)
{
    poller_forget(redial->poller, *dial);
    if (*dial >= 0)
        close(*dial);
    *dial = -1;
}

void redial_cancel(struct redial *redial)
{
    for (size_t i = 0; i < REDIAL_OVERLAP; i++)
        hang_up(redial, &redial->dials[i]);
}

static int unreachable(const struct redial *redial, int error)
{
    char text[NET_TEXT_MAX];

    return FAIL(REDIAL_FAILED, "cannot reach %s: %s", net_text(&redial->to, text), strerror(error));
}

static int start_dial(struct redial *redial, uint64_t now)
{
    int *dial = &redial->dials[redial->started++ % REDIAL_OVERLAP];
    const int result = *dial >= 0 ? unreachable(redial, ETIMEDOUT) : REDIAL_PENDING;

    hang_up(redial, dial);
    redial->next_at = now + REDIAL_INTERVAL;
    *dial = net_dial(&redial->to, &redial->from);
    return *dial >= 0 && poller_watch(redial->poller, *dial, EPOLLOUT) ? result : REDIAL_FAILED;
}

int redial_step(struct redial *redial, uint64_t now)
{
    int result = REDIAL_PENDING;

    /* Those in flight first: the caller may have been away for longer than the interval. */
    for (size_t i = 0; i < REDIAL_OVERLAP; i++) {
        const int fd = redial->dials[i], error = fd >= 0 ? net_dial_result(fd) : EINPROGRESS;
        if (error == 0) {
            redial->dials[i] = -1;
            redial_cancel(redial);
            return fd;
        }
        if (error != EINPROGRESS) {
            hang_up(redial, &redial->dials[i]);
            result = unreachable(redial, error);
        }
    }
    if (now >= redial->next_at && start_dial(redial, now) == REDIAL_FAILED)
        result = REDIAL_FAILED;
    return result;
}
