/* The receiving half of direct shared memory. It checks everything that it reads from the queue. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/guard.h"
#include "base/pages.h"
#include "base/random.h"
#include "link/direct/copy.h"
#include "link/direct/shared.h"

/* One of the sender's files, as long as it was when it came. If it was empty, it has no base. */
struct shared_source {
    struct link_region region;
    struct guard guard;
};

struct shared_in {
    struct direct direct;
    uint64_t token;
    int listener; /* until the sender has called; then -1 */
    struct net_address address;

    struct shared_queue *queue;
    struct shared_source **sources;
    uint32_t source_count;
    uint64_t taken;
    struct shared_entry message; /* the next, if its type is not 0 */
    bool lent;
};

/* ---- The socket ---- */

static void stop_listening(struct shared_in *in)
{
    if (in->listener < 0)
        return;
    poller_forget(in->direct.poller, in->listener);
    close(in->listener);
    unlink(in->address.local.sun_path);
    in->listener = -1;
}

static void accept_sender(struct shared_in *in)
{
    in->direct.fd = net_accept(in->listener);
    if (in->direct.fd < 0 && errno == EAGAIN)
        return;
    if (in->direct.fd < 0 || !poller_watch(in->direct.poller, in->direct.fd, EPOLLIN))
        direct_fail(&in->direct, weft_last_error());
    stop_listening(in);
}

static bool map_file(int file, int protection, int flags, struct link_region *region)
{
    struct stat status;

    if (file < 0 || fstat(file, &status) != 0)
        return false;
    void *base = status.st_size ? pages_map(file, (size_t)status.st_size, protection, flags) : NULL;
    if (base != MAP_FAILED)
        *region = (struct link_region){base, (size_t)status.st_size};
    return base != MAP_FAILED;
}

static bool map_queue(struct shared_in *in, uint64_t token, int file)
{
    const int seals = fcntl(file, F_GET_SEALS);
    struct link_region queue;

    if (in->queue || token != in->token || seals < 0 || !(seals & F_SEAL_SHRINK) ||
        !map_file(file, PROT_READ | PROT_WRITE, 0, &queue))
        return false;
    if (queue.size != shared_size(&in->direct.channel.limits)) {
        munmap(queue.base, queue.size);
        return false;
    }
    in->queue = (struct shared_queue *)queue.base;
    in->direct.channel.up = true;
    return true;
}

static bool map_source(struct shared_in *in, uint64_t region, int file)
{
    if (!in->queue || region >= LINK_REGIONS_MAX)
        return false;
    if (region >= in->source_count) {
        struct shared_source **grown = reallocarray(in->sources, region + 1, sizeof(void *));
        if (!grown)
            return false;
        memset(grown + in->source_count, 0, (region + 1 - in->source_count) * sizeof(void *));
        in->sources = grown;
        in->source_count = (uint32_t)region + 1;
    }
    if (in->sources[region])
        return false;

    struct shared_source *source = in->sources[region] = calloc(1, sizeof *source);
    return source && map_file(file, PROT_READ, MAP_POPULATE, &source->region) &&
           (!source->region.base ||
            weft_guard_add(&source->guard, source->region.base, source->region.size));
}

static void unmap_sources(struct shared_in *in, uint64_t first, uint64_t count)
{
    for (uint64_t i = first; i < MIN(first + count, in->source_count); i++) {
        struct shared_source *source = in->sources[i];
        if (!source)
            continue;
        weft_guard_clear(&source->guard);
        if (source->region.base)
            munmap(source->region.base, source->region.size);
        free(source);
        in->sources[i] = NULL;
    }
}

static void read_packets(struct shared_in *in)
{
    struct packet packet;
    int file;

    while (packet_receive(&in->direct, &packet, &file)) {
        if ((packet.type == PACKET_QUEUE && !map_queue(in, packet.value, file)) ||
            (packet.type == PACKET_SOURCE && !map_source(in, packet.value, file)))
            direct_fail(&in->direct, "the peer shared memory that cannot be mapped");
        if (packet.type == PACKET_FORGET)
            unmap_sources(in, packet.value >> 32, (uint32_t)packet.value);
        if (file >= 0)
            close(file);
    }
}

/* ---- The queue ---- */

static bool has_source(const struct shared_in *in, uint32_t region)
{
    return region < in->source_count && in->sources[region];
}

/* The buffer that holds the bytes of a message or a write, or NULL. */
static const uint8_t *buffer_of(struct shared_in *in, const struct shared_entry *entry)
{
    const struct channel_limits *limits = &in->direct.channel.limits;

    return (entry->type == ENTRY_MESSAGE || entry->type == ENTRY_WRITE) &&
                   entry->from < limits->window && entry->size <= limits->buffer_size
               ? shared_buffer(in->queue, limits, entry->from)
               : NULL;
}

/* Returns false if the source does not have all the bytes, as when its file was cut short. */
static bool pull(const struct shared_source *source, const struct shared_entry *entry,
                 uint8_t *place)
{
    const struct link_region *region = &source->region;

    if (!region->base || (uint64_t)entry->from_offset + entry->size > region->size)
        return false;
    copy_streaming(place, region->base + entry->from_offset, entry->size);
    guard_probe(&source->guard, 0);
    return !guard_is_damaged(&source->guard);
}

/*
 * The sender may yet vouch for a pull that failed. So its destination is given up as damaged, which
 * spares the other flows of the link.
 */
static bool land(struct shared_in *in, const struct shared_entry *entry)
{
    if (entry->type == ENTRY_PULL && !has_source(in, entry->from))
        read_packets(in);

    const uint8_t *buffer = buffer_of(in, entry);
    if (!buffer && !(entry->type == ENTRY_PULL && has_source(in, entry->from)))
        return direct_fail(&in->direct, "the peer queued a malformed entry");
    uint8_t *place = NULL;
    if (!direct_place(&in->direct, entry->key, entry->offset, entry->size, &place))
        return false;
    if (!place)
        return true;
    if (buffer)
        copy_streaming(place, buffer, entry->size);
    return buffer || pull(in->sources[entry->from], entry, place) || weft_guard_contain(place) ||
           direct_fail(&in->direct, "the peer queued a malformed entry");
}

static void finish_entry(struct shared_in *in)
{
    shared_publish(&in->direct, &in->queue->receiver, &in->queue->sender, ++in->taken);
}

/* Lands writes up to the next message, or a queue's worth. Returns whether there is a message. */
static bool reach_message(struct shared_in *in)
{
    for (int i = 0; i < SHARED_ENTRIES && in->queue && in->message.type == 0; i++) {
        if (atomic_load(&in->queue->sender.count) <= in->taken)
            return false;

        struct shared_entry entry;
        memcpy(&entry, &in->queue->entries[in->taken % SHARED_ENTRIES], sizeof entry);
        atomic_signal_fence(memory_order_seq_cst); /* or the compiler may read the queue again */
        if (entry.type == ENTRY_MESSAGE && buffer_of(in, &entry)) {
            in->message = entry;
            break;
        }
        if (!land(in, &entry))
            return false;
        in->direct.landed_at = clock_now_ns();
        finish_entry(in);
    }
    return in->message.type != 0;
}

static void step(struct channel *channel, bool thorough)
{
    struct shared_in *in = (struct shared_in *)channel;

    if (in->listener >= 0)
        accept_sender(in);
    if (in->direct.fd >= 0 && (thorough || !channel->up))
        read_packets(in);
}

static bool receive(struct channel *channel, struct channel_message *message)
{
    struct shared_in *in = (struct shared_in *)channel;

    if (in->lent || !reach_message(in))
        return false;
    *message =
        (struct channel_message){.bytes = buffer_of(in, &in->message), .size = in->message.size};
    in->lent = true;
    in->direct.landed_at = 0;
    return true;
}

static void release(struct channel *channel, uint32_t buffer)
{
    struct shared_in *in = (struct shared_in *)channel;

    (void)buffer;
    in->message.type = 0;
    in->lent = false;
    finish_entry(in);
}

static bool may_sleep(struct channel *channel)
{
    struct shared_in *in = (struct shared_in *)channel;

    return !in->queue || channel_failed(channel) ||
           (!direct_expects_message(&in->direct) &&
            shared_arm(&in->queue->receiver, &in->queue->sender, in->taken));
}

/* The writes to new keys may reuse the numbers of sources that the sender has since dropped. */
static bool expose(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys)
{
    step(channel, true);
    return direct_expose(channel, regions, count, keys);
}

static void get_address(struct channel *channel, struct channel_address *address)
{
    const char *path = ((struct shared_in *)channel)->address.local.sun_path;

    *address = (struct channel_address){.size = (uint16_t)strlen(path)};
    memcpy(address->bytes, path, address->size);
}

static void close_channel(struct channel *channel)
{
    struct shared_in *in = (struct shared_in *)channel;

    stop_listening(in);
    if (in->queue)
        munmap(in->queue, shared_size(&channel->limits));
    unmap_sources(in, 0, in->source_count);
    free(in->sources);
    direct_destroy(&in->direct);
}

static bool start_listening(struct shared_in *in)
{
    char path[64];
    uint64_t unique;

    if (!random_fill(&unique, sizeof unique))
        return false;
    snprintf(path, sizeof path, "/dev/shm/weft-%016" PRIx64 ".link", unique);
    in->listener = net_unix(path, &in->address) ? net_listen(&in->address) : -1;
    return in->listener >= 0 && poller_watch(in->direct.poller, in->listener, EPOLLIN);
}

struct channel *shared_accept(uint64_t token, struct channel_limits limits, struct poller *poller)
{
    static const struct channel_ops ops = {.step = step,
                                           .may_sleep = may_sleep,
                                           .close = close_channel,
                                           .address = get_address,
                                           .receive = receive,
                                           .release = release,
                                           .expose = expose,
                                           .revoke = direct_revoke,
                                           .mute = direct_mute};
    struct shared_in *in = (struct shared_in *)direct_create(sizeof *in, &ops, -1, limits, poller);
    if (!in)
        return NULL;

    in->token = token;
    in->listener = -1;
    if (start_listening(in))
        return &in->direct.channel;
    close_channel(&in->direct.channel);
    return NULL;
}
