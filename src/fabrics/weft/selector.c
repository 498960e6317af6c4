#include "fabrics/weft/selector.h"

#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "fabrics/weft/spread.h"

/* A silence shorter than this is jitter. With the release, a takeover stays under 250 ms. */
#define SILENCE_NS (75 * NS_PER_MS)

/* How long a peer has to say that it has stopped, beyond two round trips. */
#define RELEASE_FAILED_NS (50 * NS_PER_MS)
#define RELEASE_WORKING_NS NS_PER_S

/*
 * A better path takes over again once it has been steady for the wait-to-restore time. That doubles
 * with each failure, so that a source that comes and goes does not make the flow flap.
 */
#define RESTORE_NS (2 * NS_PER_S)
#define OUTAGE_NS NS_PER_S
#define FAILURES_COUNT_FOR_NS (300 * NS_PER_S)
enum {
    DOUBLINGS_MAX = 5
};

/* An active path has this long to follow the others into a new epoch. */
#define FOLLOW_NS NS_PER_S

/* A path that has dropped out of a spread gets a share again once it has been steady this long. */
#define REJOIN_NS NS_PER_S

#define FOR_EACH_PATH(path, selector) LIST_FOREACH (path, &(selector)->paths, siblings)

static void set_role(struct selector *selector, struct path *path, enum path_role role)
{
    const bool changes_shares = path->role == PATH_ACTIVE || role == PATH_ACTIVE;

    path->role = role;
    path->carried = (struct weft_slot_key){0};
    path->lead = 0;
    selector->revision++;
    if (changes_shares)
        spread_evenly(selector);
}

static bool has_role(const struct selector *selector, enum path_role role)
{
    const struct path *path;

    FOR_EACH_PATH (path, selector)
        if (path->role == role)
            return true;
    return false;
}

static bool is_vacant(const struct selector *selector)
{
    return !has_role(selector, PATH_ACTIVE) && !has_role(selector, PATH_RELEASING) &&
           !has_role(selector, PATH_EXPELLED);
}

/* ---- Judging a path ---- */

/* The silence that is too long for a path, given how often its source commits. */
static uint64_t silence_limit(const struct selector *selector, const struct path *path)
{
    const uint64_t step = MIN(MIN(path->steps[0], path->steps[1]), selector->shape->span);

    return MAX(SILENCE_NS,
               (uint64_t)(1.75 * (double)MAX(step, 1) * index_period_ns(selector->shape)));
}

static bool is_live(const struct selector *selector, const struct path *path, uint64_t now)
{
    return path->heard_at != 0 && now - path->heard_at <= 2 * silence_limit(selector, path);
}

/* While the paths are first coming up, the best one need not wait. */
static bool is_restored(const struct selector *selector, const struct path *path, uint64_t now)
{
    const bool is_starting = selector->failures == 0 && now - selector->began_at < RESTORE_NS;

    return is_starting || now - path->steady_since >= RESTORE_NS << selector->failures;
}

/* A source is as good as its best path, even while that path is down. */
static uint32_t source_priority(const struct selector *selector, const struct path *path)
{
    uint32_t best = path->priority;
    const struct path *other;

    FOR_EACH_PATH (other, selector)
        if (other->newest.epoch == path->newest.epoch && path->newest.epoch != 0)
            best = MIN(best, other->priority);
    return best;
}

static bool is_preferred(const struct selector *selector, const struct path *path,
                         const struct path *other)
{
    const uint32_t ours = source_priority(selector, path),
                   theirs = source_priority(selector, other);

    return ours != theirs ? ours < theirs : path->priority < other->priority;
}

/* ---- Switching ---- */

/* One outage may take several paths in turn, and counts once. */
static void note_failure(struct selector *selector, uint64_t now)
{
    if (selector->failures == 0 || now - selector->failed_at > OUTAGE_NS)
        selector->failures = MIN(selector->failures + 1, DOUBLINGS_MAX);
    selector->failed_at = now;
}

/* The first path of a source starts afresh, so the source may be one that was active before. */
static void start_source(struct selector *selector, struct path *path, uint64_t now)
{
    struct path *other;

    FOR_EACH_PATH (other, selector)
        other->lead = 0;
    memset(selector->retired, 0, sizeof selector->retired);
    selector->epoch = path->heard_at != 0 ? path->newest.epoch : 0;
    selector->epoch_since = now;
    selector->last_grain = 0;
    set_role(selector, path, PATH_ACTIVE);
}

static void fill_vacancy(struct selector *selector, uint64_t now)
{
    struct path *path, *best = NULL;

    if (!is_vacant(selector))
        return;
    FOR_EACH_PATH (path, selector) {
        if (path->role != PATH_STANDBY || !is_live(selector, path, now))
            continue;
        const bool is_steadier =
            best && is_restored(selector, path, now) != is_restored(selector, best, now);
        if (!best ||
            (is_steadier ? is_restored(selector, path, now) : is_preferred(selector, path, best)))
            best = path;
    }
    if (best)
        start_source(selector, best, now);
}

/* To try another path to a source that has gone would make the takeover twice as long. */
static void fail_with_twins(struct selector *selector, const struct path *failed, uint64_t now)
{
    struct path *path;

    FOR_EACH_PATH (path, selector)
        if (path->newest.epoch == failed->newest.epoch &&
            (path->newest.index <= failed->newest.index ||
             now - path->heard_at > silence_limit(selector, path) * 2 / 3))
            path->heard_at = 0;
}

static void release_active(struct selector *selector, bool have_failed, uint64_t now)
{
    struct path *path;

    FOR_EACH_PATH (path, selector) {
        if (path->role != PATH_ACTIVE)
            continue;
        if (have_failed)
            fail_with_twins(selector, path, now);
        path->expelled_at =
            now + 2 * path->round_trip + (have_failed ? RELEASE_FAILED_NS : RELEASE_WORKING_NS);
        set_role(selector, path, path->writes ? PATH_RELEASING : PATH_STANDBY);
    }
    if (have_failed)
        note_failure(selector, now);
}

/* Active paths that work first catch up, and finish the grain that they have begun. */
static void give_way(struct selector *selector, uint64_t now)
{
    const struct path *path;

    FOR_EACH_PATH (path, selector)
        if (path->role == PATH_ACTIVE && selector->shape->storage != STORAGE_EVENTS &&
            path->carried.index < path->newest.index)
            return;
    if (selector->shape->storage != STORAGE_DISCRETE)
        release_active(selector, false, now);
    else if (selector->last_grain == 0)
        selector->last_grain = selector_newest(selector);
}

static bool have_finished(const struct selector *selector, const struct path *heard)
{
    const struct path *path;

    FOR_EACH_PATH (path, selector)
        if ((path == heard || (path->role == PATH_ACTIVE && spread_divides(selector))) &&
            !selector_is_past_end(selector, path->newest.index))
            return false;
    return true;
}

/* Whether this standby path has gone on for too long with nothing from any active one. */
static bool has_outlasted_active(const struct selector *selector, const struct path *standby,
                                 uint64_t now)
{
    const struct path *path;

    FOR_EACH_PATH (path, selector) {
        /* One that has only just been asked needs a round trip to start. */
        const uint64_t start = path->heard_at < selector->epoch_since ? 2 * path->round_trip : 0;
        if (path->role == PATH_ACTIVE &&
            now - standby->lead_since < silence_limit(selector, path) + start)
            return false;
    }
    return standby->lead >= 3;
}

static bool outranks_active(const struct selector *selector, const struct path *standby)
{
    const struct path *path;

    FOR_EACH_PATH (path, selector)
        if (path->role == PATH_ACTIVE && !is_preferred(selector, standby, path))
            return false;
    return standby->steps[0] != 0; /* one heartbeat may be of a source that stopped long ago */
}

static bool may_join(const struct selector *selector, const struct path *path, uint64_t now)
{
    return path_mode_merges(selector->mode) && path->newest.epoch == selector->epoch &&
           (selector->mode == PATHS_HITLESS ||
            (now - path->steady_since >= REJOIN_NS && !spread_has_left_behind(selector, path)) ||
            now - selector->began_at < REJOIN_NS);
}

static void hear_standby(struct selector *selector, struct path *standby, uint64_t now)
{
    struct path *path;

    FOR_EACH_PATH (path, selector)
        if (path->role == PATH_RELEASING && now >= path->expelled_at)
            set_role(selector, path, PATH_EXPELLED);

    if (has_role(selector, PATH_ACTIVE)) {
        const bool is_same_source = standby->newest.epoch == selector->epoch;

        if (may_join(selector, standby, now))
            set_role(selector, standby, PATH_ACTIVE);
        else if (has_outlasted_active(selector, standby, now))
            release_active(selector, true, now);
        else if (!(is_same_source && path_mode_merges(selector->mode)) &&
                 is_restored(selector, standby, now) && outranks_active(selector, standby))
            give_way(selector, now);
    }
    fill_vacancy(selector, now);
}

static bool is_retired(const struct selector *selector, uint64_t epoch)
{
    for (size_t i = 0; i < SELECTOR_RETIRED_MAX; i++)
        if (selector->retired[i] == epoch)
            return true;
    return false;
}

/* The quickest path leads into each new epoch. A slower one cannot lead back into the last. */
static void follow_epoch(struct selector *selector, struct path *active, uint64_t now)
{
    const uint64_t epoch = active->newest.epoch;
    struct path *path;

    if (epoch != selector->epoch && (active->has_current || !is_retired(selector, epoch))) {
        memmove(selector->retired + 1, selector->retired,
                sizeof selector->retired - sizeof *selector->retired);
        selector->retired[0] = selector->epoch;
        selector->epoch = epoch;
        selector->epoch_since = now;
        selector->last_grain = 0;
        FOR_EACH_PATH (path, selector)
            path->has_current = false;
    }
    active->has_current = epoch == selector->epoch;
}

static void hear_active(struct selector *selector, struct path *active, uint64_t now)
{
    struct path *path;

    follow_epoch(selector, active, now);
    /* A path that has fallen silent in the last epoch would keep its share of a spread. */
    FOR_EACH_PATH (path, selector)
        if (path->role == PATH_ACTIVE && path->newest.epoch != selector->epoch &&
            now - selector->epoch_since > FOLLOW_NS)
            set_role(selector, path, PATH_STANDBY);
    if (!active->has_current)
        return;
    FOR_EACH_PATH (path, selector) {
        path->lead = 0;
        if (path->role == PATH_ACTIVE && spread_has_left_behind(selector, path)) {
            path->heard_at = 0;
            spread_drop(path);
            set_role(selector, path, PATH_STANDBY);
        }
    }
    if (have_finished(selector, active)) {
        release_active(selector, false, now);
        fill_vacancy(selector, now);
    }
}

/* ---- Events ---- */

void selector_add(struct selector *selector, struct path *path)
{
    LIST_INSERT_HEAD(&selector->paths, path, siblings);
}

void selector_remove(struct path *path)
{
    LIST_REMOVE(path, siblings);
}

void selector_up(struct selector *selector, struct path *path, bool writes, uint64_t round_trip,
                 uint64_t now)
{
    *path = (struct path){.siblings = path->siblings,
                          .priority = path->priority,
                          .role = PATH_STANDBY,
                          .writes = writes,
                          .round_trip = round_trip};
    if (selector->began_at == 0)
        selector->began_at = now;
    if (is_vacant(selector))
        start_source(selector, path, now);
}

void selector_down(struct selector *selector, struct path *path, uint64_t now)
{
    const bool was_active = path->role == PATH_ACTIVE;

    set_role(selector, path, PATH_DOWN);
    path->heard_at = 0;
    if (was_active && is_vacant(selector))
        note_failure(selector, now);
    fill_vacancy(selector, now);
}

void selector_released(struct selector *selector, struct path *path, uint64_t now)
{
    if (path->role == PATH_RELEASING || path->role == PATH_EXPELLED)
        set_role(selector, path, PATH_STANDBY);
    fill_vacancy(selector, now);
}

static void measure_delay(const struct selector *selector, struct path *path, bool is_fresh,
                          uint64_t now)
{
    const double delay =
        (double)now - (double)path->newest.index * index_period_ns(selector->shape);

    path->delay = is_fresh || path->delay == 0 ? delay : path->delay + (delay - path->delay) / 4;
    if (is_fresh || path->least_delay == 0 || path->delay < path->least_delay)
        path->least_delay = path->delay;
}

void selector_hear(struct selector *selector, struct path *path, struct weft_slot_key key,
                   bool is_complete, uint64_t now)
{
    const bool is_new_epoch = key.epoch != path->newest.epoch;

    /* A source that has stopped repeats its last commit when a link changes its role. */
    if (!is_new_epoch && key.index <= path->newest.index && !is_live(selector, path, now))
        return;
    if (now - selector->failed_at > FAILURES_COUNT_FOR_NS)
        selector->failures = 0;
    if (!is_live(selector, path, now)) {
        path->steady_since = now;
        path->lead = 0;
    }
    path->heard_at = now;
    if (is_new_epoch || key.index > path->newest.index) {
        if (!is_new_epoch) {
            path->steps[1] = path->steps[0] ? path->steps[0] : key.index - path->newest.index;
            path->steps[0] = key.index - path->newest.index;
        }
        path->newest = key;
        path->lead_since = path->lead++ == 0 ? now : path->lead_since;
    }
    if (is_new_epoch || (is_complete && key.index == path->newest.index))
        measure_delay(selector, path, is_new_epoch, now);

    if (path->role == PATH_STANDBY)
        hear_standby(selector, path, now);
    else if (path->role == PATH_ACTIVE)
        hear_active(selector, path, now);
    if (path->role == PATH_ACTIVE && is_complete)
        spread_balance(selector, path);
}

bool selector_admits(const struct selector *selector, const struct path *path, uint64_t epoch)
{
    return path_mode_merges(selector->mode) ? path->role == PATH_ACTIVE && epoch == selector->epoch
                                            : path->role >= PATH_ACTIVE;
}

uint64_t selector_newest(const struct selector *selector)
{
    const struct path *path;
    uint64_t newest = 0;

    FOR_EACH_PATH (path, selector)
        if (path->role == PATH_ACTIVE && path->newest.epoch == selector->epoch)
            newest = MAX(newest, path->newest.index);
    return newest;
}

uint64_t selector_skew(const struct selector *selector, const struct path *path, uint64_t now)
{
    const struct path *other;
    double least = path->delay;

    FOR_EACH_PATH (other, selector)
        if (other->newest.epoch == path->newest.epoch && is_live(selector, other, now))
            least = MIN(least, other->delay);
    return is_live(selector, path, now) ? (uint64_t)(path->delay - least) : 0;
}
