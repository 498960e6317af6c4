/*
 * The listening end of one link. A session begins when the listener admits a dialer, runs the rest
 * of the handshake and the trial transfers, and ends when the last message has been read. attempt.h
 * is its counterpart at the dialling end.
 */
#pragma once

#include "link/handshake.h"
#include "link/inbound.h"
#include "link/listener.h"

enum session_state {
    SESSION_NONE,
    SESSION_JOINING, /* ACCEPT sent; the channel is connecting */
    SESSION_TRIALS,  /* keys sent; the trial transfers are under way */
    SESSION_UP,
    SESSION_DRAINING, /* the peer has gone, and what it sent is still being read */
};

struct handshake_offer {
    uint16_t version; /* the newest that both ends speak */
    uint64_t dialer_id;
    uint32_t flags;
    char provider[LINK_NAME_MAX];
    struct channel_limits limits;
    uint8_t key[TLS_KEY_SIZE];
};

struct session {
    const struct listener_config *config;
    enum session_state state;
    struct handshake_offer offer;
    struct control control;
    struct inbound in;
    struct channel_setup setup;
    struct link_params params;

    bool joined;
    bool takes_replies; /* the dialer reads replies from the channel too */
    uint8_t *trial;
    uint64_t pongs;
    uint64_t active_at;
    char end_reason[LINK_TEXT_MAX];
};

/* Takes over `control`. */
void session_begin(struct session *session, const struct listener_config *config,
                   struct control *control, const struct handshake_offer *offer, uint64_t now);
void session_end(struct session *session, const char *reason);

/* Lets the back end take the socket of a second connection, if `token` is the session's. */
void session_offer_connection(struct session *session, uint64_t token, struct control *connection);
void session_sweep(struct session *session, uint64_t now);
uint64_t session_deadline(struct session *session, uint64_t now);
