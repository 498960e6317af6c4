/*
 * What two hosts that measure together say over their TCP connection, the "line".
 *
 * A note is six little-endian 64-bit words (NOTE_MAGIC, its kind, three values and the length of
 * its text), and then that text.
 */
#ifndef WEFT_MEASURE_BENCH_NOTE_H
#define WEFT_MEASURE_BENCH_NOTE_H

#include <stdbool.h>
#include <stdint.h>

#define NOTE_MAGIC UINT64_C(0x313068636e656277) /* "wbench01": the last two are the version */

enum note_kind {
    /* From the near host. */
    NOTE_PING = 1, /* comes straight back */
    NOTE_CASE = 2, /* width, height, milliseconds; "CASE blocking|polling [PROVIDER]" */
    NOTE_SENT = 3, /* the initiator needs no more of the target */
    NOTE_BYE = 4,
    /* From the far host. */
    NOTE_INFO = 5,    /* the target info */
    NOTE_RECEIPT = 6, /* messages checked, messages in all or 0, nanoseconds of CPU or 0 */
    NOTE_PASSED = 7,  /* the last checks too */
    /* From either. */
    NOTE_FAILED = 8, /* the cause */
};

struct note {
    uint64_t kind;
    uint64_t values[3];
    char text[16 << 10];
};

/* `values` and `text` may be NULL. False if the line is broken. */
bool note_send(int line, enum note_kind kind, const uint64_t values[3], const char *text);

/* A line that breaks, times out or carries anything else gives a NOTE_FAILED that says so. */
void note_receive(int line, struct note *note);

#endif
