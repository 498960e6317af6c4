/*
 * A call is a pair of connections that a link's listening end makes to its dialling end, so that a
 * listener behind NAT or a firewall needs no open port. Each connection starts with a CALL frame.
 * After that the roles are the usual ones: the dialer sends HELLO on the first, and may start a
 * direct stream on the second. A call shows no secret, so it never displaces a link that works.
 */
#pragma once

#include "link/listener.h"
#include "link/redial.h"

enum {
    CALL_CONNECTIONS = 2,
    CALL_FRAME_SIZE = FRAME_HEADER_SIZE + 4 + 8 + 4 + 1,
};

struct call_frame {
    uint64_t id;     /* of the listener, as its target info gives it */
    uint32_t serial; /* of the call */
    uint8_t index;   /* of the connection */
};

void call_encode(const struct call_frame *call, uint8_t bytes[CALL_FRAME_SIZE]);
bool call_decode(const uint8_t *bytes, size_t size, struct call_frame *call);

/* ---- The dialling end ---- */

/* The connections of the latest call, or -1 for those that have not come. */
struct held_call {
    uint32_t serial;
    int fds[CALL_CONNECTIONS];
};

#define NO_CALL ((struct held_call){.fds = {-1, -1}})

/* Whether a new connection has begun with a CALL frame. It leaves the frame in the socket. */
bool call_peek(int fd, struct call_frame *call);

/* Takes over such a connection. */
void call_hold(struct held_call *held, int fd);
void call_close(struct held_call *held);

static inline bool call_is_whole(const struct held_call *held)
{
    return held->fds[0] >= 0 && held->fds[1] >= 0;
}

/* ---- The listening end ---- */

/* Calls for as long as a listener has no link. */
struct caller {
    struct listener *listener;
    struct call_frame frame;
    struct redial dials[CALL_CONNECTIONS];
    bool is_dialling[CALL_CONNECTIONS];
    uint64_t expires_at; /* when to stop waiting for an answer to the latest call */
    uint64_t pause;      /* before the next call, if that one is hung up on */
    uint64_t heard_at, pinged_at;
};

void caller_start(struct caller *caller, struct listener *listener, uint64_t id,
                  const struct net_address *to, struct poller *poller);
void caller_stop(struct caller *caller); /* takes one that is zeroed */

/* `has_heard` says that messages have come. Returns the time by which to step again. */
uint64_t caller_step(struct caller *caller, bool has_heard, uint64_t now);
