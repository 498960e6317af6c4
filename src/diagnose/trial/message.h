/* The stream on which the two ends of a trial talk, in frames of one size. */
#ifndef WEFT_DIAGNOSE_TRIAL_MESSAGE_H
#define WEFT_DIAGNOSE_TRIAL_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames are little-endian");

enum trial_message {
    TRIAL_MESSAGE_NONE,
    TRIAL_MESSAGE_HELLO,  /* between probes: who is there */
    TRIAL_MESSAGE_PLAN,   /* between probes: what to try next, and the answer to that */
    TRIAL_MESSAGE_STEP,   /* between children, which go in lockstep */
    TRIAL_MESSAGE_RESULT, /* between supervisors: the child has ended, and how */
    TRIAL_MESSAGE_CLOSED, /* never sent: the stream has ended */
};

enum {
    TRIAL_MESSAGE_BODY = 508
};

/* These move at most TRIAL_MESSAGE_BODY bytes, and set the last error on failure. */
bool trial_message_send(int oob, enum trial_message kind, const void *body, size_t size);

/* Passes over the steps that a dead child left unread, unless a step is wanted. */
bool trial_message_receive(int oob, enum trial_message kind, void *body, size_t size,
                           uint64_t wait_ns);

/* The kind of the frame that can be received at once, or TRIAL_MESSAGE_NONE. */
enum trial_message trial_message_peek(int oob);

#endif
