/*
 * The sending half of a direct stream.
 *
 * sendfile does not copy: the kernel refers to the source's pages until the receiving program has
 * read them, and no TCP acknowledgement shows when that is. A write that uses sendfile therefore
 * completes only when the receiver's answer comes. That would add a round trip to each frame, so a
 * far link copies everything. So does an encrypted one.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/memory.h"
#include "link/control.h"
#include "link/direct/stream.h"
#include "link/sigpipe.h"
#include "link/tcp.h"

enum {
    PIECES_MAX = 2 * CHANNEL_WINDOW_MAX
};

/* A smaller write is there sooner as a copy, which the receiver then finds in the cache. */
#define WORTH_LENDING ((size_t)1 << 20)

struct pending_record {
    uint8_t header[RECORD_HEADER_SIZE];
    const uint8_t *bytes;
    uint32_t size, source;
    bool has_buffer, by_reference;
};

struct stream_out {
    struct direct direct;
    uint64_t token;
    uint32_t watched; /* events */
    bool introduced;  /* the STREAM frame has been sent */
    bool lends;       /* it may send by reference */

    uint8_t *buffers;
    struct buffer_ring ring;

    /* Operation n is at (n - 1) % PIECES_MAX. The kernel has `sent` of them, and part of the next.
     */
    struct pending_record pieces[PIECES_MAX];
    uint64_t sent;
    size_t part_sent;
    int file; /* the source of that next one, or -1 */
    uint64_t answers;
};

static size_t buffers_size(const struct channel *channel)
{
    return (size_t)channel->limits.buffer_size * channel->limits.window;
}

static ssize_t send_file(int socket, int file, off_t offset, size_t size)
{
    const sigset_t before = sigpipe_block();
    const ssize_t sent = sendfile(socket, file, &offset, size);

    /* It can be raised by a call that has sent something, too. */
    sigpipe_restore(&before, sent != (ssize_t)size);
    return sent;
}

static void close_file(struct stream_out *out)
{
    if (out->file >= 0)
        close(out->file);
    out->file = -1;
}

/* A file is open only while it is being sent. One that cannot be opened is sent from memory. */
static ssize_t send_some(struct stream_out *out, const struct pending_record *piece)
{
    const struct link_memory *sources = out->direct.sources;
    const size_t header_sent = MIN(out->part_sent, RECORD_HEADER_SIZE),
                 done = out->part_sent - header_sent;

    if (piece->by_reference && out->part_sent == 0 && out->file < 0)
        out->file = sources->open(sources->context, piece->source, O_RDONLY);
    if (out->file >= 0 && header_sent == RECORD_HEADER_SIZE)
        return send_file(out->direct.fd, out->file,
                         piece->bytes + done - sources->regions[piece->source].base,
                         piece->size - done);

    struct iovec parts[] = {
        {(void *)(piece->header + header_sent), RECORD_HEADER_SIZE - header_sent},
        {(void *)(piece->bytes + done), piece->size - done}};
    if (out->file >= 0)
        return send(out->direct.fd, parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL | MSG_MORE);
    return tls_send(out->direct.tls, out->direct.fd, parts, COUNT_OF(parts));
}

static void send_pieces(struct stream_out *out)
{
    struct channel *channel = &out->direct.channel;

    while (out->sent < channel->posted && !channel_failed(channel)) {
        const struct pending_record *piece = &out->pieces[out->sent % PIECES_MAX];
        const ssize_t sent = send_some(out, piece);
        /* The source was cut short. Zeros fill the record, since other flows may follow it. */
        if ((sent == 0 || (sent < 0 && errno == EFAULT)) && weft_guard_contain(piece->bytes)) {
            close_file(out);
            continue;
        }
        if (sent <= 0) {
            if (sent == 0 || (errno != EAGAIN && errno != EINTR))
                direct_fail_io(&out->direct, sent == 0 ? ENODATA : errno);
            return;
        }
        out->part_sent += (size_t)sent;
        channel->moved += (size_t)sent;
        if (out->part_sent == RECORD_HEADER_SIZE + piece->size) {
            close_file(out);
            out->part_sent = 0;
            out->sent++;
        }
    }
}

static void retire(struct stream_out *out)
{
    struct channel *channel = &out->direct.channel;

    for (; channel->completed < out->sent; channel->completed++) {
        const struct pending_record *piece = &out->pieces[channel->completed % PIECES_MAX];
        if (piece->by_reference && out->answers == 0)
            return;
        out->answers -= piece->by_reference;
        out->ring.in_use -= piece->has_buffer;
    }
}

static void queue(struct stream_out *out, struct pending_record piece, struct stream_record record)
{
    record.size = piece.size;
    record_encode(&record, piece.header);
    out->pieces[out->direct.channel.posted++ % PIECES_MAX] = piece;
}

static void push(struct stream_out *out)
{
    send_pieces(out);
    retire(out);
}

static bool has_room(const struct channel *channel)
{
    return channel->posted - channel->completed + 2 <= PIECES_MAX;
}

static uint8_t *get_buffer(struct channel *channel)
{
    struct stream_out *out = (struct stream_out *)channel;

    if (!has_room(channel) || out->ring.in_use == channel->limits.window)
        return NULL;
    return out->buffers + (size_t)buffer_ring_peek(&out->ring) * channel->limits.buffer_size;
}

static struct pending_record take_buffer(struct stream_out *out, size_t size)
{
    const struct channel_limits *limits = &out->direct.channel.limits;
    const size_t buffer = buffer_ring_take(&out->ring, limits->window);

    return (struct pending_record){.bytes = out->buffers + buffer * limits->buffer_size,
                                   .size = (uint32_t)size,
                                   .has_buffer = true};
}

static void send_message(struct channel *channel, size_t size)
{
    struct stream_out *out = (struct stream_out *)channel;

    queue(out, take_buffer(out, size), (struct stream_record){.type = RECORD_MESSAGE});
    push(out);
}

static bool write_remote(struct channel *channel, const struct channel_write *write)
{
    struct stream_out *out = (struct stream_out *)channel;
    struct stream_record record = {RECORD_WRITE, 0, (uint32_t)write->to->key,
                                   (uint32_t)write->to_offset};

    if (!has_room(channel))
        return false;
    if (write->from == CHANNEL_BUFFER) {
        queue(out, take_buffer(out, write->size), record);
        push(out);
        return true;
    }

    const uint8_t *bytes = out->direct.sources->regions[write->from].base + write->from_offset;
    const uint32_t bulk =
        out->lends && write->size > WORTH_LENDING ? (uint32_t)(write->size - DIRECT_TAIL) : 0;
    if (bulk > 0)
        queue(out,
              (struct pending_record){
                  .bytes = bytes, .size = bulk, .source = write->from, .by_reference = true},
              (struct stream_record){RECORD_WRITE_AND_ANSWER, 0, record.key, record.offset});
    record.offset += bulk;
    queue(out, (struct pending_record){.bytes = bytes + bulk, .size = (uint32_t)write->size - bulk},
          record);
    push(out);
    return true;
}

static uint64_t unacknowledged(struct channel *channel)
{
    const struct stream_out *out = (const struct stream_out *)channel;

    return out->sent < channel->posted ? UINT64_MAX : tcp_unacknowledged(out->direct.fd);
}

static uint64_t smoothed_round_trip(struct channel *channel)
{
    return tcp_smoothed_round_trip(((const struct direct *)channel)->fd);
}

static uint64_t delivery_rate(struct channel *channel)
{
    return tcp_delivery_rate(((const struct direct *)channel)->fd);
}

static void read_answers(struct stream_out *out)
{
    uint8_t answers[PIECES_MAX];

    out->answers += direct_received(
        &out->direct, tls_receive(out->direct.tls, out->direct.fd, answers, sizeof answers));
}

/* Sends the STREAM frame, which tells the listener that this is no new control connection. */
static void introduce(struct stream_out *out)
{
    uint8_t frame[FRAME_HEADER_SIZE + 8];
    struct wire_out fields = {.data = frame, .size = sizeof frame};
    const int error = net_dial_result(out->direct.fd);

    if (error == EINPROGRESS)
        return;
    wire_put_u16(&fields, FRAME_STREAM);
    wire_put_u16(&fields, 8);
    wire_put_u64(&fields, out->token);
    if (error != 0 || send(out->direct.fd, frame, sizeof frame, MSG_NOSIGNAL) != sizeof frame) {
        direct_fail_io(&out->direct, error ? error : errno);
        return;
    }

    const uint64_t round_trip = tcp_round_trip(out->direct.fd);
    tcp_tune_for_media(out->direct.fd, round_trip);
    out->lends = !link_is_far(round_trip) && !out->direct.tls;
    out->introduced = true;
}

static void connect_stream(struct stream_out *out)
{
    if (!out->introduced)
        introduce(out);

    const int error = out->introduced ? tls_handshake(out->direct.tls) : EAGAIN;
    if (error == 0)
        out->direct.channel.up = true;
    else if (error != EAGAIN)
        direct_fail_io(&out->direct, error);
}

static void step(struct channel *channel, bool thorough)
{
    struct stream_out *out = (struct stream_out *)channel;

    if (channel_failed(channel))
        return;
    if (!channel->up) {
        connect_stream(out);
        return;
    }
    if (thorough || channel->completed < out->sent)
        read_answers(out);
    push(out);
}

static bool may_sleep(struct channel *channel)
{
    struct stream_out *out = (struct stream_out *)channel;
    const uint32_t events =
        !out->introduced || out->sent < channel->posted ? EPOLLIN | EPOLLOUT : EPOLLIN;

    if (events != out->watched && !channel_failed(channel))
        poller_watch(out->direct.poller, out->direct.fd, events);
    out->watched = events;
    return true;
}

static const char *use_sources(struct channel *channel, const struct link_memory *sources)
{
    ((struct direct *)channel)->sources = sources;
    return "";
}

static void close_channel(struct channel *channel)
{
    struct stream_out *out = (struct stream_out *)channel;

    close_file(out);
    if (out->buffers)
        munmap(out->buffers, buffers_size(channel));
    direct_destroy(&out->direct);
}

struct channel *stream_dial(int connected, const struct channel_setup *setup)
{
    static const struct channel_ops ops = {.step = step,
                                           .may_sleep = may_sleep,
                                           .close = close_channel,
                                           .buffer = get_buffer,
                                           .send = send_message,
                                           .write = write_remote,
                                           .unacknowledged = unacknowledged,
                                           .round_trip = smoothed_round_trip,
                                           .delivery_rate = delivery_rate,
                                           .use_sources = use_sources};
    struct net_address from = setup->local;

    net_set_port(&from, 0);
    const int fd = connected >= 0 ? connected : net_dial(&setup->peer, &from);
    struct stream_out *out =
        fd < 0 ? NULL
               : (struct stream_out *)direct_create(sizeof *out, &ops, fd, setup->limits,
                                                    setup->resources->poller);
    if (!out)
        return NULL;

    tcp_mark(fd, setup->resources->dscp);
    out->token = setup->token;
    out->watched = EPOLLIN;
    out->file = -1;
    out->buffers = memory_reserve(buffers_size(&out->direct.channel));
    if (out->buffers && stream_encrypt(&out->direct, setup, TLS_SENDS_MEDIA))
        return &out->direct.channel;
    close_channel(&out->direct.channel);
    return NULL;
}
