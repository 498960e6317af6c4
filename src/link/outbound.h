/*
 * The sending end of a link, built on a channel and a control connection. It numbers messages, and
 * keeps no more of them in flight than the receiver has given credit for.
 *
 * Some providers, such as shm, cannot wake a sleeping receiver. That receiver sends ARM, and from
 * then on this end rings a doorbell on the control connection after it posts an operation.
 */
#pragma once

#include "link/channel.h"
#include "link/control.h"

struct outbound {
    struct link_out link;
    struct channel *channel; /* NULL while closed */
    struct control *control;
    struct control back;    /* the frames that come back on the channel, if it `goes_back` */
    bool replies_come_back; /* one has, so the socket brings none */
    uint64_t token;
    struct channel_key *keys; /* for the trial write's region, and then the peer's regions */
    uint32_t key_count;
    uint64_t sent, credited; /* messages */

    bool armed;
    bool awaits_polled; /* a DOORBELL asked for a POLLED frame, which has not come yet */
    uint64_t rung;      /* operations that the doorbell has announced */
    uint64_t last_long; /* the latest operation that was a write, or a long message */
};

/* Takes over `channel`. */
void outbound_open(struct outbound *out, struct channel *channel, struct control *control,
                   uint64_t token);
void outbound_close(struct outbound *out);

/* The channel under a link that a dialer has made. */
struct channel *outbound_channel(const struct link_out *link);

/* Handles CREDIT, ARM and POLLED, and ignores other frames. Returns false for a malformed one. */
bool outbound_on_frame(struct outbound *out, unsigned type, struct wire_in *body);

/* Rings the doorbell if either end needs that. Call it after posting, and before sleeping. */
void outbound_ring(struct outbound *out, bool will_sleep);

/*
 * A number that changes while the peer is taking data in. The completion of a short message does
 * not count, because a socket's buffer accepts dozens of them even when the network is cut.
 */
uint64_t outbound_peer_progress(const struct outbound *out);
