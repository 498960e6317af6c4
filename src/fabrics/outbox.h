/*
 * The queue of transfers that wait to go to one target, on either protocol. The source's writer
 * does not wait for the network, so a transfer is "lapped" if the writer reuses its place in the
 * ring before it has been sent. The oldest `started` transfers are being sent; the rest may be
 * dropped.
 */
#pragma once

#include <weft/fabrics.h>

#include "base/util.h"
#include "fabrics/geometry.h"

enum {
    OUTBOX_CAPACITY = 4096
};

struct transfer {
    uint64_t index; /* of the grain, or just past the last sample */
    uint32_t count; /* samples */
    uint16_t start, end;

    /* The source, when this was queued and again just before it is read. */
    struct weft_ring_position source;
    weft_flow_view view; /* `lost` if the source does not hold it */
    bool is_held;
    bool is_flagged; /* some of it was not good */

    /* The protocol's. */
    uint8_t method;
    size_t done; /* bytes of a grain, or samples */
    uint64_t ticket;
};

struct outbox {
    struct weft_ring *ring;
    const struct weft_ring_shape *shape;
    weft_link_status *status;
    struct transfer *transfers;
    uint32_t first, count, started;

    uint64_t source_head, latest;     /* at the latest push: the head, and the index pushed */
    bool after_loss;                  /* for the protocol to clear */
    uint64_t lost_index, whole_index; /* plus one; so that a grain counts once */

    /* Only these slices are queued. Grains before `share_from` also get those of earlier shares. */
    struct share share, wider_share;
    uint64_t share_from;

    /* While the target stands by, nothing is queued. This is the unbroken run that was pushed. */
    struct {
        uint64_t first, epoch;
        struct transfer last;
        bool is_good; /* `latest` was */
    } run;
    bool sends_all;                  /* the program pushes all that the source commits */
    struct weft_slot_key reached;    /* by the target, until what it lacks has been queued */
    struct weft_slot_key taken_over; /* the target has these indices already, from another source */

    /* Events wait in the ring, from here to `latest`. `count` is 1 while any do. */
    uint64_t next_event;
};

/* What comes next of a block of samples. */
struct sample_part {
    uint64_t end;
    uint32_t count;
    bool silent; /* the source has lost it, or never had it */
};

bool outbox_init(struct outbox *outbox, struct weft_ring *ring, weft_link_status *status);
void outbox_free(struct outbox *outbox);

static inline struct transfer *outbox_at(const struct outbox *outbox, uint32_t position)
{
    return &outbox->transfers[(outbox->first + position) % OUTBOX_CAPACITY];
}

/* Takes its index, and its count or range. A target that is a ring behind skips to this one. */
void outbox_push(struct outbox *outbox, const struct transfer *transfer);

/* Drops what waits, and queues nothing more. The status then says `standby`. */
void outbox_stand_by(struct outbox *outbox);

/* Ends that, and catches up with a target that has reached `newest`. */
void outbox_resume(struct outbox *outbox, struct weft_slot_key newest);

/*
 * Sends what the target lacks after `newest` before the next transfer, if the program has pushed
 * all of that or would have, and the source still has it.
 */
void outbox_catch_up(struct outbox *outbox, struct weft_slot_key newest);

void outbox_set_share(struct outbox *outbox, struct share share, uint64_t from);

/* Notes that the target is to have all the events that the source has committed so far. */
void outbox_push_events(struct outbox *outbox);

/* Whether the source has moved on since the latest push, and left that a third of a ring behind. */
bool outbox_is_outrun(const struct outbox *outbox);

/* For when a transfer was lapped: the next oldest would only be lapped in flight too. */
void outbox_skip_to_live(struct outbox *outbox);

/*
 * Returns the oldest transfer, which must not have started. If it has more than `slices` slices and
 * there is room, the rest of them become a transfer of their own behind it.
 */
struct transfer *outbox_split_oldest(struct outbox *outbox, uint16_t slices);

/* These take the oldest transfer off, and count it. */
void outbox_sent(struct outbox *outbox, bool good);
void outbox_lost(struct outbox *outbox);
void outbox_lose_all(struct outbox *outbox);

/* Whether the source held it at the last look, and no longer does. Ask after reading it too. */
bool outbox_lapped(const struct outbox *outbox, const struct transfer *transfer);

/* Looks at the source just before it is read. Slices that it has lost are taken out of the range.
 */
void outbox_begin(const struct outbox *outbox, struct transfer *transfer);

/* Its grain, or the first of its samples. */
static inline uint64_t transfer_first(const struct transfer *transfer)
{
    return transfer->index - MIN(transfer->index, transfer->count);
}

/* The end of the slices that were committed when they were read. */
static inline uint16_t transfer_good_end(const struct transfer *transfer)
{
    return MIN(MAX(transfer->view.validSlices, transfer->start), transfer->end);
}

/* To a peer that knows no other way to say it, a lost grain is one flagged INVALID. */
static inline uint32_t transfer_flags(const struct transfer *transfer)
{
    return transfer->view.flags | (transfer->view.lost ? MXL_GRAIN_FLAG_INVALID : 0);
}

static inline bool transfer_is_good(const struct transfer *transfer)
{
    return transfer_good_end(transfer) == transfer->end &&
           !(transfer_flags(transfer) & MXL_GRAIN_FLAG_INVALID);
}

/*
 * Copies the next samples of a block, at most `most` a channel, unless they are silent. Returns
 * false if the block has been lapped. The caller adds the part's count to `done`.
 */
bool outbox_read_samples(const struct outbox *outbox, struct transfer *transfer, uint32_t most,
                         uint8_t *block, struct sample_part *part);
