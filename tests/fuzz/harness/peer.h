/*
 * Plays the far end of a link for the fuzz targets of the handshake. Each control connection is a
 * socket pair, and every channel but a listener's direct stream is a stand-in. Random bytes are
 * fixed, so that a MAC in a stored input stays valid.
 */
#pragma once

#include "fuzz/harness/fuzz.h"
#include "link/handshake.h"

#define PEER_SECRET "0123456789abcdef0123456789abcde"
#define PEER_TOKEN UINT64_C(0x1111111111111111)

extern const struct nonces peer_nonces;

struct peer_connection {
    int fd;        /* the peer's end, or -1 */
    bool sent_mac; /* see peer_act */
};

/* The first steps of each target's script. The stored inputs depend on their numbers. */
enum connection_step {
    CONNECTION_CONNECT,
    CONNECTION_FRAME, /* a type, and a blob for its body */
    CONNECTION_BYTES, /* a blob, sent as it is */
    CONNECTION_CLOSE,
    CONNECTION_STEP_COUNT
};

/* Replaces the connection with a new one, whose other end the product accepts or dials next. */
void peer_connect(struct peer_connection *connection);

/*
 * Takes a step, with any blob from the script. Sets `sent_mac` if the blob holds part of the valid
 * MAC for a frame of type `authenticated`.
 */
void peer_act(struct peer_connection *connection, enum connection_step step,
              struct fuzz_script *script, enum frame_type authenticated);
/* Reads what has come, which must not hold the secret. False once the product has hung up. */
bool peer_drain(const struct peer_connection *connection);
void peer_close(struct peer_connection *connection);

/* Gives the stand-in channel a message, fails it, or turns its progress off and on. */
void peer_deliver(struct fuzz_script *script);
void peer_fail_channel(void);
void peer_toggle_channel(void);

/*
 * Requires that the product has closed every channel. Closes any connection that it did not take.
 */
void peer_finish(void);

/* For seeds. */
void peer_put_blob(struct fuzz_draft *draft, const void *bytes, size_t size);
void peer_put_frame(struct fuzz_draft *draft, const struct control_frame *frame);
