/*
 * Events on Weft's protocol. They do not queue as transfers do: the source's ring is their queue,
 * and a sender only keeps its place in it. So nothing is lost with a link, and the next one resumes
 * from what the target says it has.
 *
 * A selector judges a path by its source's commits, and a sound event flow may have none for hours.
 * So a path of events sends heartbeats by the clock instead, for as long as its source has a
 * writer.
 */
#pragma once

#include "fabrics/weft/messages.h"
#include "flow/event_ring.h"
#include "link/wire.h"

enum {
    EVENTS_MESSAGE_SIZE = 32 << 10,
    EVENTS_PREFIX_SIZE = 8, /* the timestamp before the first event */
    EVENT_HEADER_MAX =
        25 + sizeof((mxlEventInfo){0}.dataItemType) + sizeof((mxlEventInfo){0}.reserved),
};

/* ---- event_messages.c ---- */

/* Sets `out->overrun` if the event does not fit. The caller then puts its payload. */
void event_encode(struct wire_out *out, const mxlEventInfo *info);

/* Returns its payload, which is among the bytes of `in`, or NULL if it is cut short or too large.
 */
const uint8_t *event_decode(struct wire_in *in, uint32_t payload_max, mxlEventInfo *info);

struct reply event_mark_encode(struct weft_event_mark mark, uint32_t span);
struct weft_event_mark event_mark_decode(const struct reply *reply);

/* ---- event_sender.c ---- */

struct sender;

/* Goes to where the target's STATE says. False, with a last error, if the link will not do. */
bool event_sender_resume(struct sender *sender, const struct reply *state);

/* Sends one message, or skips what cannot be sent. Returns whether it has got any further. */
bool event_sender_step(struct sender *sender);

/* For any sender: call the first before a pump, and again by the time that the second gives. */
void event_sender_tick(struct sender *sender, uint64_t now);
uint64_t event_sender_deadline(const struct sender *sender);

/* ---- event_receiver.c ---- */

struct receiver;

/* The STATE with which to ask for events. */
struct reply event_receiver_ask(struct receiver *receiver);

/* Lands the events of a message. Returns NULL, or how the message breaks the protocol. */
const char *event_receiver_take(struct receiver *receiver, const struct message *message,
                                const uint8_t *payload, size_t size);

/* Shows readers what has landed. Returns how many entries they have had since the last call. */
uint64_t event_receiver_settle(struct receiver *receiver);
