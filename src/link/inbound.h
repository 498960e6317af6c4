/*
 * The receiving end of a link, built on a channel and a control connection. It puts messages in
 * order, and drops any that lack the link's token. It returns credit to the sender, which is the
 * count of the messages that have been consumed.
 */
#pragma once

#include "link/channel.h"
#include "link/control.h"

struct inbound {
    struct link_in link;
    struct channel *channel; /* NULL while closed */
    struct control *control;
    struct control *replies; /* for REPLY and CREDIT: `control`, or `back` */
    struct control back;
    uint64_t token;
    struct channel_message held[CHANNEL_WINDOW_MAX]; /* message n is at n % the size */
    uint64_t consumed, credited, credited_at;

    uint64_t seen, seen_at, spin_until; /* `consumed`, and when it was last seen to change */
    bool armed;
    bool owes_polled;
    uint64_t announced, announced_at; /* messages that the peer says it has sent */
};

/* Takes over `channel`. */
void inbound_open(struct inbound *in, struct channel *channel, struct control *control,
                  uint64_t token);
void inbound_close(struct inbound *in);

/* The channel under a link that a listener has made. */
struct channel *inbound_channel(struct link_in *link);

bool inbound_has_message(struct inbound *in);

/* Handles a DOORBELL or a BYE frame. */
void inbound_on_frame(struct inbound *in, unsigned type, struct wire_in *body, uint64_t now);
void inbound_step(struct inbound *in, bool thorough);

/* From now on, replies and credit go back on the channel, if it can carry them. */
void inbound_reply_on_channel(struct inbound *in);

/* Queues a CREDIT frame if one is due, and sends what goes back on the channel. */
void inbound_flush(struct inbound *in, uint64_t now);

/* Call this before sleeping. Returns the time by which to step again. */
uint64_t inbound_deadline(struct inbound *in, uint64_t now);
