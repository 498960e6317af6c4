/* The ring of a video or data flow. Statuses are those of the calls in mxl/flow.h. */
#pragma once

#include "flow/wait.h"

struct grain_request {
    uint64_t index;
    uint16_t min_slices;
    struct weft_grain_state found; /* the answer */
};

/* Takes a struct grain_request. */
wait_look grains_look;

/* Fills in a reader's info, up to its reserved bytes. */
void grains_describe(const struct weft_ring *ring, struct weft_grain_state grain,
                     mxlGrainInfo *info);

uint8_t *grains_payload(const struct weft_ring *ring, uint64_t index);

/* Whether the head is a whole ring or more past `index`. */
bool grains_passed(const struct weft_ring *ring, uint64_t index);

/* A writer's calls. Each needs the ring's lock, and none wakes readers. */
void grains_get_info(const struct weft_ring *ring, uint64_t index, mxlGrainInfo *info);
mxlStatus grains_open(struct weft_ring *ring, uint64_t index, mxlGrainInfo *info);
mxlStatus grains_commit(struct weft_ring *ring, const mxlGrainInfo *info);
void grains_start_epoch(struct weft_ring *ring, uint64_t index);
