/*
 * The control connection of a link: typed frames over a TCP or Unix socket, or over TLS. It
 * carries the handshake, the pings, and everything that goes from the receiver back to the sender.
 * docs/protocol.md lists each frame's fields.
 */
#pragma once

#include "base/frame.h"
#include "link/poller.h"
#include "link/tls.h"
#include "link/wire.h"

enum frame_type {
    FRAME_HELLO = 1,
    FRAME_CHALLENGE = 2,
    FRAME_OFFER = 3,
    FRAME_ACCEPT = 4,
    FRAME_JOIN = 5,
    FRAME_KEY = 6,
    FRAME_PROVE = 7,
    FRAME_PROVED = 8,
    FRAME_READY = 9,
    FRAME_REFUSE = 10,
    FRAME_PING = 11,
    FRAME_PONG = 12,
    FRAME_CREDIT = 13,
    FRAME_REPLY = 14,
    FRAME_ARM = 15,
    FRAME_DOORBELL = 16,
    FRAME_POLLED = 17,
    FRAME_BYE = 18,
    FRAME_STREAM = 19,
    FRAME_STARTTLS = 20,
    FRAME_CALL = 32,
};

enum {
    FRAME_HEADER_SIZE = 4,
    FRAME_BODY_MAX = 2044,
};

/* A frame being written. Declare it with FRAME, put its fields in `body`, and queue it. */
struct control_frame {
    enum frame_type type;
    struct wire_out body;
};

#define FRAME(name, frame_type)                                                                    \
    uint8_t name##_bytes[FRAME_BODY_MAX];                                                          \
    struct control_frame name = {frame_type, {.data = name##_bytes, .size = FRAME_BODY_MAX}}

struct control {
    struct poller *poller;
    int fd;
    bool encrypted;
    struct tls *tls; /* NULL in the clear, or if TLS could not start */
    int error;       /* an errno once the connection has failed; ESHUTDOWN if the peer closed it */
    bool blocked;    /* the socket is full, and the poller waits for room in it */
    uint64_t round_trip; /* as of the last control_measure; 0 on a Unix socket */
    frame_io *io;        /* if not NULL, it stands for the socket, and is called with `stream` */
    void *stream;
    struct frame_reader in;
    struct frame_queue out;
};

#define CONTROL_CLOSED ((struct control){.fd = -1})

/* Frames that go one way, on a stream of bytes that is no socket. */
#define CONTROL_OVER(function, context)                                                            \
    ((struct control){.fd = -1, .io = (function), .stream = (context)})

/* Takes over `fd`. */
void control_open(struct control *control, int fd, struct poller *poller);
void control_close(struct control *control);

/*
 * Updates `round_trip`, and the timeout that follows it. Opening does this too, but has only one
 * sample to go by.
 */
void control_measure(struct control *control);

/*
 * Puts TLS under every later frame. The server calls this after it has queued STARTTLS, and the
 * client when it has read that. If TLS cannot start, the connection fails.
 */
void control_encrypt(struct control *control, const uint8_t key[TLS_KEY_SIZE], bool is_client);

/* Closes the connection but keeps its socket open, and returns the socket. */
int control_detach(struct control *control);

void control_queue(struct control *control, const struct control_frame *frame);
void control_queue_empty(struct control *control, enum frame_type type);
void control_flush(struct control *control);

/*
 * Returns the next frame's type, or 0 if none has arrived or the connection has failed. `body` is
 * valid until the next call.
 */
unsigned control_read(struct control *control, struct wire_in *body);

/* Why the connection failed, in words. */
const char *control_failure(const struct control *control);
