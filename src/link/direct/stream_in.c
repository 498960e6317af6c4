/* The receiving half of a direct stream. It reads a write from the socket into its destination. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/guard.h"
#include "base/memory.h"
#include "link/direct/stream.h"
#include "link/tcp.h"

/* Enough to take many small messages in one call, and little of a write that must then be moved. */
#define READ_AHEAD ((size_t)64 << 10)

struct stream_in {
    struct direct direct;

    uint8_t *bytes; /* read and not yet used: [start, end) */
    size_t capacity, start, end;

    /* The record being read. */
    struct stream_record record;
    bool has_record;
    size_t left; /* of a write */
    bool lent;   /* it is a message, and the caller has it */
};

/* Returns how much came, or 0. */
static size_t read_into(struct stream_in *in, uint8_t *place, size_t size)
{
    if (channel_failed(&in->direct.channel))
        return 0;

    ssize_t got = tls_receive(in->direct.tls, in->direct.fd, place, size);
    /* The destination was cut short. The record is still read, since other flows may follow it. */
    if (got < 0 && errno == EFAULT && weft_guard_contain(place))
        got = tls_receive(in->direct.tls, in->direct.fd, place, size);
    return direct_received(&in->direct, got);
}

/* Whether `size` bytes are at hand, after at most one read. */
static bool gather(struct stream_in *in, size_t size, bool may_read)
{
    const size_t held = in->end - in->start;
    if (held >= size || !may_read)
        return held >= size;

    memmove(in->bytes, in->bytes + in->start, held);
    in->start = 0;
    in->end = held + read_into(in, in->bytes + held, MAX(size - held, READ_AHEAD));
    return in->end >= size;
}

static bool begin_record(struct stream_in *in)
{
    struct stream_record *record = &in->record;

    record_decode(in->bytes + in->start, record);
    if (record->type != RECORD_WRITE && record->type != RECORD_WRITE_AND_ANSWER &&
        (record->type != RECORD_MESSAGE || record->size > in->direct.channel.limits.buffer_size))
        return direct_fail(&in->direct, "the peer sent a malformed record");
    in->start += RECORD_HEADER_SIZE;
    in->left = record->size;
    in->has_record = true;
    return true;
}

static void land(struct stream_in *in, uint8_t *place, bool may_read)
{
    size_t got = MIN(in->left, in->end - in->start);

    memcpy(place, in->bytes + in->start, got);
    in->start += got;
    do {
        place += got;
        in->left -= got;
    } while (in->left > 0 && may_read && (got = read_into(in, place, in->left)) > 0);
}

static void discard(struct stream_in *in, bool may_read)
{
    while (in->left > 0 && gather(in, 1, may_read)) {
        const size_t got = MIN(in->left, in->end - in->start);
        in->start += got;
        in->left -= got;
    }
}

/* The key is looked up each time, as it may have been closed since the write began. */
static bool finish_write(struct stream_in *in, bool may_read)
{
    const struct stream_record *record = &in->record;
    uint8_t *place = NULL;

    if (!direct_place(&in->direct, record->key, record->offset, record->size, &place))
        return false;
    if (place)
        land(in, place + record->size - in->left, may_read);
    else
        discard(in, may_read);
    if (in->left > 0)
        return false;

    if (record->type == RECORD_WRITE_AND_ANSWER &&
        tls_send(in->direct.tls, in->direct.fd, &(struct iovec){(char[]){0}, 1}, 1) != 1)
        direct_fail_io(&in->direct, errno);
    in->direct.landed_at = clock_now_ns();
    in->has_record = false;
    return true;
}

/* Lands writes up to the next message. Returns whether that is whole. */
static bool reach_message(struct stream_in *in, bool may_read)
{
    for (;;) {
        if (!in->has_record && !(gather(in, RECORD_HEADER_SIZE, may_read) && begin_record(in)))
            return false;
        if (in->record.type == RECORD_MESSAGE)
            return gather(in, in->record.size, may_read);
        if (!finish_write(in, may_read))
            return false;
    }
}

static void step(struct channel *channel, bool thorough)
{
    (void)thorough;
    reach_message((struct stream_in *)channel, true);
}

static bool receive(struct channel *channel, struct channel_message *message)
{
    struct stream_in *in = (struct stream_in *)channel;

    if (in->lent || !reach_message(in, false))
        return false;
    *message = (struct channel_message){.bytes = in->bytes + in->start, .size = in->record.size};
    in->lent = true;
    in->direct.landed_at = 0;
    return true;
}

static void release(struct channel *channel, uint32_t buffer)
{
    struct stream_in *in = (struct stream_in *)channel;

    (void)buffer;
    in->start += in->record.size;
    in->lent = in->has_record = false;
}

static bool may_sleep(struct channel *channel)
{
    struct stream_in *in = (struct stream_in *)channel;

    return !reach_message(in, false) && !direct_expects_message(&in->direct) &&
           !tls_has_input(in->direct.tls);
}

static void close_channel(struct channel *channel)
{
    struct stream_in *in = (struct stream_in *)channel;

    if (in->bytes)
        munmap(in->bytes, in->capacity);
    direct_destroy(&in->direct);
}

struct channel *stream_accept(int fd, const struct channel_setup *setup)
{
    static const struct channel_ops ops = {.step = step,
                                           .may_sleep = may_sleep,
                                           .close = close_channel,
                                           .receive = receive,
                                           .release = release,
                                           .expose = direct_expose,
                                           .revoke = direct_revoke,
                                           .mute = direct_mute};
    struct poller *poller = setup->resources->poller;
    struct stream_in *in =
        (struct stream_in *)direct_create(sizeof *in, &ops, fd, setup->limits, poller);
    if (!in)
        return NULL;

    tcp_tune_for_media(fd, tcp_round_trip(fd));
    poller_watch_data(poller, fd);
    in->direct.channel.up = true;
    in->capacity = setup->limits.buffer_size + READ_AHEAD;
    in->bytes = memory_reserve(in->capacity);
    if (in->bytes && stream_encrypt(&in->direct, setup, TLS_CLIENT | TLS_READS_MEDIA))
        return &in->direct.channel;
    close_channel(&in->direct.channel);
    return NULL;
}
