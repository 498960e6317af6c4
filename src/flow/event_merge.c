/*
 * Lands events from the network in a writer's ring: in order, once each, and with a gap wherever
 * any may be missing.
 */
#include "flow/event_merge.h"

#include <stdlib.h>
#include <string.h>

#include <mxl/time.h>

#include "flow/epoch.h"
#include "flow/events.h"

/* How long an event waits for a slower path to fill the hole before it, and how much may wait. */
#define HOLD_NS (100 * NS_PER_MS)
#define HOLD_SIZE ((size_t)16 << 20)

#define LONG_AGO 1

struct held_event {
    TAILQ_ENTRY(held_event) siblings;
    uint64_t deadline; /* 0 until the ring is next settled */
    unsigned copies;   /* how many paths have brought it */
    struct weft_event_arrival arrival;
    uint8_t payload[];
};

/* The newest entry, which has epoch 0 if there is none. */
static struct weft_event newest(const struct weft_ring *ring)
{
    struct weft_event event;

    if (events_read(ring, events_end(ring) - 1, &event, NULL) != MXL_STATUS_OK)
        event = (struct weft_event){0};
    return event;
}

/* ---- Where a link resumes ---- */

static uint64_t age_of(const struct weft_event *event, uint64_t now)
{
    return now - MIN(now, event->committed_at);
}

struct weft_event_mark weft_ring_event_mark(const struct weft_ring *ring)
{
    const struct weft_event last = newest(ring);

    if (last.key.epoch == 0)
        return (struct weft_event_mark){0};
    return (struct weft_event_mark){
        {last.key.epoch, last.key.index + 1}, last.info.timestamp, age_of(&last, mxlGetTime())};
}

uint64_t weft_ring_event_epoch(const struct weft_ring *ring)
{
    const uint64_t of_newest = newest(ring).key.epoch, own = SHARED_LOAD(ring->data->weft.epoch);

    return of_newest ? of_newest : epoch_is_valid(own) ? own : ring->events.file_epoch;
}

/* Fragments share a timestamp, so an equal one counts as lacking. The mirror drops what it has. */
static bool is_lacked(const struct weft_event *event, struct weft_event_mark mark, uint64_t now)
{
    if (event->key.epoch == mark.next.epoch)
        return event->key.index >= mark.next.index;
    return event->info.timestamp >= MAX(mark.timestamp, 1) || age_of(event, now) < mark.age_ns;
}

uint64_t weft_ring_seek_event(const struct weft_ring *ring, struct weft_event_mark mark)
{
    const struct weft_event_range range = weft_ring_event_range(ring);
    const uint64_t now = mxlGetTime();
    struct weft_event event;
    uint64_t index = range.end;

    /* In a ring that has come round, the oldest could be overwritten before they are all sent. */
    if (mark.next.epoch == 0)
        return range.first == 0 ? 0 : range.end - ring->shape.span / 2;
    while (index > range.first &&
           (!weft_ring_read_event(ring, index - 1, &event, NULL) || is_lacked(&event, mark, now)))
        index--;
    return index;
}

/* ---- Changing source ---- */

static void remember(struct event_merge *merge, struct weft_slot_key key)
{
    size_t i = 0;

    while (i < EVENT_SOURCES_MAX - 1 && merge->others[i].epoch != key.epoch)
        i++;
    memmove(merge->others + 1, merge->others, i * sizeof *merge->others);
    merge->others[0] = (struct weft_slot_key){key.epoch, key.index + 1};
}

static bool has_had(const struct event_merge *merge, struct weft_slot_key last,
                    struct weft_slot_key key)
{
    if (key.epoch == last.epoch)
        return key.index <= last.index;
    for (size_t i = 0; i < EVENT_SOURCES_MAX; i++)
        if (merge->others[i].epoch == key.epoch)
            return key.index < merge->others[i].index;
    return false;
}

static bool holds_same(const struct weft_ring *ring, uint64_t index,
                       const struct weft_event_arrival *arrival)
{
    const struct layout_event *slot = events_slot(ring, index);

    return events_skip_lost(ring, index) == index &&
           memcmp(&slot->info, &arrival->info, offsetof(mxlEventInfo, index)) == 0 &&
           memcmp(slot + 1, arrival->payload, arrival->info.eventSize) == 0;
}

/*
 * A backup may write the very events that the last source did, and be a little behind it. Each
 * entry of the ring is matched once at most, so the search as a whole is one pass.
 */
static bool is_repeat(struct weft_ring *ring, const struct weft_event_arrival *arrival)
{
    struct event_merge *merge = &ring->events.merge;
    const uint64_t from = merge->twin.epoch == arrival->key.epoch ? merge->twin.index : 0;

    for (uint64_t index = MAX(from, events_oldest(ring)); index < events_end(ring); index++) {
        if (events_slot(ring, index)->info.timestamp == arrival->info.timestamp &&
            holds_same(ring, index, arrival)) {
            merge->twin = (struct weft_slot_key){arrival->key.epoch, index + 1};
            remember(merge, arrival->key);
            return true;
        }
    }
    return false;
}

/* Whether a new source takes up where the last left off, and not in the middle of an event. */
static bool carries_on(const struct weft_ring *ring, const mxlEventInfo *last,
                       const struct weft_event_arrival *arrival)
{
    const struct event_merge *merge = &ring->events.merge;
    const bool follows_twin = merge->twin.epoch == arrival->key.epoch &&
                              merge->twin.index == events_end(ring) &&
                              merge->others[0].epoch == arrival->key.epoch &&
                              merge->others[0].index == arrival->key.index;

    return follows_twin ||
           (arrival->previous <= last->timestamp && last->complete && arrival->info.offset == 0);
}

/* ---- Appending ---- */

/*
 * Between two sources nobody can say how many events are missing, so a gap of one stands for any
 * doubt. It also comes before a timestamp that goes back, which readers do not otherwise expect.
 */
static bool append(struct weft_ring *ring, const struct weft_event_arrival *arrival,
                   struct weft_event_tally *tally)
{
    struct event_merge *merge = &ring->events.merge;
    const struct weft_event last = newest(ring);
    const bool is_new_source = last.key.epoch != 0 && arrival->key.epoch != last.key.epoch;
    const uint64_t timestamp = arrival->info.timestamp;
    uint64_t gap = 0;

    if (has_had(merge, last.key, arrival->key))
        return true;
    if (is_new_source && timestamp != 0 && timestamp <= last.info.timestamp &&
        is_repeat(ring, arrival))
        return true;
    if (is_new_source)
        gap = !carries_on(ring, &last.info, arrival);
    else if (last.key.epoch != 0)
        gap = arrival->key.index - last.key.index - 1;
    gap = MAX(gap, timestamp < last.info.timestamp);

    /* Any other failure is the mirror's own, such as a damaged file, and no fault of the peer. */
    const mxlStatus status =
        events_append(ring, gap, arrival->key, &arrival->info, arrival->payload);
    if (status != MXL_STATUS_OK)
        return status != MXL_ERR_OUT_OF_RANGE_TOO_LATE;
    if (is_new_source) {
        remember(merge, last.key);
        merge->twin.epoch = 0;
    }
    merge->owes_wake = true;
    tally->shown++;
    tally->lost += gap;
    tally->new_sources += is_new_source;
    return true;
}

/* ---- Waiting for another path ---- */

static size_t size_held(const struct weft_event_arrival *arrival)
{
    return sizeof(struct held_event) + arrival->info.eventSize;
}

static struct held_event *first_held(const struct event_merge *merge)
{
    return merge->held_size > 0 ? TAILQ_FIRST(&merge->held) : NULL;
}

static void drop(struct event_merge *merge, struct held_event *held)
{
    TAILQ_REMOVE(&merge->held, held, siblings);
    merge->held_size -= size_held(&held->arrival);
    free(held);
}

void event_merge_free(struct event_merge *merge)
{
    for (struct held_event *held = first_held(merge), *next; held; held = next) {
        next = TAILQ_NEXT(held, siblings);
        drop(merge, held);
    }
}

static bool follows_hole(const struct weft_ring *ring, struct weft_slot_key key)
{
    const struct weft_slot_key last = newest(ring).key;

    return key.epoch == last.epoch && key.index > last.index + 1;
}

/* Appends what need wait no longer at `now`. UINT64_MAX gives up on every hole. */
static void release(struct weft_ring *ring, uint64_t now, struct weft_event_tally *tally)
{
    struct event_merge *merge = &ring->events.merge;

    for (struct held_event *first = first_held(merge), *next; first; first = next) {
        const bool is_due = now == UINT64_MAX || (first->deadline != 0 && now >= first->deadline);
        if (!is_due && merge->held_size <= HOLD_SIZE && follows_hole(ring, first->arrival.key))
            return;
        append(ring, &first->arrival, tally);
        next = TAILQ_NEXT(first, siblings);
        drop(merge, first);
    }
}

/* Returns its place among those that are held, or NULL if memory is short. */
static struct held_event *hold(struct event_merge *merge, const struct weft_event_arrival *arrival)
{
    if (merge->held_size == 0)
        TAILQ_INIT(&merge->held);

    struct held_event *before = TAILQ_LAST(&merge->held, held_events);
    while (before && before->arrival.key.index > arrival->key.index)
        before = TAILQ_PREV(before, held_events, siblings);
    if (before && before->arrival.key.index == arrival->key.index)
        return before;

    struct held_event *held = malloc(size_held(arrival));
    if (!held)
        return NULL;
    *held = (struct held_event){.arrival = *arrival};
    held->arrival.payload = memcpy(held->payload, arrival->payload, arrival->info.eventSize);
    if (before)
        TAILQ_INSERT_AFTER(&merge->held, before, held, siblings);
    else
        TAILQ_INSERT_HEAD(&merge->held, held, siblings);
    merge->held_size += size_held(arrival);
    return held;
}

static bool land(struct weft_ring *ring, const struct weft_event_arrival *arrival, unsigned paths,
                 struct weft_event_tally *tally)
{
    struct event_merge *merge = &ring->events.merge;

    if (merge->held_size == 0 && paths <= 1)
        return append(ring, arrival, tally);

    const struct weft_slot_key last = newest(ring).key;
    if (has_had(merge, last, arrival->key))
        return true;
    const bool is_next = arrival->key.epoch == last.epoch && arrival->key.index == last.index + 1;
    struct held_event *held = follows_hole(ring, arrival->key) ? hold(merge, arrival) : NULL;
    /* Each path keeps the order, so none that has brought this will bring anything before it. */
    if (held && ++held->copies >= paths)
        held->deadline = LONG_AGO;
    if (!held && !is_next)
        release(ring, UINT64_MAX, tally);
    const bool landed = held || append(ring, arrival, tally);
    release(ring, 0, tally);
    return landed;
}

bool weft_ring_land_event(struct weft_ring *ring, const struct weft_event_arrival *arrival,
                          unsigned paths, struct weft_event_tally *tally)
{
    pthread_mutex_lock(&ring->lock);
    const bool landed = land(ring, arrival, paths, tally);
    pthread_mutex_unlock(&ring->lock);
    return landed;
}

/* Starts the wait of those that have just come. Each waits no longer than any behind it. */
static void set_deadlines(struct event_merge *merge, uint64_t now)
{
    uint64_t deadline = now + HOLD_NS;
    struct held_event *held;

    if (merge->held_size == 0)
        return;
    TAILQ_FOREACH_REVERSE(held, &merge->held, held_events, siblings)
    deadline = held->deadline = held->deadline ? MIN(held->deadline, deadline) : deadline;
}

uint64_t weft_ring_settle_events(struct weft_ring *ring, uint64_t now,
                                 struct weft_event_tally *tally)
{
    struct event_merge *merge = &ring->events.merge;

    pthread_mutex_lock(&ring->lock);
    set_deadlines(merge, now);
    release(ring, now, tally);
    const struct held_event *first = first_held(merge);
    const uint64_t deadline = first ? first->deadline : UINT64_MAX;
    const bool wakes = merge->owes_wake;
    merge->owes_wake = false;
    pthread_mutex_unlock(&ring->lock);
    if (wakes)
        wait_wake_readers(ring);
    return deadline;
}
