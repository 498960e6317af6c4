/*
 * Passes the service's port to a process that is started beside it, as for an upgrade.
 *
 * A service locks one byte of its first domain's folder, chosen by its listening address and its
 * network namespace. A process that finds that byte locked is the same service started again. So it
 * does not fail for want of the port, but waits, and locks the next byte to say so. The locks are
 * shared ones, which need no right to write, and the kernel drops them when their process ends.
 */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "replicate/loop.h"

/* A server that has a successor goes on sending for this long after it has given up its port. */
#define HANDOVER_NS (2 * NS_PER_S)

struct handover {
    int folder; /* or -1 */
    off_t byte;
    bool is_waiting, has_failed;
    json_t *settings; /* the latest */
};

/* Call this before the service first listens. */
void handover_start(struct handover *handover, json_t *settings, log_function *log);
void handover_close(struct handover *handover);

static inline bool handover_is_waiting(const struct handover *handover)
{
    return handover->is_waiting;
}

/* Call this whenever settings have taken effect. */
void handover_take_settings(struct handover *handover, json_t *settings);

/*
 * Once the predecessor has gone, this stops waiting and returns a new reference to the settings, to
 * be loaded again. If that fails, call handover_retry().
 */
json_t *handover_poll(struct handover *handover);
void handover_retry(struct handover *handover, log_function *log);

bool handover_has_successor(const struct handover *handover);
