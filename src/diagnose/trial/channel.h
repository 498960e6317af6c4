/* The stream on which the two ends of a trial talk, in frames of one size. */
#ifndef WEFT_DIAGNOSE_TRIAL_CHANNEL_H
#define WEFT_DIAGNOSE_TRIAL_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames are little-endian");

enum frame_kind {
    FRAME_NONE,
    FRAME_HELLO,  /* between probes: who is there */
    FRAME_PLAN,   /* between probes: what to try next, and the answer to that */
    FRAME_STEP,   /* between children, which go in lockstep */
    FRAME_ENDED,  /* between supervisors: the child has ended, and how */
    FRAME_CLOSED, /* never sent: the stream has ended */
};

enum {
    FRAME_BODY = 508
};

/* These move at most FRAME_BODY bytes, and set the last error on failure. */
bool channel_send(int channel, enum frame_kind kind, const void *body, size_t size);

/* Passes over the steps that a dead child left unread, unless a step is wanted. */
bool channel_receive(int channel, enum frame_kind kind, void *body, size_t size, uint64_t wait_ns);

/* The kind of the frame that can be received at once, or FRAME_NONE. */
enum frame_kind channel_peek(int channel);

#endif
