/*
 * An RMA window: memory that any peer with its keys may write to, without a handshake. The window
 * reports the remote CQ data of each write that lands. The target of the MXL SDK's protocol uses
 * it, since that protocol has no control connection.
 */
#pragma once

#include "link/ofi/channel.h"

struct ofi_window {
    struct ofi_channel_config config;
    const struct link_region *regions;
    struct channel_key *keys; /* the caller's, one for each region */
    uint32_t count;
    struct ofi_exposure exposure; /* empty while the keys are revoked */
    struct channel *channel;      /* on a connected provider, NULL between peers */
    uint64_t active_at;
};

/* The functions that return bool set the last error. `config` needs no limits and no domain. */
bool ofi_window_open(struct ofi_window *window, const struct ofi_channel_config *config,
                     const struct link_region *regions, uint32_t count, struct channel_key *keys);
void ofi_window_close(struct ofi_window *window);

/*
 * The first revokes the keys and closes any connection. The second registers the same keys again,
 * and fails on a provider that chooses its own.
 */
void ofi_window_revoke(struct ofi_window *window);
bool ofi_window_reopen(struct ofi_window *window);

/* Accepts a connection, and closes any earlier one. */
bool ofi_window_accept(struct ofi_window *window, struct ofi_request *request, uint64_t now);
void ofi_window_hang_up(struct ofi_window *window);

/* After the channel has failed: gets ready for the next peer. */
void ofi_window_recover(struct ofi_window *window);

/*
 * Gets the data of the next write that has landed, if any. Afterwards, check for channel failure.
 */
bool ofi_window_next(struct ofi_window *window, bool sweep, uint64_t now, uint32_t *data);

/* Whether another write has landed after that one. */
bool ofi_window_has_more(struct ofi_window *window);

/* Call this before sleeping. Returns the time by which to poll again. */
uint64_t ofi_window_deadline(struct ofi_window *window, uint64_t now);

/*
 * Tests whether a connectionless provider really delivers a write with remote CQ data, by writing
 * to a window in this process. It takes up to a second if the provider delivers nothing.
 */
bool ofi_window_trial(struct ofi_provider *provider);
