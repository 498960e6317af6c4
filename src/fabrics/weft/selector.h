/*
 * Decides which paths carry a flow, when several targets fill one ring. It does no I/O, and is told
 * the time. The terms are those of protection switching (ITU-T G.808.1).
 *
 * A path that stands by carries no media, only a heartbeat for each commit of its source. So one
 * rule covers a writer that dies or ends and a host or network that goes: the active paths bring
 * nothing while another's source goes on. Paths whose media has the same epoch lead to the same
 * source, and only those can be active together.
 *
 *              another is active                  it is the best that is live
 *     DOWN ------------------------> STANDBY ------------------------------------> ACTIVE
 *                                       ^                                            |
 *                                       +-- its peer has stopped -- RELEASING <------+
 *                                                                       |     it has failed, or a
 *                                        no answer: drop the link       v     better one is back
 *                                                                   EXPELLED
 *
 * Only a path that takes remote writes needs releasing. No other becomes active meanwhile, so a
 * late write cannot land in a slot that has moved on.
 */
#pragma once

#include <sys/queue.h>

#include "fabrics/geometry.h"
#include "fabrics/weft/messages.h"

enum path_mode {
    PATHS_FAILOVER, /* one path at a time */
    PATHS_HITLESS,  /* all the paths to one source carry everything */
    PATHS_SPREAD,   /* each carries a share of every picture */
};

enum path_role {
    PATH_DOWN,
    PATH_STANDBY,
    PATH_ACTIVE,
    PATH_RELEASING,
    PATH_EXPELLED,
};

/* Start it zeroed, but for its priority. */
struct path {
    LIST_ENTRY(path) siblings;
    uint32_t priority; /* the lowest is preferred */
    enum path_role role;
    bool writes;
    uint64_t round_trip;
    uint64_t expelled_at; /* while it is being released */

    /* The newest good media that it has brought or announced. */
    struct weft_slot_key newest;
    uint64_t steps[2];     /* the last two advances of that index */
    uint64_t heard_at;     /* 0 if it has since been found to have failed */
    uint64_t steady_since; /* when it was last heard after a silence */
    bool has_current;      /* it has carried the selector's epoch */
    double delay;          /* from the time of an index to its arrival, smoothed, in nanoseconds */
    double least_delay;

    /* How far it has advanced since an active path was last heard. */
    uint64_t lead_since;
    uint32_t lead;

    /* Its latest media since it became active. That may lag its last heartbeat. */
    struct weft_slot_key carried;

    /* For spread.c. */
    double weight, last_excess;
    double weight_on_return; /* 0 unless it has been left behind */
    struct share share;
};

enum {
    SELECTOR_RETIRED_MAX = 4
};

/* Start it zeroed, but for its shape and mode. */
struct selector {
    const struct weft_ring_shape *shape;
    enum path_mode mode;
    LIST_HEAD(, path) paths;
    uint64_t revision; /* changes with any path's role or share */

    uint64_t epoch, epoch_since;            /* of the media that the active paths are to bring */
    uint64_t retired[SELECTOR_RETIRED_MAX]; /* the last epochs, which a slow path may still have */

    uint64_t last_grain; /* that they are to bring, before they give way to a better path; or 0 */

    uint64_t began_at, failed_at;
    uint32_t failures; /* of the active paths, lately */

    /* For spread.c: the grain from which the paths have only their new shares. */
    uint64_t shares_from;
};

void selector_add(struct selector *selector, struct path *path);
void selector_remove(struct path *path); /* it must be down */

/* A path has a link, or has lost it. `writes` says whether the peer can write to the ring. */
void selector_up(struct selector *selector, struct path *path, bool writes, uint64_t round_trip,
                 uint64_t now);
void selector_down(struct selector *selector, struct path *path, uint64_t now);

/* A path has brought or announced good media. `is_complete` is false for the start of a grain. */
void selector_hear(struct selector *selector, struct path *path, struct weft_slot_key key,
                   bool is_complete, uint64_t now);

/* The peer of a path has said that it has stopped sending. */
void selector_released(struct selector *selector, struct path *path, uint64_t now);

/* Whether media of `epoch` from this path may land. */
bool selector_admits(const struct selector *selector, const struct path *path, uint64_t epoch);

/* Whether a grain is left to the path that is about to take over, so that it has only one source.
 */
static inline bool selector_is_past_end(const struct selector *selector, uint64_t index)
{
    return selector->last_grain != 0 && index > selector->last_grain;
}

/* The highest index that an active path has brought. */
uint64_t selector_newest(const struct selector *selector);

/* By how many nanoseconds a path runs behind the quickest to the same source. */
uint64_t selector_skew(const struct selector *selector, const struct path *path, uint64_t now);

/* Whether the active paths' media has to be merged, and must therefore come in messages. */
static inline bool path_mode_merges(enum path_mode mode)
{
    return mode != PATHS_FAILOVER;
}
