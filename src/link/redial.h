/*
 * Gets a socket connected to an address that may be unreachable for a long time. It starts a new
 * dial every 200 ms, since TCP's own second try comes after a second; and keeps the last few alive,
 * so that a distant host is reached too.
 */
#ifndef WEFT_LINK_REDIAL_H
#define WEFT_LINK_REDIAL_H

#include "link/net.h"
#include "link/poller.h"

#define REDIAL_INTERVAL (200 * NS_PER_MS)

enum {
    REDIAL_OVERLAP = 4,
    REDIAL_PENDING = -1,
    REDIAL_FAILED = -2, /* one dial did, for the last error; more follow */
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

#endif
