#include "flow/epoch.h"

#include "base/random.h"
#include "flow/damage.h"
#include "flow/storage.h"

uint64_t weft_ring_new_epoch(void)
{
    uint64_t epoch = clock_now_ns(); /* still tells two epochs apart if the kernel gives nothing */

    (void)random_fill(&epoch, sizeof epoch);
    return epoch_from_bits(epoch);
}

void epoch_join(struct weft_ring *ring, bool is_sole)
{
    const uint64_t current = SHARED_LOAD(ring->data->weft.epoch);

    ring->own_epoch = is_sole || current == 0 ? weft_ring_new_epoch() : current;
    if (current == 0)
        epoch_enter(ring, ring->own_epoch);
    /* The last writer died while it was emptying the ring. */
    if (is_sole && SHARED_LOAD(ring->data->weft.generation) % 2 != 0)
        epoch_rewind(ring, (struct weft_slot_key){ring->own_epoch, 0});
}

/* ---- What a consumer sees ---- */

/*
 * A writer on the MXL SDK, or on Weft 0.1, records no epoch. The one sign that it has begun another
 * is a head that has gone back, without the new generation that Weft's writers announce.
 */
static void infer_epoch(struct weft_ring *ring)
{
    struct ring_observer *seen = &ring->observer;

    pthread_mutex_lock(&seen->lock);
    const uint64_t last_head = atomic_load(&seen->head), head = ring_head(ring);
    const uint32_t generation = SHARED_LOAD(ring->data->weft.generation);
    const bool stepped_back =
        head < last_head && generation % 2 == 0 && generation == atomic_load(&seen->generation);

    if (stepped_back || (seen->epoch == 0 && SHARED_LOAD(ring->data->weft.epoch) == 0)) {
        atomic_store(&seen->epoch, weft_ring_new_epoch());
        atomic_store(&seen->replaced_epoch, SHARED_LOAD(ring->data->weft.epoch));
        atomic_fetch_add(&seen->steps, stepped_back);
    }
    atomic_store(&seen->generation, generation);
    atomic_store(&seen->head, head);
    pthread_mutex_unlock(&seen->lock);
}

struct weft_ring_position weft_ring_position(struct weft_ring *ring)
{
    struct ring_observer *seen = &ring->observer;

    shared_after_reading();
    for (;;) {
        uint64_t last_head = atomic_load(&seen->head);
        const uint64_t steps = atomic_load(&seen->steps);
        const uint32_t generation = SHARED_LOAD(ring->data->weft.generation);
        const uint64_t head = ring_head(ring), recorded = SHARED_LOAD(ring->data->weft.epoch);
        const uint64_t inferred = atomic_load(&seen->epoch);
        const uint64_t epoch =
            inferred != 0 && recorded == atomic_load(&seen->replaced_epoch) ? inferred : recorded;

        if (head < last_head || generation != atomic_load(&seen->generation) || epoch == 0) {
            infer_epoch(ring);
            continue;
        }
        if (head > last_head)
            atomic_compare_exchange_strong(&seen->head, &last_head, head);
        /* While the generation is odd, the ring is being emptied and shows nothing. */
        return (struct weft_ring_position){generation % 2 == 0 ? head : 0, epoch,
                                           generation + steps};
    }
}

mxlStatus weft_ring_read_begin(struct weft_ring *ring, uint64_t index, size_t count,
                               weft_flow_view *view)
{
    if (damage_or(ring, MXL_STATUS_OK) != MXL_STATUS_OK)
        return MXL_ERR_FLOW_INVALID;

    const struct weft_ring_position position = weft_ring_position(ring);
    if (index - MIN(index, count) > position.head)
        return damage_or(ring, MXL_ERR_OUT_OF_RANGE_TOO_EARLY);
    damage_probe(ring, index);
    return damage_or(ring, ring->storage->view(ring, position, index, count, view));
}

bool weft_ring_read_validate(struct weft_ring *ring, const weft_flow_view *view)
{
    weft_flow_view now;

    return weft_ring_read_begin(ring, view->index, view->count, &now) == MXL_STATUS_OK &&
           now.generation == view->generation && now.validSlices >= view->validSlices;
}

/* ---- Going back ---- */

void epoch_rewind(struct weft_ring *ring, struct weft_slot_key key)
{
    uint32_t *generation = &ring->data->weft.generation;
    const uint32_t odd = SHARED_LOAD(*generation) | 1;

    ring->landed_end = 0;
    ring->rewinds++;
    SHARED_STORE(*generation, odd);
    shared_before_overwriting();
    ring->storage->rewind(ring, key.index);
    epoch_enter(ring, key.epoch);
    SHARED_STORE(*generation, odd + 1);
    wait_wake_readers(ring);
}

void weft_ring_rewind(struct weft_ring *ring, struct weft_slot_key key)
{
    pthread_mutex_lock(&ring->lock);
    ring->is_fed = true;
    ring->own_epoch = weft_ring_new_epoch();
    epoch_rewind(ring, key);
    pthread_mutex_unlock(&ring->lock);
}
