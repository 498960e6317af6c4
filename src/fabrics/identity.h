/*
 * A target's identity: its secret and its control port. They are stored, so that a restarted target
 * can still be reached with its old target info. The file is in the domain, outside the flow's
 * folder, and is named after the flow, the node and the service.
 */
#pragma once

#include "fabrics/settings.h"
#include "flow/ring.h"

struct identity {
    int fd; /* locked, so that a second such target gets another file; or -1 */
    uint8_t secret[LINK_SECRET_SIZE];
    uint64_t id;   /* public; derived from the secret */
    uint16_t port; /* 0 if there has been none */
};

/* These set the last error. */
bool identity_open(struct identity *identity, const struct weft_ring *ring,
                   const struct settings *settings);
bool identity_make(struct identity *identity); /* one that is not stored */
bool identity_save(const struct identity *identity);
void identity_close(struct identity *identity);

enum {
    IDENTITY_SOCKET_SIZE = 64
};

/* The path of the Unix socket on which a target on shm listens. Returns `path`. */
char *identity_socket(const struct identity *identity, char path[IDENTITY_SOCKET_SIZE]);
