/* Frames over a non-blocking socket. */
#include "link/control.h"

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

static void fail(struct control *control, int error)
{
    if (control->error == 0)
        control->error = error;
    poller_forget(control->poller, control->fd);
}

void control_open(struct control *control, int fd, struct poller *poller)
{
    *control = (struct control){.poller = poller, .fd = fd};
    if (!poller_watch(poller, fd, EPOLLIN))
        fail(control, errno);
}

void control_close(struct control *control)
{
    if (control->fd >= 0) {
        poller_forget(control->poller, control->fd);
        /* Closing with input unread resets the connection, and could cost the peer our last words.
         */
        recv(control->fd, control->in, sizeof control->in, 0);
        close(control->fd);
    }
    free(control->out);
    *control = CONTROL_CLOSED;
}

int control_detach(struct control *control)
{
    const int fd = control->fd;

    poller_forget(control->poller, fd);
    control->fd = -1;
    control_close(control);
    return fd;
}

static bool make_room(struct control *control, size_t size)
{
    if (control->out_size - control->out_used >= size)
        return true;

    const size_t wanted = MAX(2 * control->out_size, OUT_INITIAL);
    uint8_t *grown = wanted <= OUT_LIMIT ? realloc(control->out, wanted) : NULL;
    if (!grown) {
        fail(control, ENOBUFS);
        return false;
    }
    control->out = grown;
    control->out_size = wanted;
    return true;
}

void control_queue(struct control *control, const struct control_frame *frame)
{
    if (frame->body.overrun)
        fail(control, EMSGSIZE);
    if (control->error || !make_room(control, FRAME_HEADER_SIZE + frame->body.used))
        return;

    struct wire_out out = {
        .data = control->out, .size = control->out_size, .used = control->out_used};
    wire_put_u16(&out, frame->type);
    wire_put_blob(&out, frame->body.data, frame->body.used);
    control->out_used = out.used;
}

void control_queue_empty(struct control *control, enum frame_type type)
{
    uint8_t nothing = 0;

    control_queue(control, &(struct control_frame){type, {.data = &nothing}});
}

void control_flush(struct control *control)
{
    if (control->out_used == 0 || control->error)
        return;

    const ssize_t sent = send(control->fd, control->out, control->out_used, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        fail(control, errno);
        return;
    }
    if (sent > 0) {
        control->out_used -= (size_t)sent;
        memmove(control->out, control->out + sent, control->out_used);
    }
    if (control->blocked != (control->out_used > 0)) {
        control->blocked = !control->blocked;
        poller_watch(control->poller, control->fd, control->blocked ? EPOLLIN | EPOLLOUT : EPOLLIN);
    }
}

static unsigned take_frame(struct control *control, struct wire_in *body)
{
    struct wire_in in = {.data = control->in + control->in_start,
                         .left = control->in_end - control->in_start};
    const uint16_t type = wire_get_u16(&in), size = wire_get_u16(&in);

    if (!in.overrun && (type == 0 || size > FRAME_BODY_MAX)) {
        fail(control, EPROTO);
        return 0;
    }
    if (in.overrun || size > in.left)
        return 0;
    *body = (struct wire_in){.data = in.data, .left = size};
    control->in_start += FRAME_HEADER_SIZE + (size_t)size;
    return type;
}

/* Reads even after a failed send: the peer's last frames say why it left. */
static bool fill(struct control *control)
{
    control->in_end -= control->in_start;
    memmove(control->in, control->in + control->in_start, control->in_end);
    control->in_start = 0;

    const size_t room = sizeof control->in - control->in_end;
    const ssize_t got = recv(control->fd, control->in + control->in_end, room, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        fail(control, got == 0 ? ESHUTDOWN : errno);
    if (got <= 0)
        return false;
    control->in_end += (size_t)got;
    control->drained = (size_t)got < room;
    return true;
}

unsigned control_read(struct control *control, struct wire_in *body)
{
    for (;;) {
        const unsigned type = take_frame(control, body);
        if (type != 0 || control->error == EPROTO)
            return type;
        if (control->drained) {
            control->drained = false;
            return 0;
        }
        if (!fill(control))
            return 0;
    }
}

const char *control_failure(const struct control *control)
{
    switch (control->error) {
    case ESHUTDOWN:
    case EPIPE:
    case ECONNRESET:
        return "the peer closed the connection";
    case ETIMEDOUT:
        return "the peer's host stopped answering";
    case EPROTO:
        return "the peer does not speak Weft's protocol";
    default:
        return strerror(control->error);
    }
}
