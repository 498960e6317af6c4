/* Queues transfers for one target, and tells whether the source still holds them. */
#include "fabrics/outbox.h"

#include <stdlib.h>

#include "base/error.h"
#include "flow/event_ring.h"

bool outbox_init(struct outbox *outbox, struct weft_ring *ring, weft_link_status *status)
{
    *outbox = (struct outbox){.ring = ring,
                              .shape = weft_ring_shape(ring),
                              .status = status,
                              .share = {0, weft_ring_shape(ring)->format.total_slices},
                              .transfers = malloc(OUTBOX_CAPACITY * sizeof(struct transfer))};
    return outbox->transfers || FAIL(false, "out of memory");
}

void outbox_free(struct outbox *outbox)
{
    free(outbox->transfers);
    outbox->transfers = NULL;
}

/* ---- The source ---- */

/* Returns whether what is left of the transfer has passed out of the source's ring. */
static bool look(const struct outbox *outbox, struct transfer *transfer)
{
    const size_t count =
        transfer->count ? transfer->index - transfer_first(transfer) - transfer->done : 0;
    const mxlStatus status =
        transfer->count && count == 0
            ? MXL_ERR_OUT_OF_RANGE_TOO_EARLY /* there is no sample before index 0 */
            : weft_ring_read_begin(outbox->ring, transfer->index, count, &transfer->view);

    transfer->is_held = status == MXL_STATUS_OK;
    if (!transfer->is_held)
        transfer->view = (weft_flow_view){.epoch = transfer->source.epoch,
                                          .grainSize = outbox->shape->format.grain_size,
                                          .lost = true};
    /* What a mirror has made up is not the source's. */
    if (transfer->view.concealed) {
        transfer->view.lost = true;
        transfer->view.validSlices = 0;
    }
    return status == MXL_ERR_OUT_OF_RANGE_TOO_LATE;
}

bool outbox_lapped(const struct outbox *outbox, const struct transfer *transfer)
{
    if (transfer->is_held)
        return !weft_ring_read_validate(outbox->ring, &transfer->view);
    return weft_ring_position(outbox->ring).generation != transfer->source.generation;
}

void outbox_begin(const struct outbox *outbox, struct transfer *transfer)
{
    transfer->source = weft_ring_position(outbox->ring);
    look(outbox, transfer);
    if (transfer->view.lost)
        transfer->end = transfer_good_end(transfer);
    if (transfer->view.lost && transfer->start == transfer->end)
        transfer->start = transfer->end = 0;
}

bool outbox_read_samples(const struct outbox *outbox, struct transfer *transfer, uint32_t most,
                         uint8_t *block, struct sample_part *part)
{
    const uint64_t start = transfer_first(transfer) + transfer->done;
    const bool was_held = transfer->is_held;

    /* The parts of a block are all of one epoch. What was too new at first may have come since. */
    if (transfer->done > 0 &&
        ((look(outbox, transfer) && was_held) ||
         weft_ring_position(outbox->ring).generation != transfer->source.generation))
        return false;

    const uint64_t end =
        MIN(transfer->is_held ? transfer->view.index : transfer->index, start + most);
    *part = (struct sample_part){end, (uint32_t)(end - start), transfer->view.lost};
    transfer->is_flagged |= part->silent;
    if (!part->silent)
        samples_gather(outbox->ring, end, part->count, block);
    return !outbox_lapped(outbox, transfer);
}

/* ---- Counting ---- */

static void count_sent_samples(struct outbox *outbox, const struct transfer *transfer, bool good)
{
    weft_link_status *status = outbox->status;

    status->bytes += transfer->count * format_sample_frame_size(&outbox->shape->format);
    *(good ? &status->units : &status->flagged) += transfer->count;
}

static void count_sent_slices(struct outbox *outbox, const struct transfer *transfer, bool good)
{
    weft_link_status *status = outbox->status;

    status->bytes += slices_size(outbox->shape, transfer->start, transfer->end);
    if (outbox->whole_index != transfer->index + 1 && outbox->lost_index != transfer->index + 1 &&
        (!good || transfer->end >= outbox->share.end)) {
        *(good ? &status->units : &status->flagged) += 1;
        outbox->whole_index = transfer->index + 1;
    }
}

static void (*const count_sent[STORAGE_COUNT])(struct outbox *, const struct transfer *, bool) = {
    [STORAGE_DISCRETE] = count_sent_slices,
    [STORAGE_CONTINUOUS] = count_sent_samples,
};

/* ---- The queue ---- */

static void count_lost(struct outbox *outbox, const struct transfer *transfer)
{
    /* A grain counts once, however many of its transfers are lost. */
    outbox->status->lost +=
        transfer->count ? transfer->count : outbox->lost_index != transfer->index + 1;
    outbox->lost_index = transfer->index + 1;
    outbox->after_loss = true;
}

static void pop(struct outbox *outbox)
{
    outbox->count--;
    outbox->started -= outbox->started > 0;
    /* A queue that keeps up touches only its first page. */
    outbox->first = outbox->count > 0 ? (outbox->first + 1) % OUTBOX_CAPACITY : 0;
}

/* Drops all that waits, but for the slices of the grain that is live. */
static void skip_to(struct outbox *outbox, uint64_t live)
{
    uint32_t kept = outbox->started;

    for (uint32_t i = outbox->started; i < outbox->count; i++) {
        const struct transfer *waiting = outbox_at(outbox, i);
        if (waiting->index == live && !outbox_lapped(outbox, waiting) &&
            outbox->count < OUTBOX_CAPACITY)
            *outbox_at(outbox, kept++) = *waiting;
        else
            count_lost(outbox, waiting);
    }
    outbox->count = kept;
}

bool outbox_is_outrun(const struct outbox *outbox)
{
    const uint64_t head = weft_ring_head(outbox->ring);

    return head > outbox->source_head && head > outbox->latest + outbox->shape->span / 3;
}

void outbox_skip_to_live(struct outbox *outbox)
{
    if (outbox->count > outbox->started)
        skip_to(outbox, outbox_at(outbox, outbox->count - 1)->index);
}

static void note_run(struct outbox *outbox, const struct transfer *transfer)
{
    const uint64_t first = transfer_first(transfer);

    if (transfer->view.epoch != outbox->run.epoch || transfer->index < outbox->latest ||
        first > outbox->latest + (transfer->count == 0))
        outbox->run.first = first;
    outbox->run.epoch = transfer->view.epoch;
    outbox->run.last = *transfer;
    outbox->run.is_good = transfer_is_good(transfer);
}

/* Cuts a transfer down to what the target wants. Returns false if that is nothing. */
static bool clip(const struct outbox *outbox, struct transfer *transfer)
{
    const struct share share =
        transfer->index < outbox->share_from ? outbox->wider_share : outbox->share;

    if (outbox->status->standby || (transfer->view.epoch == outbox->taken_over.epoch &&
                                    transfer->index <= outbox->taken_over.index))
        return false;
    if (transfer->start == transfer->end)
        return true;
    transfer->start = MAX(transfer->start, share.start);
    transfer->end = MIN(transfer->end, share.end);
    return transfer->start < transfer->end;
}

void outbox_push_events(struct outbox *outbox)
{
    outbox->latest = outbox->source_head = weft_ring_event_range(outbox->ring).end;
    outbox->count = !outbox->status->standby && outbox->next_event < outbox->latest;
}

static struct transfer *prepend(struct outbox *outbox, struct transfer transfer)
{
    outbox->first = (outbox->first + OUTBOX_CAPACITY - 1) % OUTBOX_CAPACITY;
    outbox->count++;
    *outbox_at(outbox, 0) = transfer;
    return outbox_at(outbox, 0);
}

struct transfer *outbox_split_oldest(struct outbox *outbox, uint16_t slices)
{
    struct transfer *oldest = outbox_at(outbox, 0), part = *oldest;

    if (oldest->end - oldest->start <= slices || !transfer_is_good(oldest) ||
        outbox->count == OUTBOX_CAPACITY)
        return oldest;
    part.end = oldest->start += slices;
    return prepend(outbox, part);
}

static void put_first(struct outbox *outbox, struct transfer transfer)
{
    transfer.source = weft_ring_position(outbox->ring);
    look(outbox, &transfer);
    if (transfer.count == 0)
        transfer.end = MIN(transfer.end, transfer.view.validSlices);
    if (outbox->count < OUTBOX_CAPACITY && (transfer.count > 0 || transfer.end > 0) &&
        clip(outbox, &transfer))
        prepend(outbox, transfer);
}

/* The target may have only some of its newest grain, but another epoch must not add to that. */
static void fill_in_grains(struct outbox *outbox, struct transfer next,
                           struct weft_slot_key reached)
{
    const uint64_t first = reached.index + (reached.epoch != next.view.epoch);

    if (next.index >= first)
        put_first(outbox, (struct transfer){.index = next.index, .end = next.start});
    for (uint64_t index = next.index; index > first; index--)
        put_first(outbox, (struct transfer){.index = index - 1, .end = MXL_GRAIN_VALID_SLICES_ALL});
}

static void fill_in_samples(struct outbox *outbox, struct transfer next,
                            struct weft_slot_key reached)
{
    const uint64_t end = transfer_first(&next);

    if (end > reached.index)
        put_first(outbox,
                  (struct transfer){.index = end, .count = (uint32_t)(end - reached.index)});
}

static void (*const fill_in_before[STORAGE_COUNT])(struct outbox *, struct transfer,
                                                   struct weft_slot_key) = {
    [STORAGE_DISCRETE] = fill_in_grains,
    [STORAGE_CONTINUOUS] = fill_in_samples,
};

/* The oldest media in the ring would be overwritten before it could be sent. */
static void fill_in(struct outbox *outbox)
{
    const struct weft_slot_key reached = outbox->reached;
    const uint32_t span = outbox->shape->span;

    if (reached.index == 0 || outbox->count == 0 || outbox->shape->storage == STORAGE_EVENTS)
        return;
    outbox->reached.index = 0;
    if (outbox->started == 0 && (outbox->sends_all || reached.index + 1 >= outbox->run.first) &&
        reached.index + span - span / 8 > outbox->source_head &&
        outbox_at(outbox, 0)->index <= outbox->source_head)
        fill_in_before[outbox->shape->storage](outbox, *outbox_at(outbox, 0), reached);
}

void outbox_push(struct outbox *outbox, const struct transfer *transfer)
{
    struct transfer queued = *transfer;

    if (outbox->shape->storage == STORAGE_EVENTS) {
        outbox_push_events(outbox);
        return;
    }
    queued.source = weft_ring_position(outbox->ring);
    look(outbox, &queued);
    note_run(outbox, &queued);
    outbox->source_head = queued.source.head;
    outbox->latest = queued.index;
    if (!clip(outbox, &queued))
        return;

    if (outbox->count == OUTBOX_CAPACITY ||
        (outbox->count > outbox->started &&
         outbox_lapped(outbox, outbox_at(outbox, outbox->started))))
        skip_to(outbox, queued.index);
    if (outbox->count == OUTBOX_CAPACITY)
        count_lost(outbox, &queued);
    else
        *outbox_at(outbox, outbox->count++) = queued;
    fill_in(outbox);
}

void outbox_sent(struct outbox *outbox, bool good)
{
    const struct transfer *transfer = outbox_at(outbox, 0);
    weft_link_status *status = outbox->status;

    status->transfers++;
    status->last_index = transfer->index;
    count_sent[outbox->shape->storage](outbox, transfer, good);
    pop(outbox);
}

void outbox_lost(struct outbox *outbox)
{
    count_lost(outbox, outbox_at(outbox, 0));
    pop(outbox);
}

void outbox_lose_all(struct outbox *outbox)
{
    /* Events stay in the ring for the next link. */
    if (outbox->shape->storage == STORAGE_EVENTS)
        outbox->count = 0;
    while (outbox->count > 0)
        outbox_lost(outbox);
}

/* ---- One path among several ---- */

void outbox_stand_by(struct outbox *outbox)
{
    outbox->status->standby = true;
    outbox->count = outbox->started;
}

void outbox_catch_up(struct outbox *outbox, struct weft_slot_key newest)
{
    outbox->reached = newest;
    fill_in(outbox);
}

void outbox_resume(struct outbox *outbox, struct weft_slot_key newest)
{
    const struct transfer *last = &outbox->run.last;

    outbox->status->standby = false;
    outbox->after_loss = true;
    /* A source that is a little behind the last one waits, and does not take the target back. */
    if (newest.epoch != outbox->run.epoch && newest.index <= outbox->latest + outbox->shape->span)
        outbox->taken_over = (struct weft_slot_key){outbox->run.epoch, newest.index};
    if (outbox->run.epoch != 0)
        outbox_push(outbox, &(struct transfer){.index = last->index,
                                               .count = last->count,
                                               .start = last->start,
                                               .end = last->end});
    outbox_catch_up(outbox, newest);
}

void outbox_set_share(struct outbox *outbox, struct share share, uint64_t from)
{
    const struct share old = outbox->status->standby               ? share
                             : outbox->latest < outbox->share_from ? outbox->wider_share
                                                                   : outbox->share;

    outbox->wider_share = (struct share){MIN(old.start, share.start), MAX(old.end, share.end)};
    outbox->share = share;
    outbox->share_from = from;
}
