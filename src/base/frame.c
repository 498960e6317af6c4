#include "base/frame.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

enum {
    QUEUE_INITIAL = 4096
};

/* Finds the size of the frame that starts at `bytes`, if all of it is among the `available`. */
static int measure(const struct frame_format *format, const void *bytes, size_t available,
                   size_t capacity, size_t *size)
{
    if (available < format->header_size)
        return EAGAIN;

    const size_t body_size = format->body_size(bytes);
    if (body_size > capacity - format->header_size)
        return EPROTO;
    *size = format->header_size + body_size;
    return available < *size ? EAGAIN : 0;
}

int frame_send(int fd, const void *header, size_t header_size, const void *body, size_t body_size)
{
    struct iovec parts[] = {{(void *)header, header_size}, {(void *)body, body_size}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));

    return sent < 0 ? errno : (size_t)sent < header_size + body_size ? ETIMEDOUT : 0;
}

/* Waits up to `wait_ns` for any bytes. */
static int peek(int fd, const struct frame_format *format, void *frame, size_t capacity,
                uint64_t wait_ns, size_t *size)
{
    const struct timespec wait = clock_timespec(wait_ns);
    struct pollfd input = {.fd = fd, .events = POLLIN | POLLRDHUP};

    /* The hang-up is looked for first, so that a frame sent just before it is still found. */
    const int ready = ppoll(&input, 1, &wait, NULL);
    if (ready <= 0)
        return ready < 0 && wait_ns > 0 ? errno : EAGAIN;

    const ssize_t got = recv(fd, frame, capacity, MSG_PEEK | MSG_DONTWAIT);
    const int error = got < 0 ? errno : measure(format, frame, (size_t)got, capacity, size);
    return error == EAGAIN && (input.revents & ~POLLIN) ? ESHUTDOWN : error;
}

int frame_peek(int fd, const struct frame_format *format, void *frame, size_t capacity)
{
    size_t size;

    return peek(fd, format, frame, capacity, 0, &size);
}

int frame_receive(int fd, const struct frame_format *format, void *frame, size_t capacity,
                  uint64_t deadline)
{
    for (;;) {
        const uint64_t now = clock_now_ns();
        size_t size = 0;
        const int error = peek(fd, format, frame, capacity, deadline - MIN(deadline, now), &size);

        if (error == 0)
            return recv(fd, frame, size, MSG_DONTWAIT) == (ssize_t)size ? 0 : EIO;
        if (error != EAGAIN || now >= deadline)
            return error;
        usleep(50); /* part of a frame keeps the socket readable, so poll would not wait */
    }
}

static int fill(struct frame_reader *reader, frame_io *receive, void *connection)
{
    reader->end -= reader->start;
    memmove(reader->bytes, reader->bytes + reader->start, reader->end);
    reader->start = 0;

    const size_t room = sizeof reader->bytes - reader->end;
    const ssize_t got = receive(connection, reader->bytes + reader->end, room);
    if (got <= 0)
        return got == 0 ? ESHUTDOWN : errno == EINTR ? EAGAIN : errno;
    reader->end += (size_t)got;
    reader->drained = (size_t)got < room;
    return 0;
}

int frame_read(struct frame_reader *reader, frame_io *receive, void *connection,
               const struct frame_format *format, const uint8_t **frame, size_t *size)
{
    for (;;) {
        *frame = reader->bytes + reader->start;
        int error = measure(format, *frame, reader->end - reader->start, FRAME_READER_SIZE, size);
        if (error == 0)
            reader->start += *size;
        if (error != EAGAIN)
            return error;
        if (reader->drained) {
            reader->drained = false;
            return EAGAIN;
        }
        error = fill(reader, receive, connection);
        if (error != 0)
            return error;
    }
}

uint8_t *frame_queue_add(struct frame_queue *queue, size_t size)
{
    while (queue->capacity - queue->used < size) {
        const size_t wanted = MAX(2 * queue->capacity, QUEUE_INITIAL);
        uint8_t *grown = wanted <= FRAME_QUEUE_LIMIT ? realloc(queue->bytes, wanted) : NULL;
        if (!grown)
            return NULL;
        queue->bytes = grown;
        queue->capacity = wanted;
    }
    queue->used += size;
    return queue->bytes + queue->used - size;
}

int frame_queue_flush(struct frame_queue *queue, frame_io *transmit, void *connection)
{
    if (queue->used == 0)
        return 0;

    const ssize_t sent = transmit(connection, queue->bytes, queue->used);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : errno;
    queue->used -= (size_t)sent;
    memmove(queue->bytes, queue->bytes + sent, queue->used);
    return 0;
}
