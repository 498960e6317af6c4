/*
 * Lets many initiators share one link to as many targets: a lane (link/lane/records.h). These calls
 * are exported for `weft serve` and `weft pull` alone, and may change with any release.
 *
 * A lane and all its targets or initiators may be used by only one thread at a time. They have no
 * descriptors of their own, and take only the non-blocking calls of the Fabrics API. The lane does
 * their I/O when it is served, and calls `wake` for each that then needs a read or a progress call.
 * Destroy them before their lane.
 */
#pragma once

#include <weft/fabrics.h>

#include "link/lane/peer.h"

struct weft_lane_config {
    mxlFabricsInterfaceConfig interface; /* this and `options` are as for a Setup call */
    const char *options;
    bool is_for_video;
};

struct weft_lane_waker {
    void (*wake)(void *context);
    void *context;
    /* For a target with "paths". Any thread may call it, and it must only arrange a later `wake`.
     */
    void (*nudge)(void *context);
};

/* ---- The receiving end. Functions that fail set the last error. ---- */

struct weft_lane_in;

/* Listens on a port, as a target does. The caller frees `info`, which all its targets share. */
struct weft_lane_in *weft_lane_in_open(const struct weft_lane_config *config,
                                       mxlFabricsTargetInfo *info);
void weft_lane_in_close(struct weft_lane_in *lane); /* takes NULL */

/* From now on it also calls the sending end (link/call.h), at this IP address and port. */
bool weft_lane_in_call(struct weft_lane_in *lane, const char *host, uint16_t port);

/* Call this again when `*fd` has input, after `*timeout_ms`, and after any other call here. */
void weft_lane_in_serve(struct weft_lane_in *lane, int *fd, int *timeout_ms);

/* In place of mxlFabricsTargetSetup. `wake` must read the target until nothing is ready. */
mxlStatus weft_lane_in_add(struct weft_lane_in *lane, mxlFabricsTarget target,
                           const mxlFabricsTargetConfig *config, const char *options,
                           struct weft_lane_waker waker);

/* Changes the option "priority" of any target, on a lane or not. Thread-safe. */
void weft_lane_set_priority(mxlFabricsTarget target, uint32_t priority);

/*
 * Returns whether the target can be destroyed without dropping the lane's link. For video through
 * libfabric, that must wait until the initiator has said that its writes have landed.
 */
bool weft_lane_in_stop(mxlFabricsTarget target);

/* ---- The sending end ---- */

struct weft_lane_out;

/*
 * Dials the lane of `info`. With `awaits_calls`, it does so only when no call comes. The lanes to
 * one peer share `peer`, so that video can give way to the rest.
 */
struct weft_lane_out *weft_lane_out_open(const struct weft_lane_config *config,
                                         mxlFabricsTargetInfo info, bool awaits_calls,
                                         struct lane_peer *peer);
void weft_lane_out_close(struct weft_lane_out *lane); /* takes NULL */

/* As weft_lane_in_serve. Call it after any call on one of its initiators too. */
void weft_lane_out_serve(struct weft_lane_out *lane, int *fd, int *timeout_ms);

/* In place of mxlFabricsInitiatorSetup. Its one target is then added with the lane's info. */
mxlStatus weft_lane_out_add(struct weft_lane_out *lane, mxlFabricsInitiator initiator,
                            mxlFlowReader reader, struct weft_lane_waker waker);

/* Whether a new connection is part of a call, and if so, the id of the lane that it is for. */
bool weft_lane_peek_call(int fd, uint64_t *id);

/* The first says whether the lane awaits such a call; any thread may ask. The second takes `fd`. */
bool weft_lane_out_awaits(const struct weft_lane_out *lane, uint64_t id);
void weft_lane_out_take_call(struct weft_lane_out *lane, int fd);
