/* The listening end's one guest: from its admission, through the trials, to its last message. */
#ifndef WEFT_LINK_SESSION_H
#define WEFT_LINK_SESSION_H

#include "link/handshake.h"
#include "link/inbound.h"
#include "link/listener.h"

enum session_stage {
    SESSION_NONE,
    SESSION_JOINING, /* ACCEPT sent; the channel is connecting */
    SESSION_PROVING, /* keys sent */
    SESSION_UP,
    SESSION_DRAINING, /* the peer has gone, and what it sent is still being read */
};

struct offer {
    uint64_t dialer_id;
    uint32_t flags;
    char provider[LINK_NAME_MAX];
    struct channel_limits limits;
};

struct session {
    const struct listener_config *config;
    enum session_stage stage;
    struct offer offer;
    struct line line;
    struct inbound in;
    struct ofi_provider *provider; /* NULL on a direct link */
    struct ofi_gate own_gate;      /* if the listener's is of another provider */
    struct link_terms terms;
    uint64_t token;
    bool joined;
    uint8_t *proof;
    uint64_t pongs;
    uint64_t active_at;
    char farewell[LINK_TEXT_MAX];
};

/* Takes over `line`. */
void session_begin(struct session *session, const struct listener_config *config, struct line *line,
                   const struct offer *offer, uint64_t now);
void session_end(struct session *session, const char *reason);

void session_take_request(struct session *session, struct ofi_request *request);
/* Takes the line's socket if `token` shows it to be the guest's direct stream. */
void session_take_stream(struct session *session, uint64_t token, struct line *line);
void session_sweep(struct session *session, uint64_t now);
uint64_t session_deadline(struct session *session, uint64_t now);

#endif
