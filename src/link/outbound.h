/*
 * The sending end of a link, made of a channel and a line: it numbers messages, keeps within the
 * receiver's credit, and rings the bell for a receiver that its channel cannot wake.
 */
#ifndef WEFT_LINK_OUTBOUND_H
#define WEFT_LINK_OUTBOUND_H

#include "link/channel.h"
#include "link/control.h"

struct outbound {
    struct link_out link;
    struct channel *channel; /* NULL while closed */
    struct control *control;
    uint64_t token;
    struct channel_key *keys; /* the proof's region, then the peer's own */
    uint32_t key_count;
    uint64_t sent, credited; /* messages */

    bool armed;
    bool awaits_polled; /* a bell asked for an answer */
    uint64_t rung;      /* operations that the bell has announced */
    uint64_t last_long; /* the latest operation that was a write, or a long message */
};

/* Takes over `channel`. */
void outbound_open(struct outbound *out, struct channel *channel, struct control *control,
                   uint64_t token);
void outbound_close(struct outbound *out);

/* Takes in CREDIT, SLEEPER and LOOKED, and ignores other frames. False if the frame is wrong. */
bool outbound_on_frame(struct outbound *out, unsigned type, struct wire_in *body);

/* After posting, and before sleeping: rings if the peer needs it, or if we need an answer. */
void outbound_ring(struct outbound *out, bool will_sleep);

/*
 * A number that changes while the peer takes things in. That a short message has completed is no
 * sign, since a socket's buffer takes dozens of them across a cut.
 */
uint64_t outbound_peer_progress(const struct outbound *out);

#endif
