/*
 * The ring of a video or data flow: which slot an index has, and what happens to the slots as the
 * head moves. Statuses are those of the calls in mxl/flow.h.
 */
#pragma once

#include "flow/wait.h"

struct grain_request {
    uint64_t index;
    uint16_t min_slices;
    bool takes_gap;       /* a lost grain is an answer too, as it is to a read of some slices */
    weft_flow_view found; /* the answer */
};

/* Takes a struct grain_request. */
wait_look grains_look;

/* See struct storage_ops. */
mxlStatus grains_view(const struct weft_ring *ring, struct weft_ring_position position,
                      uint64_t index, size_t count, weft_flow_view *view);

/* Fills in an info up to its reserved bytes. To the MXL API, a lost grain is one flagged INVALID.
 */
void grains_describe(const struct weft_ring *ring, const weft_flow_view *view, mxlGrainInfo *info);

uint8_t *grains_payload(const struct weft_ring *ring, uint64_t index);

/* Whether the head is a whole ring or more past `index`. */
bool grains_passed(const struct weft_ring *ring, uint64_t index);

/* A writer's calls. Each needs the ring's lock, and none wakes readers. */
void grains_get_info(struct weft_ring *ring, uint64_t index, mxlGrainInfo *info);
mxlStatus grains_open(struct weft_ring *ring, uint64_t index, mxlGrainInfo *info);
mxlStatus grains_commit(struct weft_ring *ring, const mxlGrainInfo *info);
uint64_t grains_conceal(struct weft_ring *ring, uint64_t index, const uint8_t *slate, bool repeats);
void grains_rewind(struct weft_ring *ring, uint64_t index);
