#include "fabrics/weft/spread.h"

#include "base/clock.h"
#include "base/util.h"

/* A queue shorter than this, or than half a frame, is jitter. */
#define QUEUE_NS (8.0 * NS_PER_MS)

/* What a path with a queue keeps of its weight. The least weight still shows how the path does. */
#define BACK_OFF 0.85
#define LEAST_WEIGHT 0.03
#define LEAST_ON_RETURN 0.1

#define FOR_EACH_ACTIVE(path, selector)                                                            \
    LIST_FOREACH (path, &(selector)->paths, siblings)                                              \
        if ((path)->role == PATH_ACTIVE)

bool spread_divides(const struct selector *selector)
{
    return selector->mode == PATHS_SPREAD && selector->shape->format.kind == MXL_DATA_FORMAT_VIDEO;
}

/* The grains that the source commits before every initiator has heard of a change. */
static uint64_t notice(const struct selector *selector)
{
    const struct path *path;
    uint64_t round_trip = 0;

    LIST_FOREACH (path, &selector->paths, siblings)
        round_trip = MAX(round_trip, path->round_trip);
    return 3 + (uint64_t)((double)round_trip / index_period_ns(selector->shape));
}

static void divide(struct selector *selector)
{
    const uint16_t total = selector->shape->format.total_slices;
    double sum = 0, before = 0;
    struct path *path;

    FOR_EACH_ACTIVE (path, selector)
        sum += path->weight;
    FOR_EACH_ACTIVE (path, selector) {
        path->share.start = (uint16_t)(total * before / sum + 0.5);
        before += path->weight;
        path->share.end = (uint16_t)(total * before / sum + 0.5);
        path->weight /= sum;
        if (!spread_divides(selector))
            path->share = (struct share){0, total};
    }
    selector->shares_from = selector_newest(selector) + notice(selector);
    selector->revision++;
}

void spread_evenly(struct selector *selector)
{
    struct path *path;

    FOR_EACH_ACTIVE (path, selector) {
        path->weight = path->weight_on_return > 0 ? path->weight_on_return : 1;
        path->last_excess = 0;
    }
    divide(selector);
}

/* A path's queue is its delay beyond its own least, so a long path is not taken for a full one. */
static double queue_of(const struct path *path)
{
    return path->delay - path->least_delay;
}

void spread_balance(struct selector *selector, const struct path *heard)
{
    if (!spread_divides(selector) || heard->newest.index < selector->shares_from + notice(selector))
        return;

    const double jitter = MAX(QUEUE_NS, index_period_ns(selector->shape) / 2);
    double shortest = queue_of(heard);
    bool has_changed = false;
    struct path *path;

    FOR_EACH_ACTIVE (path, selector)
        shortest = MIN(shortest, queue_of(path));
    FOR_EACH_ACTIVE (path, selector) {
        const double excess = queue_of(path) - shortest;
        /* A queue that is draining needs only time. */
        if (excess > jitter && excess > 0.9 * path->last_excess && path->weight > LEAST_WEIGHT) {
            path->weight *= BACK_OFF;
            has_changed = true;
        }
        path->last_excess = excess;
    }
    if (has_changed)
        divide(selector);
    else
        selector->shares_from = heard->newest.index;
}

/* With an even share, a slow path would be left behind again before it had backed off enough. */
void spread_drop(struct path *path)
{
    path->weight_on_return = MAX(path->weight / (2 - path->weight), LEAST_ON_RETURN);
}

bool spread_has_left_behind(const struct selector *selector, const struct path *path)
{
    const uint64_t span = selector->shape->span;

    return spread_divides(selector) && path->newest.epoch == selector->epoch &&
           path->newest.index + MAX(span - span / 4, notice(selector)) < selector_newest(selector);
}
