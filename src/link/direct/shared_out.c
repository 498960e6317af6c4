/* The sending half of direct shared memory. It creates the queue, and passes the source's files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "link/direct/shared.h"

/* This many files are passed at the start, so that a usual ring is mapped before media flows. */
enum {
    SOURCES_SHARED_AT_ONCE = 32
};

struct shared_out {
    struct direct direct;
    struct shared_queue *queue;
    struct buffer_ring ring;
    bool is_pull[SHARED_ENTRIES];
    uint64_t taken;
    bool starved;     /* there was no room, and nothing has been taken since */
    bool *has_source; /* for each region: the receiver has its file */
};

static void catch_up(struct shared_out *out)
{
    struct channel *channel = &out->direct.channel;
    const uint64_t taken = atomic_load(&out->queue->receiver.count);

    for (; out->taken < MIN(taken, channel->posted); out->taken++) {
        out->ring.in_use -= !out->is_pull[out->taken % SHARED_ENTRIES];
        out->starved = false;
        channel->moved++;
    }
    /* What is in a buffer no longer depends on this process. */
    while (channel->completed < channel->posted &&
           (channel->completed < out->taken || !out->is_pull[channel->completed % SHARED_ENTRIES]))
        channel->completed++;
}

static bool has_room(struct shared_out *out, uint32_t buffers)
{
    const struct channel *channel = &out->direct.channel;

    catch_up(out);
    out->starved = out->ring.in_use + buffers > channel->limits.window ||
                   channel->posted - out->taken + buffers + 1 > SHARED_ENTRIES;
    return !out->starved;
}

static void post(struct shared_out *out, struct shared_entry entry)
{
    struct channel *channel = &out->direct.channel;
    const size_t place = channel->posted % SHARED_ENTRIES;

    out->is_pull[place] = entry.type == ENTRY_PULL;
    if (entry.type != ENTRY_PULL)
        entry.from = buffer_ring_take(&out->ring, channel->limits.window);
    if (entry.type != ENTRY_PULL && channel->completed == channel->posted)
        channel->completed++;
    out->queue->entries[place] = entry;
    shared_publish(&out->direct, &out->queue->sender, &out->queue->receiver, ++channel->posted);
}

static uint8_t *next_buffer(struct shared_out *out)
{
    return shared_buffer(out->queue, &out->direct.channel.limits, buffer_ring_peek(&out->ring));
}

static uint8_t *get_buffer(struct channel *channel)
{
    struct shared_out *out = (struct shared_out *)channel;

    return has_room(out, 1) ? next_buffer(out) : NULL;
}

static void send_message(struct channel *channel, size_t size)
{
    post((struct shared_out *)channel,
         (struct shared_entry){.type = ENTRY_MESSAGE, .size = (uint32_t)size});
}

static size_t tail_size(const struct channel *channel)
{
    return MIN(DIRECT_TAIL, (size_t)channel->limits.buffer_size * MIN(channel->limits.window, 2));
}

/* Passes a region's file. If that fails, as when the file is gone, later writes go as copies. */
static bool share_source(struct shared_out *out, uint32_t region)
{
    const struct link_memory *sources = out->direct.sources;
    if (out->has_source[region])
        return true;

    const int file = sources->open(sources->context, region, O_RDONLY);
    if (file >= 0) {
        out->has_source[region] =
            packet_send(out->direct.fd, (struct packet){PACKET_SOURCE, region}, file);
        close(file);
    }
    if (!out->has_source[region])
        out->direct.channel.write_size = tail_size(&out->direct.channel);
    return out->has_source[region];
}

static bool write_remote(struct channel *channel, const struct channel_write *write)
{
    struct shared_out *out = (struct shared_out *)channel;
    struct shared_entry entry = {.type = ENTRY_WRITE,
                                 .size = (uint32_t)write->size,
                                 .from = write->from,
                                 .from_offset = (uint32_t)write->from_offset,
                                 .key = (uint32_t)write->to->key,
                                 .offset = (uint32_t)write->to_offset};
    if (write->from == CHANNEL_BUFFER) {
        post(out, entry);
        return true;
    }

    const size_t tail = MIN(write->size, tail_size(channel)), piece = channel->limits.buffer_size;
    size_t done = write->size - tail;
    if (!has_room(out, (uint32_t)howmany(tail, piece)) ||
        (done > 0 && !share_source(out, write->from)))
        return false;

    if (done > 0) {
        struct shared_entry pull = entry;
        pull.type = ENTRY_PULL;
        pull.size = (uint32_t)done;
        post(out, pull);
    }
    const uint8_t *bytes = out->direct.sources->regions[write->from].base + write->from_offset;
    for (; done < write->size; done += entry.size) {
        entry.size = (uint32_t)MIN(piece, write->size - done);
        entry.offset = (uint32_t)(write->to_offset + done);
        memcpy(next_buffer(out), bytes + done, entry.size);
        post(out, entry);
    }
    return true;
}

static const char *use_sources(struct channel *channel, const struct link_memory *sources)
{
    struct shared_out *out = (struct shared_out *)channel;

    out->direct.sources = sources;
    out->has_source = calloc(sources->count, sizeof *out->has_source);
    if (!out->has_source)
        direct_fail_io(&out->direct, ENOMEM);
    for (uint32_t i = 0; out->has_source && i < MIN(sources->count, SOURCES_SHARED_AT_ONCE); i++)
        if (sources->regions[i].size > tail_size(channel))
            share_source(out, i);
    return "";
}

static void drop_sources(struct channel *channel, uint32_t first, uint32_t count)
{
    struct shared_out *out = (struct shared_out *)channel;

    if (!out->has_source || !memchr(&out->has_source[first], true, count))
        return;
    memset(&out->has_source[first], false, count);
    if (!packet_send(out->direct.fd, (struct packet){PACKET_FORGET, (uint64_t)first << 32 | count},
                     -1))
        direct_fail_io(&out->direct, errno);
}

static void step(struct channel *channel, bool thorough)
{
    struct shared_out *out = (struct shared_out *)channel;
    struct packet packet;
    int file;

    if (thorough && packet_receive(&out->direct, &packet, &file) && file >= 0)
        close(file);
    catch_up(out);
}

static bool may_sleep(struct channel *channel)
{
    struct shared_out *out = (struct shared_out *)channel;

    return channel_failed(channel) || (!channel_busy(channel) && !out->starved) ||
           shared_arm(&out->queue->sender, &out->queue->receiver, out->taken);
}

static uint64_t unacknowledged(struct channel *channel)
{
    (void)channel;
    return 0;
}

static void close_channel(struct channel *channel)
{
    struct shared_out *out = (struct shared_out *)channel;

    if (out->queue)
        munmap(out->queue, shared_size(&channel->limits));
    free(out->has_source);
    direct_destroy(&out->direct);
}

/* The memfd is sealed against shrinking, so that the receiver cannot be made to fault on it. */
static bool share_queue(struct shared_out *out, uint64_t token)
{
    const size_t size = shared_size(&out->direct.channel.limits);
    const int file = memfd_create("weft-link", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *mapping = MAP_FAILED;

    if (file >= 0 && ftruncate(file, (off_t)size) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    out->queue = mapping == MAP_FAILED ? NULL : mapping;

    const bool shared =
        out->queue && packet_send(out->direct.fd, (struct packet){PACKET_QUEUE, token}, file);
    if (!shared)
        weft_error_set("cannot share memory with the peer: %m");
    if (file >= 0)
        close(file);
    return shared;
}

struct channel *shared_dial(const struct channel_address *to, uint64_t token,
                            struct channel_limits limits, struct poller *poller)
{
    static const struct channel_ops ops = {.step = step,
                                           .may_sleep = may_sleep,
                                           .close = close_channel,
                                           .buffer = get_buffer,
                                           .send = send_message,
                                           .write = write_remote,
                                           .unacknowledged = unacknowledged,
                                           .use_sources = use_sources,
                                           .drop_sources = drop_sources};
    char path[CHANNEL_ADDRESS_MAX + 1] = "";
    struct net_address address;

    memcpy(path, to->bytes, to->size);
    const int fd = net_unix(path, &address) ? net_dial(&address, &(struct net_address){0}) : -1;
    struct shared_out *out =
        fd < 0 ? NULL : (struct shared_out *)direct_create(sizeof *out, &ops, fd, limits, poller);
    if (!out)
        return NULL;

    out->direct.channel.up = true;
    if (share_queue(out, token))
        return &out->direct.channel;
    close_channel(&out->direct.channel);
    return NULL;
}
