/*
 * A listener keeps at most one link, from whichever dialer has the secret. Others wait at the door,
 * where they learn nothing and hold up nobody.
 */
#ifndef WEFT_LINK_LISTENER_H
#define WEFT_LINK_LISTENER_H

#include "link/backend.h"

struct listener;

struct listener_hooks {
    /* Whether to take a dialer that describes itself so. If not, the last error is sent to it. */
    bool (*check_format)(void *context, const uint8_t *description, size_t size);
    /* The memory is about to be exposed, and `down` follows some time; unless this says it is busy.
     */
    bool (*admit)(void *context);
    /* `link` is good until `down`. */
    void (*up)(void *context, struct link_in *link, const struct link_params *params);
    /* The peer can no longer write. */
    void (*down)(void *context, const char *reason);
    /* One end has turned the other down. */
    void (*refused)(void *context, const char *peer, const char *reason);
};

/* What the pointers point to must outlive the listener. */
struct listener_config {
    int socket; /* listening; the caller closes it */
    uint8_t secret[LINK_SECRET_SIZE];
    const char *const *provider_names; /* the best first; ends with NULL */
    uint16_t port;       /* for the last provider to listen on, if it needs one; 0 is any */
    bool writes, direct; /* whether remote writes and direct paths are allowed */
    size_t message_size; /* the preferred size of a message */
    const struct link_memory *memory;
    struct link_resources resources;
    const struct listener_hooks *hooks;
    void *context;
};

/* Returns NULL with a last error. */
struct listener *listener_open(const struct listener_config *config);
void listener_close(struct listener *listener); /* takes NULL; calls `down` if it is due */

/* Looks for messages, and at nothing else. */
void listener_poll(struct listener *listener);

/* Looks after the sockets, and calls the hooks. */
void listener_sweep(struct listener *listener, uint64_t now);

/* Sends replies and credit. */
void listener_flush(struct listener *listener, uint64_t now);

/* Ends the link, for a fault of the peer's. */
void listener_drop(struct listener *listener, const char *reason);

/* Before sleeping: when to sweep again at the latest. */
uint64_t listener_deadline(struct listener *listener, uint64_t now);

#endif
