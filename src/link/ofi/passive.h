/*
 * A passive endpoint: the listening socket of a connected libfabric provider.
 *
 * A connection request from Weft carries the token that the listener gave out in its handshake, and
 * goes to whoever has reserved that token. A request from the MXL SDK carries none.
 */
#pragma once

#include <sys/queue.h>

#include "link/ofi/events.h"

struct ofi_passive {
    struct ofi_events events;
    struct fi_info *info;
    struct fid_pep *pep; /* NULL while closed */
    struct channel_address address;
    LIST_HEAD(, ofi_reservation) reservations;
};

struct ofi_request {
    struct ofi_passive *passive;
    struct fi_info *info; /* NULL once the request has been accepted or rejected */
    uint64_t token;       /* 0 from a peer that is not Weft */
};

struct ofi_reservation {
    LIST_ENTRY(ofi_reservation) siblings;
    uint64_t token;
    struct ofi_request request; /* has an `info` once it has arrived */
};

/* Port 0 means any free port. Sets the last error. Cancel all reservations before closing. */
bool ofi_passive_open(struct ofi_passive *passive, struct ofi_provider *provider, uint16_t port,
                      struct poller *poller);
void ofi_passive_close(struct ofi_passive *passive);

void ofi_passive_reserve(struct ofi_passive *passive, struct ofi_reservation *reservation,
                         uint64_t token);
void ofi_reservation_cancel(struct ofi_reservation *reservation);

/* Reads requests, and returns the next that nobody has reserved. The caller must finish it. */
bool ofi_passive_next(struct ofi_passive *passive, struct ofi_request *request);
void ofi_passive_reject_unreserved(struct ofi_passive *passive);

/* Rejects the request, unless a channel has accepted it. */
void ofi_request_finish(struct ofi_request *request);

/* Call this before sleeping. Returns the time by which to read requests again. */
uint64_t ofi_passive_deadline(struct ofi_passive *passive, uint64_t now);
