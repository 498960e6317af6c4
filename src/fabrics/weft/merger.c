#include "fabrics/weft/merger.h"

#include "base/util.h"

static bool has_grains(const struct merger *merger)
{
    return merger->selector->shape->storage == STORAGE_DISCRETE;
}

static void start_at(struct merger *merger, uint64_t epoch, uint64_t first)
{
    merger->epoch = epoch;
    merger->next = merger->end = first;
    merger->reported = 0;
}

/* Carries on after what the ring has, so that what was missed meanwhile counts as lost. */
static void start(struct merger *merger, uint64_t epoch, uint64_t first)
{
    const uint64_t front = weft_ring_front(merger->ring);

    if (front == 0)
        start_at(merger, epoch, first);
    else
        start_at(merger, weft_ring_position(merger->ring).epoch, front + has_grains(merger));
}

bool merger_admit(struct merger *merger, uint64_t epoch, uint64_t first, uint64_t end)
{
    const struct weft_ring_shape *shape = merger->selector->shape;

    if (merger->epoch == 0)
        start(merger, epoch, first);

    const bool is_behind = is_behind_ring(shape, shape->span, weft_ring_front(merger->ring), first);
    if (epoch != merger->epoch && is_behind) {
        weft_ring_rewind(merger->ring, (struct weft_slot_key){epoch, first});
        merger->status->new_runs++;
        start_at(merger, epoch, first);
    } else if (is_behind || end <= (epoch == merger->epoch ? merger->next : merger->end)) {
        /* Another source begins only after all that the ring has, so it replaces nothing. */
        return false;
    }
    merger->epoch = epoch;
    merger->end = MAX(merger->end, end);
    return true;
}

uint64_t merger_front(const struct merger *merger)
{
    return merger->epoch == 0 ? weft_ring_front(merger->ring)
                              : merger->next - MIN(merger->next, has_grains(merger));
}

/* Everything before the result has had its chance on every active path. */
static uint64_t settled_end(const struct merger *merger)
{
    const struct selector *selector = merger->selector;
    const uint64_t hold = (selector->shape->span + 1) / 2 + has_grains(merger);
    uint64_t slowest = merger->end - has_grains(merger);
    const struct path *path;

    LIST_FOREACH (path, &selector->paths, siblings)
        if (path->role == PATH_ACTIVE)
            slowest = MIN(slowest, path->carried.epoch == merger->epoch ? path->carried.index : 0);
    return MAX(slowest, merger->end - MIN(merger->end, hold));
}

static void pass_to(struct merger *merger, uint64_t index, uint64_t *counter)
{
    *counter += index - merger->next;
    merger->next = index;
    merger->reported = 0;
}

static bool next_grain(struct merger *merger, struct arrival *arrival)
{
    const struct weft_ring_shape *shape = merger->selector->shape;
    weft_link_status *status = merger->status;

    if (merger->end - merger->next > shape->span)
        pass_to(merger, merger->end - shape->span, &status->lost);
    while (merger->next < merger->end) {
        const uint64_t index = merger->next;
        const weft_flow_view view =
            weft_ring_contents(merger->ring, (uint32_t)(index % shape->grain_count));
        const bool is_held = view.index == index && !view.concealed;
        const bool is_flagged = view.flags & MXL_GRAIN_FLAG_INVALID;

        *arrival = (struct arrival){.index = index};
        if (is_held && (is_flagged || view.validSlices == shape->format.total_slices)) {
            pass_to(merger, index + 1, is_flagged ? &status->flagged : &status->units);
            return true;
        }
        if (index >= settled_end(merger)) {
            if (!is_held || view.validSlices <= merger->reported)
                return false;
            merger->reported = view.validSlices;
            return true;
        }
        weft_ring_give_up(merger->ring, index);
        pass_to(merger, index + 1, &status->lost);
    }
    return false;
}

static bool next_samples(struct merger *merger, struct arrival *arrival)
{
    while (merger->next < merger->end) {
        const uint64_t first = merger->next;
        uint64_t end = merger->end;

        if (weft_ring_landed_samples(merger->ring, first, &end)) {
            *arrival = (struct arrival){end, (uint32_t)(end - first)};
            pass_to(merger, end, &merger->status->units);
            return true;
        }
        end = MIN(end, settled_end(merger));
        if (end <= first)
            return false;
        pass_to(merger, end, &merger->status->lost);
    }
    return false;
}

bool merger_next(struct merger *merger, struct arrival *arrival)
{
    return has_grains(merger) ? next_grain(merger, arrival) : next_samples(merger, arrival);
}
