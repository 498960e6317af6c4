/*
 * What differs between the ways in which MXL stores a flow: a ring of grains (discrete.c), a ring
 * of samples (continuous.c) and a queue of events (event_file.c). The rest of libmxl reaches each
 * through this table. A queue's indices are not times and never go back, so it lacks `wait_until`
 * and `rewind`.
 */
#pragma once

#include "flow/file.h"
#include "flow/wait.h"

/* Each slot takes one of a process's 65,530 mappings. */
#define STORAGE_MAX_GRAINS 16384u

/* Over all channels. The MXL SDK counts them in 32 bits. */
#define STORAGE_MAX_SAMPLES UINT32_MAX

struct storage_ops {
    const char *units; /* "grains", "samples" or "events" */
    bool has_access;   /* the flow has an `access` file, which its readers touch */
    bool keeps_memory; /* as a placeholder too, since readers check a header on nearly every page */
    uint64_t first_head; /* before the first commit */

    const char *sole_file; /* which holds all the media; NULL if each slot has a file */

    /* Making a flow. plan() sets the ring's length for a history, and files() gives its files. */
    bool (*plan)(struct weft_ring_shape *shape, uint64_t history_ns);
    struct media_files (*files)(const struct weft_ring_shape *shape);
    /* Fills in this storage's part of the header, and the default batch sizes. */
    void (*configure)(const struct weft_ring_shape *shape, mxlFlowConfigInfo *config);
    mxlStatus (*make_files)(const char *folder, const struct weft_ring_shape *shape,
                            bool is_placeholder);
    /* Takes the files back to those of a new placeholder. `sentinel` is the first of them. */
    void (*clear)(const char *folder, int sentinel, const struct weft_ring_shape *shape);

    /* Opening a flow. Nothing in its header or files is trusted. unmap() takes a half-mapped ring.
     */
    mxlStatus (*read_config)(struct weft_ring_shape *shape, const mxlFlowConfigInfo *config,
                             const char *path);
    mxlStatus (*map)(struct weft_ring *ring, struct flow_file *file, const char *folder);
    void (*unmap)(struct weft_ring *ring);

    /* Waits until the flow has reached `index`, for a synchronization group. */
    mxlStatus (*wait_until)(const struct weft_ring *ring, struct wait *wait, uint64_t index,
                            uint16_t min_slices);
    /* The part of weft_ring_read_begin() that looks at the media. */
    mxlStatus (*view)(const struct weft_ring *ring, struct weft_ring_position position,
                      uint64_t index, size_t count, weft_flow_view *view);
    /* Empties the ring, and moves the head to just before `index`. Needs the ring's lock. */
    void (*rewind)(struct weft_ring *ring, uint64_t index);
};

extern const struct storage_ops discrete_storage, continuous_storage, event_storage;

static inline const struct storage_ops *storage_ops(enum flow_storage storage)
{
    static const struct storage_ops *const tables[STORAGE_COUNT] = {
        [STORAGE_DISCRETE] = &discrete_storage,
        [STORAGE_CONTINUOUS] = &continuous_storage,
        [STORAGE_EVENTS] = &event_storage,
    };
    return tables[storage];
}

/* How many whole grains or samples there are in a time. */
static inline uint64_t storage_periods(uint64_t ns, mxlRational rate)
{
    return (uint64_t)((unsigned __int128)ns * (uint64_t)rate.numerator /
                      ((unsigned __int128)rate.denominator * NS_PER_S));
}
