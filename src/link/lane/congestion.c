#include "link/lane/congestion.h"

#include "base/clock.h"
#include "base/util.h"

#define TARGET_DELAY (30 * NS_PER_MS)
#define CROSS_DELAY_MAX (500 * NS_PER_MS)
#define LASTING (100 * NS_PER_MS)
#define PROBE_INTERVAL (20 * NS_PER_MS)
#define PERIOD (10 * NS_PER_S)

/* A queue stands for about this long, and this many round trips, while TCP gathers speed. */
#define SETTLING (500 * NS_PER_MS)

enum {
    SETTLING_TRIPS = 10,
    SOCKET_TRIPS = 2,   /* how long bytes may wait for TCP itself */
    RETREAT_STEPS = 3,  /* enough for the other lanes to have shrunk too */
    RETREAT_FACTOR = 4, /* a window this much smaller cannot keep up a queue of its own */
    WINDOW_START = 32 << 10,
    WINDOW_START_PER_MS = 4 << 10, /* of round trip; TCP has a slow start of its own */
    WINDOW_MAX = 256 << 20,
};

void congestion_start(struct congestion *congestion, bool has_window, uint64_t least,
                      uint64_t round_trip)
{
    const uint64_t start = WINDOW_START + round_trip / NS_PER_MS * WINDOW_START_PER_MS;

    *congestion = (struct congestion){.has_window = has_window,
                                      .window = MAX(start, least),
                                      .least = least,
                                      .quickest = {UINT64_MAX, UINT64_MAX}};
}

static uint64_t in_flight(const struct congestion *congestion)
{
    return congestion->sent - congestion->echoed;
}

static uint64_t scale(uint64_t amount, uint64_t numerator, uint64_t denominator)
{
    return (uint64_t)((double)amount * (double)numerator / (double)denominator);
}

/* The round trip without queues, or 0 before the first echo. */
static uint64_t base_of(const struct congestion *congestion)
{
    const uint64_t base = MIN(congestion->quickest[0], congestion->quickest[1]);

    return base == UINT64_MAX ? 0 : base;
}

/* Beside cross traffic, the window may be twice what is on the path, as BBR's is. */
static uint64_t target_of(const struct congestion *congestion)
{
    const uint64_t cross = congestion->cross_delay;

    return TARGET_DELAY + (cross > 0 ? base_of(congestion) + 2 * cross : 0);
}

void congestion_set_cross_delay(struct congestion *congestion, uint64_t delay)
{
    if (delay > congestion->cross_delay && congestion->retreat.count > 0) {
        congestion->window = MAX(congestion->window, congestion->retreat.window);
        congestion->retreat.count = 0;
    }
    congestion->cross_delay = delay;
}

/* A little less than the path holds with no queue. */
static uint64_t unqueued(const struct congestion *congestion)
{
    const uint64_t base = base_of(congestion);

    return scale(congestion->window, base - base / 6, base + TARGET_DELAY);
}

bool congestion_has_room(struct congestion *congestion, uint64_t promised)
{
    if (congestion->is_draining)
        return false;
    if (in_flight(congestion) + promised < congestion->window)
        return true;
    congestion->limited_to = congestion->sent + promised;
    return false;
}

uint64_t congestion_piece(const struct congestion *congestion)
{
    return congestion->window / 2;
}

void congestion_count(struct congestion *congestion, uint64_t size)
{
    congestion->sent += size;
    congestion->most_in_flight = MAX(congestion->most_in_flight, in_flight(congestion));
    if (size >= congestion_piece(congestion))
        congestion->limited_to = MAX(congestion->limited_to, congestion->sent);
}

bool congestion_probe(struct congestion *congestion, uint64_t now)
{
    const uint64_t unprobed = congestion->sent - congestion->probed;
    const bool is_drained =
        congestion->is_draining &&
        (congestion->echoed == congestion->probed || in_flight(congestion) <= unqueued(congestion));

    if (!is_drained && !(congestion->has_window && unprobed >= congestion->window / 8) &&
        (unprobed == 0 || now < congestion->probed_at + PROBE_INTERVAL))
        return false;
    congestion->is_draining &= !is_drained;
    congestion->probed = congestion->sent;
    congestion->probed_at = now;
    return true;
}

static bool has_had_queue(const struct congestion *congestion, uint64_t now)
{
    /* A long queue is judged seldom, as that takes an echo. */
    const bool still_stands = congestion->standing_since != 0 &&
                              congestion->standing_since <= congestion->congested_at &&
                              in_flight(congestion) > 0;

    return congestion->congested_at != 0 &&
           (still_stands || now < congestion->congested_at + NS_PER_S + 2 * base_of(congestion));
}

bool congestion_is_present(const struct congestion *congestion, uint64_t now)
{
    return has_had_queue(congestion, now) &&
           congestion->congested_at >=
               congestion->congested_since + SETTLING + SETTLING_TRIPS * base_of(congestion);
}

/* If the delay is far from what cross traffic made it, that has gone, or the queue is our own. */
static void review_cross_delay(struct congestion *congestion)
{
    const uint64_t cross = congestion->cross_delay, delay = congestion->smoothed_delay;

    if (delay < TARGET_DELAY / 2 || delay > cross + cross / 2)
        congestion->cross_delay = 0;
}

/*
 * Returns the round trip without queues. Old echoes are forgotten, as the route may have changed.
 * Periods follow the clock, so that all the lanes of a host empty their queues at the same time.
 */
static uint64_t note_round_trip(struct congestion *congestion, uint64_t round_trip, uint64_t now)
{
    if (now / PERIOD != congestion->period) {
        congestion->period = now / PERIOD;
        congestion->quickest[1] = congestion->quickest[0];
        congestion->quickest[0] = UINT64_MAX;
        if (congestion->has_window) {
            review_cross_delay(congestion);
            congestion->is_draining =
                congestion->cross_delay == 0 && has_had_queue(congestion, now);
        }
    }

    /* If what was taken for the base had a queue in it, there may be more of that to drain. */
    const uint64_t base = base_of(congestion);
    if (congestion->has_window && congestion_is_present(congestion, now) &&
        round_trip + MAX(base / 32, NS_PER_MS) < base) {
        congestion->window =
            MAX(scale(congestion->window, round_trip + TARGET_DELAY, base + TARGET_DELAY),
                congestion->least);
        congestion->is_draining = true;
    }
    congestion->quickest[0] = MIN(congestion->quickest[0], round_trip);
    return base_of(congestion);
}

/* Whether to act on the queue that stands now. Urgent traffic waits only for TCP's round trips. */
static bool is_lasting(const struct congestion *congestion, const struct echo *echo, uint64_t now)
{
    if (congestion->has_window)
        return echo->urgent_delay > 0 || congestion_is_present(congestion, now);
    return now >= congestion->congested_since + SETTLING_TRIPS * base_of(congestion);
}

/*
 * Whether the queue has stayed as it was, though the window has shrunk a long way. Urgent traffic
 * that waits longer than the queue explains has a backlog, and so may be what fills the queue.
 */
static bool has_retreated_in_vain(struct congestion *congestion, uint64_t used,
                                  const struct echo *echo)
{
    const uint64_t delay = congestion->least_delay;

    if (delay <= target_of(congestion) || echo->urgent_delay > delay + delay / 4 + TARGET_DELAY) {
        congestion->retreat.count = 0;
        return false;
    }
    if (congestion->retreat.count == 0)
        congestion->retreat.window = used;
    if (congestion->retreat.count == 0 || delay < congestion->retreat.delay / 4 * 3) {
        congestion->retreat.count = 0;
        congestion->retreat.delay = delay;
    }
    return ++congestion->retreat.count >= RETREAT_STEPS &&
           used <= MAX(congestion->retreat.window / RETREAT_FACTOR, congestion->least);
}

/* What was in flight took `base + delay`, which gives the path's rate. */
static void shrink(struct congestion *congestion, uint64_t base, uint64_t delay,
                   const struct echo *echo, uint64_t now)
{
    const uint64_t used = MIN(congestion->window, congestion->most_in_flight);
    const uint64_t cross = MIN(congestion->least_delay, CROSS_DELAY_MAX);

    if (congestion->has_window && has_retreated_in_vain(congestion, used, echo) &&
        cross > congestion->cross_delay) {
        congestion_set_cross_delay(congestion, cross);
        return;
    }
    congestion->window =
        MAX(scale(used, base + target_of(congestion) - TARGET_DELAY / 2, base + delay),
            congestion->least);
    congestion->shrunk_at = now;
}

/* While urgent traffic is late, the window acts as if the queue were too long. */
static uint64_t felt(const struct congestion *congestion, uint64_t delay, const struct echo *echo)
{
    return MAX(delay, echo->urgent_delay > 0 ? 2 * target_of(congestion) : 0);
}

static void watch_queue(struct congestion *congestion, uint64_t base, uint64_t delay,
                        const struct echo *echo, uint64_t now)
{
    if (felt(congestion, delay, echo) < target_of(congestion) / 2) {
        congestion->standing_since = congestion->retreat.count = 0;
        return;
    }
    if (congestion->standing_since != 0) {
        congestion->least_delay = MIN(congestion->least_delay, delay);
        /* Echoes that were held up by one pause all come together, and count as one. */
        if (echo->sent_at <= congestion->standing_since ||
            now < congestion->standing_since + LASTING)
            return;
        if (!has_had_queue(congestion, now))
            congestion->congested_since = now;
        congestion->congested_at = now;
        const uint64_t standing = felt(congestion, congestion->least_delay, echo);
        if (standing > target_of(congestion) && is_lasting(congestion, echo, now))
            shrink(congestion, base, standing, echo, now);
        else
            congestion->retreat.count = 0;
    }
    congestion->standing_since = now;
    congestion->least_delay = delay;
    congestion->most_in_flight = in_flight(congestion);
}

/*
 * While TCP gathers speed it holds bytes back for a round trip or two. If that stopped the window's
 * growth, each would wait for the other.
 */
static void grow(struct congestion *congestion, uint64_t base, uint64_t delay,
                 const struct echo *echo, uint64_t now)
{
    const uint64_t arrived = echo->sent - congestion->echoed, target = target_of(congestion);

    if (echo->urgent_delay == 0 && !congestion_is_present(congestion, now) &&
        delay < MAX(target / 4, 2 * base))
        congestion->window += arrived;
    else if (delay < target)
        congestion->window += scale(arrived, target - delay, base + target);
    congestion->window = MIN(congestion->window, WINDOW_MAX);
}

/* Bytes that have left the path wait for a processor, and so have no share in its queue. */
static uint64_t time_on_path(const struct congestion *congestion, const struct echo *echo,
                             uint64_t took)
{
    const uint64_t behind = congestion->sent - echo->sent;

    if (echo->on_path == 0)
        return 0;
    return echo->on_path >= behind ? took : scale(took, echo->on_path, behind);
}

/*
 * What TCP's round trip does not explain was spent in the socket, waiting for a retransmission or
 * for TCP to gather speed. That delays no other lane. If it shrank the window, TCP would take the
 * path to be slower still, and each would hold the other down.
 *
 * A small window is often acknowledged all at once, and then only TCP's round trip shows the queue.
 * But a busy peer lengthens that too, so it counts only where there is congestion already.
 */
static uint64_t queueing_delay(const struct congestion *congestion, const struct echo *echo,
                               uint64_t base, uint64_t now)
{
    const uint64_t took = now - echo->sent_at, in_network = MIN(took, echo->round_trip);
    uint64_t time = time_on_path(congestion, echo, took);

    if (in_network > 0 && time > in_network)
        time -= MIN(time - in_network, SOCKET_TRIPS * base);
    if (echo->urgent_delay > 0 || congestion->cross_delay > 0 ||
        congestion_is_present(congestion, now))
        time = MAX(time, in_network);
    return MAX(time, base) - base;
}

bool congestion_echo(struct congestion *congestion, const struct echo *echo, uint64_t now)
{
    if (echo->sent < congestion->echoed || echo->sent > congestion->probed ||
        echo->sent_at > congestion->probed_at)
        return false;

    const uint64_t base = note_round_trip(congestion, now - echo->sent_at, now);
    const uint64_t delay = queueing_delay(congestion, echo, base, now);
    congestion->smoothed_delay =
        (7 * congestion->smoothed_delay + felt(congestion, delay, echo)) / 8;
    if (congestion->echoed < congestion->limited_to) {
        /* Congestion lasts for as long as the window is what keeps the queue away. */
        if (congestion_is_present(congestion, now))
            congestion->congested_at = now;
        grow(congestion, base, felt(congestion, delay, echo), echo, now);
    }
    watch_queue(congestion, base, delay, echo, now);
    congestion->echoed = echo->sent;
    return true;
}
