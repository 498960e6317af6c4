/*
 * The messages that the two ends of a trial exchange on their out-of-band socket. Each is 512 bytes
 * long: a 32-bit kind, and a body that is padded with zeros.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames are little-endian");

enum trial_message {
    TRIAL_MESSAGE_NONE,
    TRIAL_MESSAGE_HELLO,  /* between probes: who is there */
    TRIAL_MESSAGE_PLAN,   /* between probes: what to try next, and the answer to that */
    TRIAL_MESSAGE_STEP,   /* between workers, which run in lockstep */
    TRIAL_MESSAGE_RESULT, /* between supervisors: how the worker ended */
    TRIAL_MESSAGE_CLOSED, /* never sent: the stream has ended */
};

enum {
    TRIAL_MESSAGE_BODY = 508
};

/* Sending and receiving take at most TRIAL_MESSAGE_BODY bytes, and set the last error. */
bool trial_message_send(int oob, enum trial_message kind, const void *body, size_t size);

/* Unless it waits for a STEP, this skips any that a dead worker left unread. */
bool trial_message_receive(int oob, enum trial_message kind, void *body, size_t size,
                           uint64_t wait_ns);

/* Returns the kind of the message that is waiting, or TRIAL_MESSAGE_NONE. */
enum trial_message trial_message_peek(int oob);
