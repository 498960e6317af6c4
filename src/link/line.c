/* Frames over a non-blocking socket. */
#include "link/line.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

/* The first holds all that an established link queues; the second, the keys of the longest ring. */
enum {
    OUT_INITIAL = 4096,
    OUT_LIMIT = 16 << 20,
};

static void die(struct line *line, int error)
{
    if (line->error == 0)
        line->error = error;
    poller_forget(line->poller, line->fd);
}

void line_open(struct line *line, int fd, struct poller *poller)
{
    *line = (struct line){.poller = poller, .fd = fd};
    if (!poller_watch(poller, fd, EPOLLIN))
        die(line, errno);
}

void line_close(struct line *line)
{
    if (line->fd >= 0) {
        poller_forget(line->poller, line->fd);
        /* Closing with input unread resets the connection, and could cost the peer our last words.
         */
        recv(line->fd, line->in, sizeof line->in, 0);
        close(line->fd);
    }
    free(line->out);
    *line = LINE_CLOSED;
}

int line_detach(struct line *line)
{
    const int fd = line->fd;

    poller_forget(line->poller, fd);
    line->fd = -1;
    line_close(line);
    return fd;
}

static bool make_room(struct line *line, size_t size)
{
    if (line->out_size - line->out_used >= size)
        return true;

    const size_t wanted = MAX(2 * line->out_size, OUT_INITIAL);
    uint8_t *grown = wanted <= OUT_LIMIT ? realloc(line->out, wanted) : NULL;
    if (!grown) {
        die(line, ENOBUFS);
        return false;
    }
    line->out = grown;
    line->out_size = wanted;
    return true;
}

void line_queue(struct line *line, const struct frame *frame)
{
    if (frame->body.overrun)
        die(line, EMSGSIZE);
    if (line->error || !make_room(line, FRAME_HEADER_SIZE + frame->body.used))
        return;

    struct wire_out out = {.data = line->out, .size = line->out_size, .used = line->out_used};
    wire_put_u16(&out, frame->type);
    wire_put_blob(&out, frame->body.data, frame->body.used);
    line->out_used = out.used;
}

void line_queue_empty(struct line *line, enum frame_type type)
{
    uint8_t nothing = 0;

    line_queue(line, &(struct frame){type, {.data = &nothing}});
}

void line_flush(struct line *line)
{
    if (line->out_used == 0 || line->error)
        return;

    const ssize_t sent = send(line->fd, line->out, line->out_used, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        die(line, errno);
        return;
    }
    if (sent > 0) {
        line->out_used -= (size_t)sent;
        memmove(line->out, line->out + sent, line->out_used);
    }
    if (line->blocked != (line->out_used > 0)) {
        line->blocked = !line->blocked;
        poller_watch(line->poller, line->fd, line->blocked ? EPOLLIN | EPOLLOUT : EPOLLIN);
    }
}

static unsigned take_frame(struct line *line, struct wire_in *body)
{
    struct wire_in in = {.data = line->in + line->in_start, .left = line->in_end - line->in_start};
    const uint16_t type = wire_get_u16(&in), size = wire_get_u16(&in);

    if (!in.overrun && (type == 0 || size > FRAME_BODY_MAX)) {
        die(line, EPROTO);
        return 0;
    }
    if (in.overrun || size > in.left)
        return 0;
    *body = (struct wire_in){.data = in.data, .left = size};
    line->in_start += FRAME_HEADER_SIZE + (size_t)size;
    return type;
}

/* Reads even after a failed send: the peer's last frames say why it left. */
static bool fill(struct line *line)
{
    line->in_end -= line->in_start;
    memmove(line->in, line->in + line->in_start, line->in_end);
    line->in_start = 0;

    const size_t room = sizeof line->in - line->in_end;
    const ssize_t got = recv(line->fd, line->in + line->in_end, room, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        die(line, got == 0 ? ESHUTDOWN : errno);
    if (got <= 0)
        return false;
    line->in_end += (size_t)got;
    line->drained = (size_t)got < room;
    return true;
}

unsigned line_read(struct line *line, struct wire_in *body)
{
    for (;;) {
        const unsigned type = take_frame(line, body);
        if (type != 0 || line->error == EPROTO)
            return type;
        if (line->drained) {
            line->drained = false;
            return 0;
        }
        if (!fill(line))
            return 0;
    }
}

const char *line_failure(const struct line *line)
{
    switch (line->error) {
    case ESHUTDOWN:
    case EPIPE:
    case ECONNRESET:
        return "the peer closed the connection";
    case ETIMEDOUT:
        return "the peer's host stopped answering";
    case EPROTO:
        return "the peer does not speak Weft's protocol";
    default:
        return strerror(line->error);
    }
}
