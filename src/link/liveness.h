/*
 * Decides, at the dialling end, when to ping the peer and when to give a link up. This is a state
 * machine with no I/O and no clock: the dialer reports what happened and what time it is.
 *
 * While the dialer waits for the peer and nothing moves, it pings on the control connection, every
 * 100 ms plus two round trips. No answer means that the peer's process is stopped. Answers without
 * progress mean that the peer runs, and that the channel is at fault.
 *
 *                  ping              a second ping
 *     RESPONSIVE -------> PINGED -------------------> SILENT ---- 50 pings ----> PEER_STOPPED
 *       |   ^               |  ^                       |  |
 *       |   +----- PONG ----+  +-- a frame, progress --+  |
 *       |   +--------------------- PONG ------------------+
 *       +---- too many PONGs without progress ----> CHANNEL_BLOCKED
 *
 * Timeouts are counted in pings, so an end that was itself suspended does not blame its peer when
 * it wakes. docs/protocol.md gives them in milliseconds. The kernel notices a cut control
 * connection before any of them: see tcp.c.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum liveness_state {
    LIVENESS_RESPONSIVE,      /* no ping is outstanding */
    LIVENESS_PINGED,          /* a ping is outstanding */
    LIVENESS_SILENT,          /* two or more pings have gone out since the peer's last frame */
    LIVENESS_PEER_STOPPED,    /* final: the peer's host answers, but its process does not */
    LIVENESS_CHANNEL_BLOCKED, /* final: the peer answers, but nothing crosses the channel */
};

/* The kind of channel sets how long it may be blocked. */
enum liveness_channel {
    LIVENESS_NO_CHANNEL,  /* the handshake has not created one yet */
    LIVENESS_STREAM,      /* one ordered byte stream, which is cheap to replace */
    LIVENESS_FABRIC,      /* any other */
    LIVENESS_LAST_RESORT, /* the last to try before the link is refused */
};

/* What came on the control connection. Of several frames in a step, the highest value counts. */
enum liveness_received {
    LIVENESS_NOTHING,
    LIVENESS_FRAME,
    LIVENESS_PONG, /* a peer that resumes answers all its pings at once; that is one answer */
};

/* What the dialer saw in one step. */
struct liveness_input {
    bool waiting;      /* it has work that depends on the peer */
    uint64_t progress; /* a number that changes whenever the peer takes something in */
    enum liveness_received received;
    enum liveness_channel channel;
    uint64_t round_trip;
};

struct liveness {
    enum liveness_state state;
    unsigned pings; /* since the peer's last frame or the last progress */
    unsigned pongs; /* since the last progress */
    uint64_t progress;
    uint64_t ping_at; /* when the next ping is due, if the dialer is still waiting then */
};

/* The state for a new control connection. Its first step counts as progress. */
#define LIVENESS_START ((struct liveness){.progress = UINT64_MAX})

/* Returns whether to send a PING now. Afterwards, give the link up if the state is final. */
bool liveness_step(struct liveness *liveness, const struct liveness_input *input, uint64_t now);

/* Whether the peer has been silent for long enough to show the link as stalled. */
bool liveness_is_unresponsive(const struct liveness *liveness);
