/* The inside of a ring: the mappings of a flow's files, and the state that its writer keeps. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/guard.h"
#include "flow/event_merge.h"
#include "flow/file.h"
#include "flow/placeholder.h"
#include "flow/ranges.h"
#include "flow/slot.h"

/* What consumers of this ring have seen of its head, from which epoch.c infers a foreign epoch. */
struct ring_observer {
    pthread_mutex_t lock; /* held to change anything but `head` upwards */
    _Atomic uint64_t head, steps;
    _Atomic uint32_t generation;
    _Atomic uint64_t epoch, replaced_epoch; /* the first stands in while the flow has the second */
};

struct event_ring {
    struct layout_events *file;
    uint64_t file_epoch; /* for the entries of a writer on the MXL SDK, which records none */
    struct event_merge merge;
};

struct weft_ring {
    atomic_uint holders;
    struct weft_ring_shape shape;
    const struct storage_ops *storage;
    char *domain;
    char *data_path;
    struct stat data_file;

    struct layout_data *data;
    bool is_bare; /* only `data` is mapped */
    int sentinel; /* for a filled placeholder's writer, or a glance at one; otherwise -1 */
    struct slot *slots;
    uint8_t *channels;
    struct event_ring events;
    struct ring_observer observer;

    mxlFlowConfigInfo config; /* as it was checked on opening */
    struct guard guard;       /* of all the mappings */
    struct media_files media;
    _Atomic uint32_t next_searched; /* the slot that damage.c looks at next */

    /* Orders a writer with the network. It guards the writer's part of each slot, and the rest. */
    pthread_mutex_t lock;
    uint64_t own_epoch; /* of what the writer fills in itself */
    uint32_t rewinds;
    bool is_fed;          /* the network has filled this ring, so only the network may rewind it */
    bool has_claims;      /* a peer may write to the slots */
    uint64_t *slice_sets; /* the memory of each slot's sets */
    uint64_t landed_end;  /* the newest grain that the network wrote, or just after its samples */

    /*
     * The indices that the network has brought, in any epoch. A program may commit an arrival at
     * any later time, so a commit of one of these shows what has landed, and vouches for nothing.
     */
    struct ranges arrivals;
};

enum ring_access {
    RING_READ,
    RING_READ_HEADER, /* these two are RING_READ unless the flow is a placeholder */
    RING_READ_GLANCE,
    RING_WRITE,
    RING_WRITE_BARE, /* these two are for a placeholder's writer */
    RING_WRITE_FILLED,
};

/*
 * Checks and maps the flow `id`, whose files are in `folder`: its place in `domain`, or a draft
 * that is about to take that place.
 */
mxlStatus ring_open(const char *domain, const uint8_t id[16], const char *folder,
                    enum ring_access access, struct weft_ring **ring);

struct weft_ring *ring_hold(struct weft_ring *ring);

enum ring_presence {
    RING_CURRENT,
    RING_REMOVED,
    RING_REPLACED,
};

/* Whether the domain still has this flow under its id. Takes a system call. */
enum ring_presence ring_presence(const struct weft_ring *ring);

/* The same for a caller that may be a writer, and so must not look like a reader (folder.h). */
enum ring_presence ring_presence_to_writer(const struct weft_ring *ring);

static inline bool ring_is_current(const struct weft_ring *ring)
{
    return ring_presence_to_writer(ring) == RING_CURRENT;
}

/* Moves the head up to `index`, but never back, though writers in other processes move it too. */
void ring_raise_head(struct weft_ring *ring, uint64_t index);

static inline uint64_t ring_head(const struct weft_ring *ring)
{
    return SHARED_LOAD(ring->data->info.runtime.headIndex);
}

enum weft_demand ring_demand(const struct weft_ring *ring);
