/* A dialer keeps a link to one listener: it connects, proves the path, watches it, and redials. */
#ifndef WEFT_LINK_DIALER_H
#define WEFT_LINK_DIALER_H

#include "link/backend.h"

struct dialer;

struct dialer_hooks {
    /* `link` is good until `down`. If it writes, the peer has `region_count` regions. */
    void (*up)(void *context, struct link_out *link, uint32_t region_count,
               const struct link_params *params);
    /* False, with a last error, ends the link. */
    bool (*reply)(void *context, const uint8_t *reply, size_t size);
    /* The link has ended, or an attempt has failed. */
    void (*down)(void *context, enum link_refusal refusal, const char *reason);
};

/* What the pointers point to must outlive the dialer. */
struct dialer_config {
    struct net_address to;
    uint8_t secret[LINK_SECRET_SIZE];
    const char *provider; /* "": the first of the listener's that works */

    bool writes, direct; /* whether they may be used */
    size_t message_size; /* wished for */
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
 * Takes in what has happened, and calls the hooks. `sweep` is from poller_sweep_due; `expecting`
 * says that the caller has work that waits for the peer.
 */
void dialer_step(struct dialer *dialer, uint64_t now, bool sweep, bool expecting);

/* Call this after using the link. */
void dialer_flush(struct dialer *dialer);

/* Before sleeping: when to step again at the latest. */
uint64_t dialer_deadline(struct dialer *dialer, uint64_t now, bool expecting);

/* Whether something sent still depends on this process. */
bool dialer_busy(const struct dialer *dialer);

/* A number that changes whenever the link gets anywhere. */
uint64_t dialer_progress(const struct dialer *dialer);

/* Whether the peer has ignored several pings. */
bool dialer_unanswered(const struct dialer *dialer);

#endif
