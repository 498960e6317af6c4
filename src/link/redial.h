/*
 * Connects a socket to an address that may be unreachable for a long time. It starts a new connect
 * every 200 ms, because TCP's own first retry comes only after a second. It keeps the last four
 * going, so that a host with a long round trip is reached too.
 */
#pragma once

#include "link/net.h"
#include "link/poller.h"

#define REDIAL_INTERVAL (200 * NS_PER_MS)

enum {
    REDIAL_OVERLAP = 4,
    REDIAL_PENDING = -1,
    REDIAL_FAILED = -2, /* one connect failed, for the last error; more will follow */
};

struct redial {
    struct poller *poller;
    struct net_address to, from;
    int dials[REDIAL_OVERLAP];
    unsigned started;
    uint64_t next_at;
};

void redial_init(struct redial *redial, const struct net_address *to, const char *node,
                 struct poller *poller);

/* Returns a connected socket, for the caller to own, or one of the values above. */
int redial_step(struct redial *redial, uint64_t now);
void redial_cancel(struct redial *redial);
