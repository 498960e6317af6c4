/*
 * A landing is memory that any peer with its keys may write to, with no handshake, and that reports
 * each write's remote data. It is what a protocol without a control line needs of libfabric.
 */
#ifndef WEFT_LINK_OFI_WINDOW_H
#define WEFT_LINK_OFI_WINDOW_H

#include "link/ofi/channel.h"

struct ofi_window {
    struct ofi_channel_config config;
    const struct link_region *regions;
    struct channel_key *keys; /* the caller's, one for each region */
    uint32_t count;
    struct ofi_exposure exposure; /* empty while it is shut */
    struct channel *channel;      /* on a connected provider, NULL between peers */
    uint64_t active_at;
};

/* The functions that return bool set the last error. `config` needs no limits and no domain. */
bool ofi_window_open(struct ofi_window *window, const struct ofi_channel_config *config,
                     const struct link_region *regions, uint32_t count, struct channel_key *keys);
void ofi_window_close(struct ofi_window *window);

/* Closes the keys and any connection; and opens the same keys again, if the provider lets it. */
void ofi_window_revoke(struct ofi_window *window);
bool ofi_window_reopen(struct ofi_window *window);

/* Takes a connection, in place of any other. */
bool ofi_window_accept(struct ofi_window *window, struct ofi_request *request, uint64_t now);
void ofi_window_hang_up(struct ofi_window *window);

/* After the channel has failed: gets ready for the next peer. */
void ofi_window_recover(struct ofi_window *window);

/* The data of the next write that has landed, if any. Afterwards, see if the channel has failed. */
bool ofi_window_next(struct ofi_window *window, bool sweep, uint64_t now, uint32_t *data);

/* Whether another has landed behind it. */
bool ofi_window_has_more(struct ofi_window *window);

/* Before sleeping: when to look again at the latest. */
uint64_t ofi_window_deadline(struct ofi_window *window, uint64_t now);

/*
 * Whether a connectionless provider really delivers a write with remote data, as found by writing
 * to a landing in this process. It takes up to a second if the provider just stays silent.
 */
bool ofi_window_trial(struct ofi_provider *provider);

#endif
