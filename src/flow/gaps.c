#include "flow/gaps.h"

#include <string.h>

#include "base/util.h"
#include "flow/ranges.h"

/* Anybody who may write to the flow may have written this, so only its length is relied on. */
static uint32_t load(const struct weft_ring *ring, struct ranges *gaps)
{
    const struct layout_flow *flow = &ring->data->weft;
    uint32_t version;

    do {
        version = SHARED_LOAD(flow->gaps_version);
        const struct layout_gaps *shared = &flow->gaps[version % 2];
        const uint32_t count = SHARED_LOAD(shared->count);

        gaps->count = MIN(count, LAYOUT_GAPS_MAX);
        for (uint32_t i = 0; i < gaps->count; i++)
            gaps->list[i] = (struct layout_gap){SHARED_LOAD(shared->gaps[i].first),
                                                SHARED_LOAD(shared->gaps[i].end)};
    } while (version != SHARED_LOAD(flow->gaps_version));
    return version;
}

static void store(struct weft_ring *ring, const struct ranges *gaps, uint32_t version)
{
    struct layout_gaps *shared = &ring->data->weft.gaps[version % 2];

    for (uint32_t i = 0; i < gaps->count; i++) {
        SHARED_STORE(shared->gaps[i].first, gaps->list[i].first);
        SHARED_STORE(shared->gaps[i].end, gaps->list[i].end);
    }
    SHARED_STORE(shared->count, gaps->count);
    SHARED_STORE(ring->data->weft.gaps_version, version);
}

void gaps_mark(struct weft_ring *ring, uint64_t first, uint64_t end, bool is_lost)
{
    struct ranges old;

    if (first >= end)
        return;
    const uint32_t version = load(ring, &old);
    if (!is_lost && old.count == 0)
        return;

    const uint64_t head = ring_head(ring);
    struct ranges gaps = old;
    ranges_put(&gaps, first, end, is_lost, head - MIN(head, ring->shape.span));
    if (gaps.count != old.count || memcmp(gaps.list, old.list, gaps.count * sizeof *gaps.list) != 0)
        store(ring, &gaps, version + 1);
}

bool gaps_find(const struct weft_ring *ring, uint64_t first, uint64_t *end)
{
    struct ranges gaps;

    load(ring, &gaps);
    return ranges_find(&gaps, first, end);
}
