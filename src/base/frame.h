/*
 * Sends and receives whole messages, or frames, on a stream socket. Each protocol describes its own
 * header with a `struct frame_format`.
 *
 * Nothing here sets the last error or raises SIGPIPE. A function that returns int returns 0 on
 * success, and otherwise the socket's errno or one of these:
 *
 *     EAGAIN      no whole frame has arrived, yet or by the deadline
 *     ESHUTDOWN   the peer closed the connection
 *     EPROTO      the format refused the header
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct frame_format {
    size_t header_size;
    /* The size of the body that follows, or FRAME_BAD_HEADER. `header` may be unaligned. */
    size_t (*body_size)(const void *header);
};

#define FRAME_BAD_HEADER SIZE_MAX

/*
 * ---- Without buffers ----
 *
 * Each frame is written or consumed in one system call. Several processes can therefore take turns
 * on one socket, and one that is killed leaves no half of a frame behind. A frame must fit in the
 * socket's receive buffer, and one that is larger than `capacity` is EPROTO.
 */

/* Blocks if the socket does. */
int frame_send(int fd, const void *header, size_t header_size, const void *body, size_t body_size);

/* Copies the next frame, header and body, and leaves it in the socket. Never blocks. */
int frame_peek(int fd, const struct frame_format *format, void *frame, size_t capacity);

/* Takes the next frame, waiting until `deadline` on clock_now_ns(). A signal gives EINTR. */
int frame_receive(int fd, const struct frame_format *format, void *frame, size_t capacity,
                  uint64_t deadline);

/*
 * ---- With buffers ----
 *
 * These are for a non-blocking socket in an event loop, and move many frames in one system call.
 * Both structures start as all zeros.
 */

enum {
    FRAME_READER_SIZE = 2048,     /* the largest frame that a reader takes */
    FRAME_QUEUE_LIMIT = 16 << 20, /* the most bytes that may wait to be sent */
};

/* Moves bytes as recv or send does, perhaps through another layer such as TLS. */
typedef ssize_t frame_io(void *connection, void *bytes, size_t size);

struct frame_reader {
    uint8_t bytes[FRAME_READER_SIZE];
    size_t start, end;
    bool drained; /* the last recv emptied the socket, so another would find nothing */
};

struct frame_queue {
    uint8_t *bytes; /* its owner frees this */
    size_t capacity, used;
};

/* Points `frame` at the next frame, header and body, which stays valid until the next call. */
int frame_read(struct frame_reader *reader, frame_io *receive, void *connection,
               const struct frame_format *format, const uint8_t **frame, size_t *size);

/* Appends `size` bytes for the caller to fill. Returns NULL past the limit or out of memory. */
uint8_t *frame_queue_add(struct frame_queue *queue, size_t size);

/* Sends what the socket takes. If `used` is not 0 afterwards, call again once it is writable. */
int frame_queue_flush(struct frame_queue *queue, frame_io *transmit, void *connection);
