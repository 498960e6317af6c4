/*
 * The direct shared-memory back end: its table, and the packets and wake-ups that both halves use.
 */
#include "link/direct/shared.h"

#include <string.h>
#include <sys/socket.h>

#include "link/handshake.h"

_Static_assert(sizeof(struct shared_queue) <= SHARED_BUFFERS_OFFSET,
               "the buffers follow the queue");

union ancillary {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

bool packet_send(int socket, struct packet packet, int file)
{
    union ancillary ancillary = {.room = {0}};
    struct iovec part = {&packet, sizeof packet};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (file >= 0) {
        ancillary.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&ancillary.header), &file, sizeof file);
        message.msg_control = &ancillary;
        message.msg_controllen = sizeof ancillary;
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof packet;
}

bool packet_receive(struct direct *direct, struct packet *packet, int *file)
{
    union ancillary ancillary;
    struct iovec part = {packet, sizeof *packet};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &ancillary,
                             .msg_controllen = CMSG_LEN(sizeof *file)};

    *file = -1;
    *packet = (struct packet){0};
    if (channel_failed(&direct->channel))
        return false;
    const size_t got = direct_received(direct, recvmsg(direct->fd, &message, MSG_CMSG_CLOEXEC));
    if (got > 0 && CMSG_FIRSTHDR(&message) && ancillary.header.cmsg_type == SCM_RIGHTS)
        memcpy(file, CMSG_DATA(&ancillary.header), sizeof *file);
    return got > 0;
}

/*
 * Each end stores its own word and then loads the other's, all sequentially consistent. So either
 * the sleeper sees the new count, or the publisher sees that it sleeps.
 */
void shared_publish(struct direct *direct, struct shared_end *own, struct shared_end *other,
                    uint64_t count)
{
    atomic_store(&own->count, count);
    if (atomic_load(&other->sleeps) && atomic_exchange(&other->sleeps, 0))
        packet_send(direct->fd, (struct packet){PACKET_WAKE, 0}, -1);
}

bool shared_arm(struct shared_end *own, const struct shared_end *other, uint64_t seen)
{
    atomic_store(&own->sleeps, 1);
    return atomic_load(&other->count) == seen;
}

/* ---- The back end ---- */

static bool needs_libfabric(const char *node)
{
    (void)node;
    return false;
}

static bool dial(struct channel_setup *setup, const struct channel_address *address)
{
    setup->channel = shared_dial(address, setup->token, setup->limits, setup->resources->poller);
    return setup->channel != NULL;
}

/* The channel has a Unix socket of its own and accepts the peer there, so it needs no `accept`. */
static bool start_listening(struct channel_setup *setup, struct channel_address *address)
{
    setup->channel = shared_accept(setup->token, setup->limits, setup->resources->poller);
    if (setup->channel)
        setup->channel->ops->address(setup->channel, address);
    return setup->channel != NULL;
}

const struct backend shared_backend = {
    .provider = "shm",
    .flag = OFFER_DIRECT,
    .remark = DIRECT_REMARK,
    .needs_libfabric = needs_libfabric,
    .limits = direct_find_limits,
    .dial = dial,
    .listen = start_listening,
};
