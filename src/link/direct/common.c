#include "link/direct/common.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

bool direct_find_limits(const struct channel_setup *setup, size_t wanted,
                        struct channel_limits *limits)
{
    (void)setup;
    *limits = (struct channel_limits){(uint32_t)MIN(wanted, 2 << 20), CHANNEL_WINDOW_MAX};
    return true;
}

struct direct *direct_create(size_t size, const struct channel_ops *ops, int fd,
                             struct channel_limits limits, struct poller *poller)
{
    struct direct *direct = calloc(1, size);

    if (!direct) {
        if (fd >= 0)
            close(fd);
        return FAIL(NULL, "out of memory");
    }
    direct->channel = (struct channel){.ops = ops,
                                       .limits = limits,
                                       .write_size = DIRECT_WRITE_MAX,
                                       .one_stream = true,
                                       .writes_in_order = true,
                                       .wakes = true};
    direct->poller = poller;
    direct->fd = fd;
    if (fd >= 0 && !poller_watch(poller, fd, EPOLLIN))
        direct_fail(direct, weft_last_error());
    return direct;
}

void direct_destroy(struct direct *direct)
{
    poller_forget(direct->poller, direct->fd);
    if (direct->fd >= 0)
        close(direct->fd);
    tls_close(direct->tls);
    free(direct->regions);
    free(direct);
}

bool direct_fail(struct direct *direct, const char *reason)
{
    if (!channel_failed(&direct->channel))
        text_copy(direct->channel.failure, sizeof direct->channel.failure, reason);
    poller_forget(direct->poller, direct->fd);
    return false;
}

void direct_fail_io(struct direct *direct, int error)
{
    if (tls_failure(direct->tls))
        weft_error_set("%s", tls_failure(direct->tls));
    else if (error == 0 || error == ESHUTDOWN || error == EPIPE || error == ECONNRESET)
        weft_error_set("the peer closed the connection");
    else
        weft_error_set("the direct path failed: %s", strerror(error));
    direct_fail(direct, weft_last_error());
}

size_t direct_received(struct direct *direct, ssize_t got)
{
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        direct_fail_io(direct, got == 0 ? 0 : errno);
    return (size_t)MAX(got, 0);
}

bool direct_expose(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys)
{
    struct direct *direct = (struct direct *)channel;
    struct link_region *all =
        reallocarray(direct->regions, (size_t)direct->region_count + count, sizeof *all);

    if (!all)
        return FAIL(false, "out of memory");
    direct->regions = all;
    for (uint32_t i = 0, key = 0; i < count; i++, key++) {
        while (key < direct->region_count && all[key].size > 0)
            key++;
        direct->region_count = MAX(direct->region_count, key + 1);
        all[key] = regions[i];
        keys[i] = (struct channel_key){.size = regions[i].size, .key = key, .handle = key};
    }
    return true;
}

void direct_revoke(struct channel *channel, const struct channel_key *keys, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        ((struct direct *)channel)->regions[keys[i].handle] = (struct link_region){0};
}

void direct_mute(struct channel *channel, const struct channel_key *keys, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        ((struct direct *)channel)->regions[keys[i].handle].base = NULL;
}

bool direct_place(struct direct *direct, uint64_t key, uint64_t offset, uint64_t size,
                  uint8_t **place)
{
    const struct link_region region =
        key < direct->region_count ? direct->regions[key] : (struct link_region){0};

    if (region.size == 0 || offset > region.size || size > region.size - offset)
        return direct_fail(direct, "the peer wrote outside its regions");
    *place = region.base ? region.base + offset : NULL;
    return true;
}

bool direct_expects_message(const struct direct *direct)
{
    return direct->landed_at != 0 && clock_now_ns() - direct->landed_at < POLLER_SPIN;
}
