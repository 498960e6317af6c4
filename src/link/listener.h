/*
 * A listener maintains the receiving end of at most one link, from any dialer that has the secret.
 * Other connections stay pending until they authenticate or time out. They learn nothing and delay
 * nobody. Only one thread may use a listener at a time.
 */
#pragma once

#include "link/backend.h"

struct listener;

struct listener_hooks {
    /* Whether to accept a dialer with this description. If not, it is sent the last error. */
    bool (*check_format)(void *context, const uint8_t *description, size_t size);
    /*
     * The memory is about to be exposed to a dialer. Returning false refuses it as busy. Otherwise
     * `down` is called later, whether or not the link comes up.
     */
    bool (*admit)(void *context);
    /* The link is up, and valid until `down`. */
    void (*up)(void *context, struct link_in *link, const struct link_params *params);
    /* The link or its handshake has ended, and the peer can no longer write to the memory. */
    void (*down)(void *context, const char *reason);
    /* One end has refused the other. */
    void (*refused)(void *context, const char *peer, const char *reason);
};

/* Everything that this points to must outlive the listener. */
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

/* Polls the channel for messages. It does not touch the control sockets. */
void listener_poll(struct listener *listener);

/* Accepts connections, reads control frames, and calls the hooks. */
void listener_sweep(struct listener *listener, uint64_t now);

/* Sends replies and credit. */
void listener_flush(struct listener *listener, uint64_t now);

/* These four are for a caller (call.h). The first takes over `fd`, as if it had been accepted. */
void listener_adopt(struct listener *listener, int fd, uint64_t now);
size_t listener_count_pending(const struct listener *listener);
bool listener_has_link(const struct listener *listener); /* also one that is being set up */
void listener_ping(struct listener *listener);

/* Ends the link because the peer has broken the protocol. */
void listener_drop(struct listener *listener, const char *reason);

/* Call this before sleeping. Returns the time by which to sweep again. */
uint64_t listener_deadline(struct listener *listener, uint64_t now);
