/*
 * A landing is memory that any peer with its keys may write to, with no handshake, and that reports
 * each write's remote data. It is what a protocol without a control line needs of libfabric.
 */
#ifndef WEFT_LINK_OFI_LANDING_H
#define WEFT_LINK_OFI_LANDING_H

#include "link/ofi/channel.h"

struct ofi_landing {
    struct ofi_channel_config config;
    const struct link_region *regions;
    struct channel_key *keys; /* the caller's, one for each region */
    uint32_t count;
    struct ofi_exposure exposure; /* empty while it is shut */
    struct channel *channel;      /* on a connected provider, NULL between peers */
    uint64_t active_at;
};

/* The functions that return bool set the last error. `config` needs no limits and no domain. */
bool ofi_landing_open(struct ofi_landing *landing, const struct ofi_channel_config *config,
                      const struct link_region *regions, uint32_t count, struct channel_key *keys);
void ofi_landing_close(struct ofi_landing *landing);

/* Closes the keys and any connection; and opens the same keys again, if the provider lets it. */
void ofi_landing_shut(struct ofi_landing *landing);
bool ofi_landing_reopen(struct ofi_landing *landing);

/* Takes a connection, in place of any other. */
bool ofi_landing_accept(struct ofi_landing *landing, struct ofi_request *request, uint64_t now);
void ofi_landing_hang_up(struct ofi_landing *landing);

/* After the channel has failed: gets ready for the next peer. */
void ofi_landing_recover(struct ofi_landing *landing);

/* The data of the next write that has landed, if any. Afterwards, see if the channel has failed. */
bool ofi_landing_next(struct ofi_landing *landing, bool sweep, uint64_t now, uint32_t *data);

/* Whether another has landed behind it. */
bool ofi_landing_has_more(struct ofi_landing *landing);

/* Before sleeping: when to look again at the latest. */
uint64_t ofi_landing_deadline(struct ofi_landing *landing, uint64_t now);

/*
 * Whether a connectionless provider really delivers a write with remote data, as found by writing
 * to a landing in this process. It takes up to a second if the provider just stays silent.
 */
bool ofi_landing_trial(struct ofi_provider *provider);

#endif
