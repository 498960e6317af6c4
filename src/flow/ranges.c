#include "flow/ranges.h"

#include <string.h>

#include "base/util.h"

/* Leaves out a range that is empty or too old, and joins one to a neighbour that it touches. */
static void append(struct ranges *ranges, uint64_t first, uint64_t end, uint64_t oldest)
{
    if (first >= end || end <= oldest)
        return;
    if (ranges->count > 0 && ranges->list[ranges->count - 1].end >= first)
        ranges->list[ranges->count - 1].end = MAX(ranges->list[ranges->count - 1].end, end);
    else if (ranges->count < COUNT_OF(ranges->list))
        ranges->list[ranges->count++] = (struct layout_gap){first, end};
}

static void join_closest(struct ranges *ranges)
{
    struct layout_gap *list = ranges->list;
    uint32_t best = 1;

    for (uint32_t i = 2; i < ranges->count; i++)
        if (list[i].first - list[i - 1].end < list[best].first - list[best - 1].end)
            best = i;
    list[best - 1].end = list[best].end;
    memmove(&list[best], &list[best + 1], (--ranges->count - best) * sizeof *list);
}

void ranges_put(struct ranges *ranges, uint64_t first, uint64_t end, bool is_in, uint64_t oldest)
{
    /* Media that comes in order only lengthens the last range. */
    if (is_in && ranges->count > 0 && ranges->list[0].end > oldest &&
        ranges->list[ranges->count - 1].end == first) {
        append(ranges, first, end, oldest);
        return;
    }

    const struct ranges old = *ranges;
    ranges->count = 0;
    for (uint32_t i = 0; i < old.count; i++)
        append(ranges, old.list[i].first, MIN(old.list[i].end, first), oldest);
    if (is_in)
        append(ranges, first, end, oldest);
    for (uint32_t i = 0; i < old.count; i++)
        append(ranges, MAX(old.list[i].first, end), old.list[i].end, oldest);
    while (ranges->count > LAYOUT_GAPS_MAX)
        join_closest(ranges);
}

bool ranges_find(const struct ranges *ranges, uint64_t first, uint64_t *end)
{
    for (uint32_t i = 0; i < ranges->count; i++) {
        const struct layout_gap range = ranges->list[i];
        if (range.end <= first)
            continue;
        *end = MIN(*end, range.first > first ? range.first : range.end);
        return range.first <= first;
    }
    return false;
}
