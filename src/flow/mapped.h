/* The inside of a ring: the mappings of a flow's files, and the state that its writer keeps. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "flow/layout.h"
#include "flow/ring.h"

struct slot {
    mxlGrainInfo *header; /* the start of the file's mapping */
    ino_t inode;

    /* The rest is a writer's, and speaks of the grain `known.index`. */
    struct weft_grain_state known; /* flags and count count only if `landing` is not 0 */
    uint32_t landing;              /* numbers the latest landing of that grain */
    bool unseen;                   /* what landed is not in the header yet */
    bool claimed;
    bool skipped; /* flagged invalid only because the head passed it */
};

struct weft_ring {
    atomic_uint holders;
    struct weft_ring_shape shape;
    const struct storage_ops *storage;
    char *domain;
    char *data_path;
    struct stat data_file;

    struct layout_data *data;
    struct slot *slots;
    uint8_t *channels;

    /* Orders a writer with the network. It guards the writer's part of each slot, and the rest. */
    pthread_mutex_t lock;
    uint32_t landings;
    uint32_t epoch;      /* counts the times that the index went back */
    uint64_t landed_end; /* the newest grain that the network wrote, or just after its samples */

    uint64_t committed_end; /* the newest index that this writer has committed in this epoch */
    /* What the network brought before this epoch, and the writer may still come to commit. */
    uint64_t abandoned_first, abandoned_last;
};

/*
 * Checks and maps the flow `id`, whose files are in `folder`: its place in `domain`, or a draft
 * that is about to take that place.
 */
mxlStatus ring_open(const char *domain, const uint8_t id[16], const char *folder, bool writable,
                    struct weft_ring **ring);

struct weft_ring *ring_hold(struct weft_ring *ring);

enum ring_presence {
    RING_CURRENT,
    RING_REMOVED,
    RING_REPLACED,
};

/* Whether the domain still has this flow under its id. Takes a system call. */
enum ring_presence ring_presence(const struct weft_ring *ring);

/* Moves the head up to `index`, but never back, though writers in other processes move it too. */
void ring_raise_head(struct weft_ring *ring, uint64_t index);

static inline uint64_t ring_head(const struct weft_ring *ring)
{
    return SHARED_LOAD(ring->data->info.runtime.headIndex);
}
