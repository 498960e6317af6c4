#include "link/control.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/tcp.h"

_Static_assert(FRAME_HEADER_SIZE + FRAME_BODY_MAX <= FRAME_READER_SIZE, "every frame can be read");

/* A header is the type and the size of the body, 16 bits each. */
static size_t body_size(const void *header)
{
    struct wire_in in = {.data = header, .left = FRAME_HEADER_SIZE};
    const uint16_t type = wire_get_u16(&in), size = wire_get_u16(&in);

    return type == 0 || size > FRAME_BODY_MAX ? FRAME_BAD_HEADER : size;
}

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
    control_measure(control);
}

void control_measure(struct control *control)
{
    control->round_trip = tcp_round_trip(control->fd);
    tcp_tune_for_control(control->fd, control->round_trip);
}

void control_encrypt(struct control *control, const uint8_t key[TLS_KEY_SIZE], bool is_client)
{
    control_flush(control);
    /* Bytes that came in the clear must not pass for bytes that came through TLS. */
    if (control->in.start < control->in.end || control->out.used > 0)
        fail(control, EPROTO);
    control->in.start = control->in.end;
    control->encrypted = true;
    control->tls = control->error ? NULL : tls_open(control->fd, key, is_client ? TLS_CLIENT : 0);
    if (!control->tls)
        fail(control, ENOMEM);
}

void control_close(struct control *control)
{
    if (control->fd >= 0) {
        poller_forget(control->poller, control->fd);
        /*
         * Closing with unread input resets the connection, and the peer could lose our last frames.
         */
        recv(control->fd, control->in.bytes, sizeof control->in.bytes, 0);
        close(control->fd);
    }
    tls_close(control->tls);
    free(control->out.bytes);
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

void control_queue(struct control *control, const struct control_frame *frame)
{
    struct wire_out out = {.size = FRAME_HEADER_SIZE + frame->body.used};

    if (frame->body.overrun)
        fail(control, EMSGSIZE);
    if (control->error)
        return;
    out.data = frame_queue_add(&control->out, out.size);
    if (!out.data) {
        fail(control, ENOBUFS);
        return;
    }
    wire_put_u16(&out, frame->type);
    wire_put_blob(&out, frame->body.data, frame->body.used);
}

void control_queue_empty(struct control *control, enum frame_type type)
{
    uint8_t nothing = 0;

    control_queue(control, &(struct control_frame){type, {.data = &nothing}});
}

static ssize_t transmit(void *connection, void *bytes, size_t size)
{
    struct control *control = connection;

    if (control->io)
        return control->io(control->stream, bytes, size);
    return tls_send(control->tls, control->fd, &(struct iovec){bytes, size}, 1);
}

static ssize_t receive(void *connection, void *bytes, size_t size)
{
    struct control *control = connection;

    if (control->io)
        return control->io(control->stream, bytes, size);
    /* If TLS could not start, nothing more is read. */
    return control->encrypted && !control->tls
               ? 0
               : tls_receive(control->tls, control->fd, bytes, size);
}

/* Until TLS is up, frames wait for input and not for room in the socket. */
void control_flush(struct control *control)
{
    if (control->out.used == 0 || control->error || !tls_is_established(control->tls))
        return;

    const int error = frame_queue_flush(&control->out, transmit, control);
    if (error) {
        fail(control, error);
    } else if (!control->io && control->blocked != (control->out.used > 0)) {
        control->blocked = !control->blocked;
        poller_watch(control->poller, control->fd, control->blocked ? EPOLLIN | EPOLLOUT : EPOLLIN);
    }
}

/* This reads even after a failed send, because the peer's last frames say why it left. */
unsigned control_read(struct control *control, struct wire_in *body)
{
    static const struct frame_format format = {FRAME_HEADER_SIZE, body_size};
    const int error = frame_read(&control->in, receive, control, &format, &body->data, &body->left);

    if (error && error != EAGAIN)
        fail(control, error);
    if (error)
        return 0;
    body->overrun = false;
    /* The type is the first half of the header. The size is then what is left of `body`. */
    return (uint16_t)wire_get_number(body, FRAME_HEADER_SIZE);
}

const char *control_failure(const struct control *control)
{
    if (tls_failure(control->tls))
        return tls_failure(control->tls);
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
