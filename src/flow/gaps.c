#include "flow/gaps.h"

#include <string.h>

#include "base/util.h"

/* One change adds at most two gaps. */
struct gap_list {
    uint32_t count;
    struct layout_gap gaps[LAYOUT_GAPS_MAX + 2];
};

/* Anybody who may write to the flow may have written this, so only its length is relied on. */
static uint32_t load(const struct weft_ring *ring, struct gap_list *list)
{
    const struct layout_flow *flow = &ring->data->weft;
    uint32_t version;

    do {
        version = SHARED_LOAD(flow->gaps_version);
        const struct layout_gaps *shared = &flow->gaps[version % 2];
        const uint32_t count = SHARED_LOAD(shared->count);

        list->count = MIN(count, LAYOUT_GAPS_MAX);
        for (uint32_t i = 0; i < list->count; i++)
            list->gaps[i] = (struct layout_gap){SHARED_LOAD(shared->gaps[i].first),
                                                SHARED_LOAD(shared->gaps[i].end)};
    } while (version != SHARED_LOAD(flow->gaps_version));
    return version;
}

static void store(struct weft_ring *ring, const struct gap_list *list, uint32_t version)
{
    struct layout_gaps *shared = &ring->data->weft.gaps[version % 2];

    for (uint32_t i = 0; i < list->count; i++) {
        SHARED_STORE(shared->gaps[i].first, list->gaps[i].first);
        SHARED_STORE(shared->gaps[i].end, list->gaps[i].end);
    }
    SHARED_STORE(shared->count, list->count);
    SHARED_STORE(ring->data->weft.gaps_version, version);
}

/* Leaves out a gap that is empty or ends by `oldest`, and joins one to a neighbour that it touches.
 */
static void append(struct gap_list *list, uint64_t first, uint64_t end, uint64_t oldest)
{
    if (first >= end || end <= oldest)
        return;
    if (list->count > 0 && list->gaps[list->count - 1].end >= first)
        list->gaps[list->count - 1].end = MAX(list->gaps[list->count - 1].end, end);
    else if (list->count < COUNT_OF(list->gaps))
        list->gaps[list->count++] = (struct layout_gap){first, end};
}

static void join_closest(struct gap_list *list)
{
    struct layout_gap *gaps = list->gaps;
    uint32_t best = 1;

    for (uint32_t i = 2; i < list->count; i++)
        if (gaps[i].first - gaps[i - 1].end < gaps[best].first - gaps[best - 1].end)
            best = i;
    gaps[best - 1].end = gaps[best].end;
    memmove(&gaps[best], &gaps[best + 1], (--list->count - best) * sizeof *gaps);
}

void gaps_mark(struct weft_ring *ring, uint64_t first, uint64_t end, bool is_lost)
{
    struct gap_list old, list;

    if (first >= end)
        return;
    const uint32_t version = load(ring, &old);
    if (!is_lost && old.count == 0)
        return;

    const uint64_t head = ring_head(ring), oldest = head - MIN(head, ring->shape.span);
    list.count = 0;
    for (uint32_t i = 0; i < old.count; i++)
        append(&list, old.gaps[i].first, MIN(old.gaps[i].end, first), oldest);
    if (is_lost)
        append(&list, first, end, oldest);
    for (uint32_t i = 0; i < old.count; i++)
        append(&list, MAX(old.gaps[i].first, end), old.gaps[i].end, oldest);
    while (list.count > LAYOUT_GAPS_MAX)
        join_closest(&list);
    if (list.count != old.count || memcmp(list.gaps, old.gaps, list.count * sizeof *list.gaps) != 0)
        store(ring, &list, version + 1);
}

bool gaps_find(const struct weft_ring *ring, uint64_t first, uint64_t *end)
{
    struct gap_list list;

    load(ring, &list);
    for (uint32_t i = 0; i < list.count; i++) {
        const struct layout_gap gap = list.gaps[i];
        if (gap.end <= first)
            continue;
        *end = MIN(*end, gap.first > first ? gap.first : gap.end);
        return gap.first <= first;
    }
    return false;
}
