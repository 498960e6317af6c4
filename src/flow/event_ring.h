/*
 * The part of ring.h that is for event flows. All calls are thread-safe.
 *
 * An event's key is the same on every host, but its index is not. A mirror numbers its entries from
 * 0, and goes on counting whatever source feeds it. It leaves an index unused for each event that
 * is lost, which is how its readers learn of the loss.
 */
#pragma once

#include "flow/ring.h"

/* Stands for a timestamp that is not known. */
#define WEFT_EVENT_UNKNOWN UINT64_MAX

/* How far a mirror has got. All zeros if it is empty. */
struct weft_event_mark {
    struct weft_slot_key next; /* the key that would follow its newest entry */
    uint64_t timestamp;        /* of that entry */
    uint64_t age_ns;           /* how long ago that came */
};

struct weft_event_mark weft_ring_event_mark(const struct weft_ring *ring);

/* ---- Reading ---- */

/* The epoch of the flow's source, which a flow that is still empty has too. */
uint64_t weft_ring_event_epoch(const struct weft_ring *ring);

/* As mxlIsFlowActive(). */
bool weft_ring_has_writer(const struct weft_ring *ring);

/* The indices [first, end) that the ring has slots for. */
struct weft_event_range {
    uint64_t first, end;
};

struct weft_event_range weft_ring_event_range(const struct weft_ring *ring);

/* Copies an entry. `payload` may be NULL. Returns false if it is lost, damaged or yet to come. */
bool weft_ring_read_event(const struct weft_ring *ring, uint64_t index, struct weft_event *event,
                          uint8_t *payload);

/*
 * The index from which this ring has what a mirror lacks. If another source has fed that mirror, it
 * lacks the events that are stamped or were committed later than its newest. An empty mirror starts
 * at index 0 if that is still there, and otherwise with the newer half of the ring.
 */
uint64_t weft_ring_seek_event(const struct weft_ring *ring, struct weft_event_mark mark);

/* ---- Filling a writer's ring from the network. Any number of links may do that at once ---- */

struct weft_event_arrival {
    struct weft_slot_key key;
    mxlEventInfo info; /* the caller has checked its size */
    const uint8_t *payload;
    uint64_t previous; /* the timestamp before it at its source; 0 if it was the very first */
};

/* Each call adds to this what it has done. */
struct weft_event_tally {
    uint64_t shown;       /* entries that readers were given */
    uint64_t lost;        /* indices that were left unused */
    uint64_t new_sources; /* changes of epoch */
};

/*
 * Appends an event, unless the ring has had it. `paths` is how many links are bringing the same
 * events. One that follows a hole is held back until they have all passed that hole, or for 100 ms.
 * Returns false if the indices are used up.
 */
bool weft_ring_land_event(struct weft_ring *ring, const struct weft_event_arrival *arrival,
                          unsigned paths, struct weft_event_tally *tally);

/*
 * Gives up on the holes that have been waited for long enough, and wakes readers if anything has
 * been appended. Call it after landing events, and again by the time that it returns, which is on
 * the clock of `now` and may be UINT64_MAX. A `now` of UINT64_MAX gives up on every hole.
 */
uint64_t weft_ring_settle_events(struct weft_ring *ring, uint64_t now,
                                 struct weft_event_tally *tally);
