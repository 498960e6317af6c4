/* Queues transfers for one target, and tells whether the source still holds them. */
#include "fabrics/outbox.h"

#include <stdlib.h>

#include "base/error.h"

bool outbox_init(struct outbox *outbox, const struct weft_ring *ring, weft_link_status *status)
{
    *outbox = (struct outbox){.ring = ring,
                              .shape = weft_ring_shape(ring),
                              .status = status,
                              .transfers = malloc(OUTBOX_CAPACITY * sizeof(struct transfer))};
    return outbox->transfers || FAIL(false, "out of memory");
}

void outbox_free(struct outbox *outbox)
{
    free(outbox->transfers);
    outbox->transfers = NULL;
}

/* ---- The source ---- */

/* No sample lies before index 0. */
static uint64_t oldest_sample(const struct outbox *outbox, uint64_t head)
{
    return head - MIN(head, outbox->shape->span);
}

static bool holds_samples(const struct outbox *outbox, const struct transfer *transfer)
{
    const uint64_t head = weft_ring_head(outbox->ring);

    return head >= transfer->head &&
           transfer_first(transfer) + transfer->done >= oldest_sample(outbox, head);
}

/* If the count of valid slices has fallen, the writer has opened the index afresh. */
static bool holds_grain(const struct outbox *outbox, const struct transfer *transfer)
{
    const struct weft_grain_state grain = weft_ring_peek(outbox->ring, transfer->index);

    return grain.index == transfer->index && grain.valid_slices >= transfer->committed &&
           weft_ring_head(outbox->ring) >= transfer->head;
}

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
        (!good || transfer->end == outbox->shape->format.total_slices)) {
        *(good ? &status->units : &status->flagged) += 1;
        outbox->whole_index = transfer->index + 1;
    }
}

static const struct {
    bool (*source_holds)(const struct outbox *outbox, const struct transfer *transfer);
    void (*count_sent)(struct outbox *outbox, const struct transfer *transfer, bool good);
} operations[STORAGE_COUNT] = {
    [STORAGE_DISCRETE] = {holds_grain, count_sent_slices},
    [STORAGE_CONTINUOUS] = {holds_samples, count_sent_samples},
};

static bool source_holds(const struct outbox *outbox, const struct transfer *transfer)
{
    return operations[outbox->shape->storage].source_holds(outbox, transfer);
}

bool outbox_lapped(const struct outbox *outbox, const struct transfer *transfer)
{
    return transfer->present &&
           (transfer->epoch != outbox->epoch || !source_holds(outbox, transfer));
}

void outbox_begin_grain(const struct outbox *outbox, struct transfer *transfer)
{
    /* Past the head nothing is committed: a count there is the old lap's, which the SDK leaves. */
    const struct weft_grain_state grain = transfer->index <= weft_ring_head(outbox->ring)
                                              ? weft_ring_peek(outbox->ring, transfer->index)
                                              : (struct weft_grain_state){0};

    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* the count is read before the payload */
    transfer->flags = transfer->present ? grain.flags : MXL_GRAIN_FLAG_INVALID;
    transfer->committed = transfer->present ? grain.valid_slices : 0;
    if (!transfer->present)
        transfer->start = transfer->end = 0;
}

bool outbox_read_samples(const struct outbox *outbox, struct transfer *transfer, uint32_t most,
                         uint8_t *block, struct sample_part *part)
{
    const uint64_t start = transfer_first(transfer) + transfer->done;
    const uint64_t head = weft_ring_head(outbox->ring);
    uint64_t end = MIN(transfer->index, start + most);

    /* What was too old from the start stays silent; what was too new may have come since. */
    if (transfer->present && start < head)
        end = MIN(end, head);
    *part = (struct sample_part){end, (uint32_t)(end - start), !transfer->present || start >= head};
    if (part->silent)
        transfer->flags = MXL_GRAIN_FLAG_INVALID;
    else
        samples_gather(outbox->ring, end, part->count, block);
    return !outbox_lapped(outbox, transfer);
}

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
        if (waiting->index == live && waiting->epoch == outbox->epoch &&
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

void outbox_push(struct outbox *outbox, const struct transfer *transfer)
{
    struct transfer queued = *transfer;

    queued.head = weft_ring_head(outbox->ring);
    outbox->epoch += queued.head < outbox->source_head;
    outbox->source_head = queued.head;
    outbox->latest = queued.index;
    queued.epoch = outbox->epoch;
    queued.present = source_holds(outbox, &queued);

    if (outbox->count == OUTBOX_CAPACITY ||
        (outbox->count > outbox->started &&
         outbox_lapped(outbox, outbox_at(outbox, outbox->started))))
        skip_to(outbox, queued.index);
    if (outbox->count == OUTBOX_CAPACITY)
        count_lost(outbox, &queued);
    else
        *outbox_at(outbox, outbox->count++) = queued;
}

void outbox_sent(struct outbox *outbox, bool good)
{
    const struct transfer *transfer = outbox_at(outbox, 0);
    weft_link_status *status = outbox->status;

    status->transfers++;
    status->last_index = transfer->index;
    operations[outbox->shape->storage].count_sent(outbox, transfer, good);
    pop(outbox);
}

void outbox_lost(struct outbox *outbox)
{
    count_lost(outbox, outbox_at(outbox, 0));
    pop(outbox);
}

void outbox_lose_all(struct outbox *outbox)
{
    while (outbox->count > 0)
        outbox_lost(outbox);
}
