/* A gate is a passive endpoint: where the channels of a connected provider ask to come in. */
#ifndef WEFT_LINK_OFI_PASSIVE_H
#define WEFT_LINK_OFI_PASSIVE_H

#include "link/ofi/events.h"

struct ofi_passive {
    struct ofi_events events;
    struct fi_info *info;
    struct fid_pep *pep; /* NULL while closed */
    struct channel_address address;
};

struct ofi_request {
    struct ofi_passive *passive;
    struct fi_info *info; /* NULL once a channel has taken the request */
    uint64_t token;       /* 0 from a peer that is not Weft */
};

/* Port 0 is any. Sets the last error. */
bool ofi_passive_open(struct ofi_passive *passive, struct ofi_provider *provider, uint16_t port,
                      struct poller *poller);
void ofi_passive_close(struct ofi_passive *passive);

/* Finish each request, which rejects it unless a channel has taken it. */
bool ofi_passive_next(struct ofi_passive *passive, struct ofi_request *request);
void ofi_request_finish(struct ofi_request *request);

/* When to look again at the latest. */
uint64_t ofi_passive_deadline(struct ofi_passive *passive, uint64_t now);

#endif
