#include "link/ofi/events.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "link/handshake.h"

int ofi_watch(struct poller *poller, struct fid *queue)
{
    int fd = -1;

    return fi_control(queue, FI_GETWAIT, &fd) == 0 && poller_watch(poller, fd, EPOLLIN) ? fd : -1;
}

bool ofi_may_sleep(const struct ofi_provider *provider, struct fid *queue, int fd)
{
    return fd < 0 || fi_trywait(provider->fabric, &queue, 1) != -FI_EAGAIN;
}

bool ofi_events_open(struct ofi_events *events, struct ofi_provider *provider,
                     struct poller *poller)
{
    struct fi_eq_attr attributes = {.size = 64, .wait_obj = FI_WAIT_FD};
    struct fid_eq *eq;

    *events = (struct ofi_events){.provider = provider, .poller = poller, .fd = -1};
    if (poller && fi_eq_open(provider->fabric, &attributes, &eq, NULL) == 0) {
        events->fd = ofi_watch(poller, &eq->fid);
    } else {
        attributes.wait_obj = FI_WAIT_NONE;
        if (!OFI_TRY(provider, fi_eq_open, provider->fabric, &attributes, &eq, NULL))
            return false;
    }
    events->eq = eq;
    return true;
}

void ofi_events_close(struct ofi_events *events)
{
    if (!events->eq)
        return;
    poller_forget(events->poller, events->fd);
    OFI_CLOSE(events->eq);
    events->eq = NULL;
}

void ofi_put_token(uint8_t data[OFI_TOKEN_SIZE], uint64_t token)
{
    struct wire_out out = {.data = data, .size = OFI_TOKEN_SIZE};

    wire_put_u32(&out, HANDSHAKE_MAGIC);
    wire_put_u64(&out, token);
}

/* verbs pads the data of a request, even of one that has none. */
static uint64_t get_token(const uint8_t *data, size_t size)
{
    struct wire_in in = {.data = data, .left = size};

    return wire_get_u32(&in) == HANDSHAKE_MAGIC ? wire_get_u64(&in) : 0;
}

bool ofi_events_read(struct ofi_events *events, struct ofi_event *event)
{
    union {
        struct fi_eq_cm_entry entry;
        uint8_t room[sizeof(struct fi_eq_cm_entry) + 256];
    } read;

    *event = (struct ofi_event){0};
    const ssize_t size = fi_eq_read(events->eq, &event->type, &read, sizeof read, 0);
    if (size == -FI_EAVAIL) {
        struct fi_eq_err_entry failure = {0};
        fi_eq_readerr(events->eq, &failure, 0);
        event->about = failure.fid;
        event->error = failure.err ? abs(failure.err) : FI_EOTHER;
        return true;
    }
    if (size < (ssize_t)sizeof read.entry)
        return false;
    event->about = read.entry.fid;
    if (event->type == FI_CONNREQ) {
        event->info = read.entry.info;
        event->token = get_token(read.entry.data, (size_t)size - sizeof read.entry);
    }
    return true;
}
