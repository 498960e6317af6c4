/*
 * The messages that the client (`weft bench --to`) and the server (`weft bench --listen`) exchange
 * on their out-of-band TCP socket. The media itself goes over the fabric.
 *
 * A message is six little-endian 64-bit words, followed by text:
 *
 *   | BENCH_MSG_MAGIC | kind | value 0 | value 1 | value 2 | length of text | text ... |
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define BENCH_MSG_MAGIC UINT64_C(0x313068636e656277) /* "wbench01", where 01 is the version */

enum bench_msg_kind {
    /* From the client. */
    BENCH_MSG_PING = 1, /* the server echoes it */
    BENCH_MSG_CASE = 2, /* width, height, milliseconds; "CASE blocking|polling [PROVIDER]" */
    BENCH_MSG_SENT = 3, /* the initiator has finished sending */
    BENCH_MSG_BYE = 4,
    /* From the server. */
    BENCH_MSG_INFO = 5,   /* the target info */
    BENCH_MSG_ACK = 6,    /* messages checked, messages in all or 0, nanoseconds of CPU or 0 */
    BENCH_MSG_PASSED = 7, /* the target's final checks have passed */
    /* From either end. */
    BENCH_MSG_FAILED = 8, /* the cause */
};

/* The layout on the wire. bench_msg_receive() converts the words to the host's byte order. */
struct bench_msg {
    uint64_t magic, kind, values[3], length;
    char text[16 << 10];
};

/* `values` and `text` may be NULL. Returns false if the connection is broken. */
bool bench_msg_send(int oob, enum bench_msg_kind kind, const uint64_t values[3], const char *text);

/* A broken connection, a timeout or a malformed message is returned as BENCH_MSG_FAILED. */
void bench_msg_receive(int oob, struct bench_msg *msg);
