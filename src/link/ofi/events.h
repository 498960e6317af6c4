/* A libfabric event queue, which reports connections and disconnections. A poller watches it. */
#pragma once

#include <rdma/fi_eq.h>

#include "link/ofi/provider.h"
#include "link/poller.h"

struct ofi_events {
    struct ofi_provider *provider;
    struct poller *poller;
    struct fid_eq *eq;
    int fd; /* -1 if the provider has none to wait on */
};

struct ofi_event {
    uint32_t type; /* FI_CONNREQ, FI_CONNECTED, FI_SHUTDOWN, ... */
    const struct fid *about;
    int error;            /* if not 0, only `about` is valid */
    struct fi_info *info; /* of a request; the caller frees it */
    uint64_t token;       /* that came with a request, or 0 */
};

/* Without a `poller` the queue has no descriptor. */
bool ofi_events_open(struct ofi_events *events, struct ofi_provider *provider,
                     struct poller *poller);
void ofi_events_close(struct ofi_events *events);
bool ofi_events_read(struct ofi_events *events, struct ofi_event *event);

/* The private data of a connection request: a magic number and the token. */
enum {
    OFI_TOKEN_SIZE = 12
};
void ofi_put_token(uint8_t data[OFI_TOKEN_SIZE], uint64_t token);

/* Has the poller watch a queue's descriptor. Returns it, or -1 if there is none. */
int ofi_watch(struct poller *poller, struct fid *queue);

/* Whether a queue is empty, and its descriptor `fd` will tell when that changes. */
bool ofi_may_sleep(const struct ofi_provider *provider, struct fid *queue, int fd);
