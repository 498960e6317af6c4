/*
 * A link's control line: typed frames over a kernel socket. It carries the handshake, liveness and
 * all that goes back to the sender. docs/protocol.md has each frame's fields.
 */
#ifndef WEFT_LINK_LINE_H
#define WEFT_LINK_LINE_H

#include "link/poller.h"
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
    FRAME_SLEEPER = 15,
    FRAME_BELL = 16,
    FRAME_LOOKED = 17,
    FRAME_BYE = 18,
    FRAME_STREAM = 19,
};

enum {
    FRAME_HEADER_SIZE = 4,
    FRAME_BODY_MAX = 2044,
};

/* A frame being written. Declare it with FRAME, put its fields in `body`, and queue it. */
struct frame {
    enum frame_type type;
    struct wire_out body;
};

#define FRAME(name, frame_type)                                                                    \
    uint8_t name##_bytes[FRAME_BODY_MAX];                                                          \
    struct frame name = {frame_type, {.data = name##_bytes, .size = FRAME_BODY_MAX}}

struct line {
    struct poller *poller;
    int fd;
    int error;    /* an errno, once the line is dead; ESHUTDOWN if the peer closed it */
    bool blocked; /* the socket is full, and is watched for room */
    bool drained; /* the last read emptied the socket */
    uint8_t in[FRAME_HEADER_SIZE + FRAME_BODY_MAX];
    size_t in_start, in_end;
    uint8_t *out;
    size_t out_size, out_used;
};

#define LINE_CLOSED ((struct line){.fd = -1})

/* Takes over `fd`. */
void line_open(struct line *line, int fd, struct poller *poller);
void line_close(struct line *line);

/* Closes the line and not its socket, which is returned. */
int line_detach(struct line *line);

void line_queue(struct line *line, const struct frame *frame);
void line_queue_empty(struct line *line, enum frame_type type);
void line_flush(struct line *line);

/*
 * Returns the next frame's type, or 0 if there is none for now or the line is dead. `body` lasts
 * until the next call.
 */
unsigned line_read(struct line *line, struct wire_in *body);

/* Why the line is dead, in words. */
const char *line_failure(const struct line *line);

#endif
