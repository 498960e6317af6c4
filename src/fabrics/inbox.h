/* The flow that a target fills, as both protocols need it. */
#pragma once

#include <sys/queue.h>
#include <weft/fabrics.h>

#include "fabrics/geometry.h"

/* What a read returns. */
struct arrival {
    uint64_t index;
    uint32_t count; /* samples */
};

/* The receiving flow, and how far it has got. */
struct inbox {
    LIST_ENTRY(inbox) reserved;
    bool is_path; /* its target has the option "paths" */
    struct weft_ring *ring;
    const struct weft_ring_shape *shape;
    weft_link_status *status;
    bool has_newest;
    uint64_t newest; /* grain, or just past the newest sample */

    struct {
        struct weft_slot_key expected; /* what this link should bring next */
        uint64_t unreported;           /* entries that no read has returned yet */
        uint64_t deadline;             /* for settling the ring again */
    } events;
};

/* Returns false, with a last error, if memory is short. */
bool inbox_init(struct inbox *inbox, struct weft_ring *ring, weft_link_status *status);

/*
 * Of the targets of one writer, only one at a time may have a link: each would write to slots that
 * the other shows. The exception is paths, which their selector keeps apart. Fails, with a last
 * error, if another has. Thread-safe.
 */
bool inbox_reserve(struct inbox *inbox);
void inbox_unreserve(struct inbox *inbox);

/* The newest that the flow has, committed or not, from this target or from before it. */
uint64_t inbox_front(const struct inbox *inbox);

/* Whether the grain or sample `first` is too old to have a place in the ring. */
bool inbox_is_behind(const struct inbox *inbox, uint64_t first);

/* These do what flow/ring.h says, and count it. Indices that are skipped count as lost. */
void inbox_rewind(struct inbox *inbox, struct weft_slot_key key);
void inbox_land_slices(struct inbox *inbox, const struct weft_slices *slices);
void inbox_give_up(struct inbox *inbox, uint64_t index);
bool inbox_land_samples(struct inbox *inbox, struct weft_slot_key key, uint32_t count,
                        const uint8_t *block);

/* For a path whose media is merged. These count what it has brought, whoever brought it first. */
void inbox_count_slices(struct inbox *inbox, const struct weft_slices *slices, bool is_last);
void inbox_count_samples(struct inbox *inbox, uint64_t end, uint32_t count, bool is_lost);

/* Takes `newest` for where the flow has got to, so that only what is missed after it is lost. */
void inbox_resume(struct inbox *inbox, uint64_t newest);

/* How many of the samples [end - count, end), from the end, the flow's writer can open. */
uint32_t inbox_openable(const struct inbox *inbox, uint64_t end, uint32_t count);

void inbox_count_arrival(struct inbox *inbox, uint64_t index);
