/*
 * A dialer maintains the sending end of a link to one listener. It connects, tests the path with
 * trial transfers, falls back to another path if those fail, watches the link for liveness, and
 * dials again when the link breaks. Only one thread may use a dialer at a time.
 */
#pragma once

#include "link/backend.h"

struct dialer;

struct dialer_hooks {
    /*
     * The link is up, and valid until `down`. If it can write, the peer has `region_count` regions.
     */
    void (*up)(void *context, struct link_out *link, uint32_t region_count,
               const struct link_params *params);
    /* A reply has come. To end the link, set the last error and return false. */
    bool (*reply)(void *context, const uint8_t *reply, size_t size);
    /* The link has ended, or an attempt has failed. */
    void (*down)(void *context, enum link_refusal refusal, const char *reason);
};

/* Everything that this points to must outlive the dialer. */
struct dialer_config {
    struct net_address to;
    uint8_t secret[LINK_SECRET_SIZE];
    const char *provider; /* "" takes the first of the listener's providers that works */

    bool writes, direct; /* whether remote writes and direct paths are allowed */
    bool awaits_calls;   /* it dials only when the listener does not call: see call.h */
    size_t message_size; /* the preferred size of a message */
    const uint8_t *description;
    size_t description_size;
    const struct link_memory *sources;
    struct link_resources resources;
    const struct dialer_hooks *hooks;
    void *context;
};

/* Returns NULL with a last error. */
struct dialer *dialer_open(const struct dialer_config *config);
void dialer_close(struct dialer *dialer); /* takes NULL; calls no hook */

/*
 * Handles what has arrived, and calls the hooks. `sweep` is the result of poller_sweep_due.
 * `expecting` says that the caller has work that is waiting for the peer.
 */
void dialer_step(struct dialer *dialer, uint64_t now, bool sweep, bool expecting);

/* Takes over a connection for which call_peek is true. Step the dialer afterwards. */
void dialer_take_call(struct dialer *dialer, int fd);

/* Sends any control frames that are due. Call this after using the link. */
void dialer_flush(struct dialer *dialer);

/* Call this before sleeping. Returns the time by which to step again. */
uint64_t dialer_deadline(struct dialer *dialer, uint64_t now, bool expecting);

/* Whether a send or a write still needs this process in order to complete. */
bool dialer_busy(const struct dialer *dialer);

/* A number that changes whenever the handshake or a transfer makes progress. */
uint64_t dialer_progress(const struct dialer *dialer);

/* Whether three or more pings in a row are unanswered. */
bool dialer_unanswered(const struct dialer *dialer);

/* The round trip to the listener, or 0 while there is no connection. */
uint64_t dialer_round_trip(const struct dialer *dialer);
