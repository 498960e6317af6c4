/*
 * Takes the captured media of all flows in order of time, places it by its indices on one timeline,
 * and accounts for the gaps between.
 */
#include "playout/recorder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "client/layout.h"
#include "playout/capture.h"
#include "playout/heap.h"
#include "playout/timebase.h"

/* How long media waits for that of the other flows, so that the tracks are interleaved. */
#define INTERLEAVE_WAIT_NS (500 * NS_PER_MS)

/* Flows whose indices are further apart than this probably go by different clocks. */
#define SAME_CLOCK_NS ((int64_t)NS_PER_S)

enum {
    GAPS_TO_LOG = 10 /* further gaps of a track are counted, but not logged */
};

/* Positions on the timeline count a track's units from the start of the recording. */
struct timeline_track {
    const struct flow_info *info;
    mxlRational rate;
    struct record_totals *totals;
    struct capture capture;
    uint8_t *blanks; /* as many units as the follower's block */
    int64_t base;    /* the position in the flow of the timeline's start */
    int64_t next;    /* the first position that is neither written nor counted as missing */
    int64_t passed;  /* no more media will come before this position */
    int64_t end;
    bool done;
};

struct timeline {
    const struct record_options *options;
    struct media_sink *sink;
    struct capture_set captures;
    struct timeline_track *tracks;
    size_t count;
    bool started;
    int64_t origin; /* the position in the first track's flow of the timeline's start */
};

static int64_t base_at(const struct timeline *timeline, const struct timeline_track *track,
                       int64_t origin)
{
    return timebase_convert(origin, timeline->tracks[0].rate, track->rate);
}

static uint64_t index_at(const struct timeline_track *track, int64_t position)
{
    return (uint64_t)(track->base + position) * format_fields(&track->info->format);
}

/* A lone flow is recorded until the count has been written, however much was left out. */
static int64_t end_of(const struct timeline *timeline, const struct timeline_track *track)
{
    const uint64_t left = timeline->options->count - track->totals->units;

    if (timeline->count == 1 && left < (uint64_t)(track->end - track->next))
        return track->next + (int64_t)left;
    return track->end;
}

static bool put(struct timeline *timeline, struct timeline_track *track, const void *units,
                size_t count)
{
    if (!timeline->sink->write(timeline->sink, (size_t)(track - timeline->tracks),
                               (uint64_t)track->next, units, count))
        return false;
    if (track->totals->units == 0)
        track->totals->first_index = index_at(track, track->next);
    track->totals->units += count;
    track->next += (int64_t)count;
    return true;
}

static bool fill(struct timeline *timeline, struct timeline_track *track, int64_t position)
{
    while (track->next < position) {
        const size_t count = MIN((size_t)(position - track->next), track->capture.follower->block);
        if (!put(timeline, track, track->blanks, count))
            return false;
        track->totals->filled += count;
    }
    return true;
}

/* Treats all units between the last one written and `position` as a gap, and applies the policy. */
static bool close_gap(struct timeline *timeline, struct timeline_track *track, int64_t position)
{
    const bool fills = timeline->options->gaps == GAPS_FILL &&
                       timebase_convert(position - track->next, track->rate, TIMEBASE_NS) <=
                           RECORD_FILL_LIMIT_S * (int64_t)NS_PER_S;

    position = MIN(position, fills ? end_of(timeline, track) : track->end);
    if (position <= track->next)
        return true;
    const uint64_t count = (uint64_t)(position - track->next);
    track->totals->missing += count;
    track->totals->gaps++;

    weft_error_set(
        "%" PRIu64 " %s%s from index %" PRIu64 " invalid, never written or not read in time", count,
        flow_unit_name(track->info), count == 1 ? "" : "s", index_at(track, track->next));
    if (timeline->options->gaps == GAPS_STOP)
        return false;
    if (track->totals->gaps <= GAPS_TO_LOG)
        weft_log(WEFT_LOG_WARNING, "%s: %s", weft_last_error(), fills ? "filled in" : "left out");
    if (fills)
        return fill(timeline, track, position);
    track->next = position;
    return true;
}

/*
 * Moves the origin so that the track goes on where it was. When a clock steps back, all of its
 * flows do, and those that follow take the same origin, which keeps them in sync.
 */
static bool step_back(struct timeline *timeline, struct timeline_track *track, int64_t position)
{
    const int64_t wanted = position - track->next;
    const int64_t shared = base_at(timeline, track, timeline->origin);

    track->totals->discontinuities++;
    weft_error_set("the flow's index went back to %" PRIu64,
                   (uint64_t)position * format_fields(&track->info->format));
    if (timeline->options->gaps == GAPS_STOP)
        return false;
    weft_log(WEFT_LOG_WARNING, "%s", weft_last_error());
    if (shared == track->base ||
        llabs(timebase_convert(shared - wanted, track->rate, TIMEBASE_NS)) > SAME_CLOCK_NS) {
        timeline->origin = timebase_convert(wanted, track->rate, timeline->tracks[0].rate);
        timeline->origin -= base_at(timeline, track, timeline->origin) > wanted;
    }
    track->base = base_at(timeline, track, timeline->origin);
    track->passed = track->next;
    return true;
}

static bool take_block(struct timeline *timeline, struct timeline_track *track,
                       const struct capture_block *block)
{
    if (block->steps_back && !step_back(timeline, track, block->position))
        return false;
    const int64_t position = block->position - track->base;
    if (block->count == 0) {
        /* A gap is closed by the media after it, so that it counts once, unless it is the end. */
        track->passed = position;
        return (timeline->options->gaps != GAPS_STOP && position < track->end) ||
               close_gap(timeline, track, position);
    }
    if (!close_gap(timeline, track, position))
        return false;
    const int64_t end = MIN(position + (int64_t)block->count, end_of(timeline, track));
    return end <= track->next ||
           put(timeline, track,
               block->units + (size_t)(track->next - position) * flow_unit_size(track->info),
               (size_t)(end - track->next));
}

static const struct capture_block *oldest_block(const struct timeline_track *track)
{
    return STAILQ_FIRST(&track->capture.queue);
}

/* The first unit of the first track from which all the flows that have begun have media. */
static int64_t common_origin(const struct timeline *timeline)
{
    const mxlRational lead = timeline->tracks[0].rate;
    int64_t earliest = INT64_MAX, latest = 0;

    for (size_t i = 0; i < timeline->count; i++) {
        const struct timeline_track *track = &timeline->tracks[i];
        const struct capture_block *first = oldest_block(track);
        if (!first)
            continue;
        int64_t origin = timebase_convert(first->position, track->rate, lead);
        origin += base_at(timeline, track, origin) < first->position;
        earliest = MIN(earliest, origin);
        latest = MAX(latest, origin);
    }
    const int64_t spread_ns = timebase_convert(latest - earliest - 1, lead, TIMEBASE_NS);
    if (spread_ns > SAME_CLOCK_NS)
        weft_log(WEFT_LOG_WARNING,
                 "the flows' indices are %.1f s apart; starting when all have reached the latest",
                 (double)spread_ns / (double)NS_PER_S);
    return latest;
}

static void start(struct timeline *timeline)
{
    const struct record_options *options = timeline->options;
    const mxlRational lead = timeline->tracks[0].rate;
    int64_t length = timeline->count > 1 ? (int64_t)MIN(options->count, INT64_MAX) : INT64_MAX;

    if (options->duration_ns)
        length =
            MIN(length, MAX(timebase_convert((int64_t)options->duration_ns, TIMEBASE_NS, lead), 1));
    timeline->origin = options->start_ns
                           ? timebase_convert((int64_t)options->start_ns, TIMEBASE_NS, lead)
                           : common_origin(timeline);
    for (size_t i = 0; i < timeline->count; i++) {
        struct timeline_track *track = &timeline->tracks[i];
        track->base = base_at(timeline, track, timeline->origin);
        track->end = base_at(timeline, track, length);
    }
    timeline->started = true;
}

/*
 * Returns the track to deal with next, or NULL to wait. That is one whose capture has ended and has
 * nothing queued, or else the one that has the earliest media. The caller holds the lock.
 */
static struct timeline_track *choose_track(const struct timeline *timeline)
{
    const uint64_t wait_ns = MIN(INTERLEAVE_WAIT_NS, timeline->options->buffer_ns / 2);
    struct timeline_track *chosen = NULL;
    int64_t earliest = INT64_MAX;
    bool lacks_one = false, is_overdue = false;

    for (size_t i = 0; i < timeline->count; i++) {
        struct timeline_track *track = &timeline->tracks[i];
        const struct capture_block *block = oldest_block(track);
        if (!block && !track->done && track->capture.state != CAPTURE_RUNNING)
            return track;
        lacks_one |= !block && !track->done;
        if (!block)
            continue;
        if (track->done)
            return track;
        const int64_t time =
            timebase_convert(block->position - track->base, track->rate, TIMEBASE_NS);
        is_overdue |= clock_now_ns() - block->queued_ns >= wait_ns ||
                      track->capture.queued >= track->capture.limit;
        if (time < earliest) {
            earliest = time;
            chosen = track;
        }
    }
    return lacks_one && !is_overdue ? NULL : chosen;
}

/* Waits a while for a track. `*block` is NULL if that track's capture has ended. */
static struct timeline_track *await_track(struct timeline *timeline, struct capture_block **block)
{
    struct capture_set *set = &timeline->captures;
    const struct timespec deadline = clock_timespec(clock_deadline(STOP_CHECK_MS * NS_PER_MS));
    struct timeline_track *track;

    pthread_mutex_lock(&set->lock);
    while (!(track = choose_track(timeline)) &&
           pthread_cond_clockwait(&set->has_block, &set->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    *block = NULL;
    if (track && oldest_block(track)) {
        if (!timeline->started)
            start(timeline);
        *block = capture_take(&track->capture);
    }
    pthread_mutex_unlock(&set->lock);
    return track;
}

static enum record_end failure(const struct timeline *timeline)
{
    return timeline->sink->output->abandoned ? RECORD_READER_LEFT : RECORD_FAILED;
}

static enum record_end record_all(struct timeline *timeline)
{
    enum record_end end = RECORD_COUNT_REACHED;
    struct capture_block *block;

    for (size_t left = timeline->count; left > 0;) {
        if (timeline->options->stopping())
            capture_stop_all(&timeline->captures);
        struct timeline_track *track = await_track(timeline, &block);
        if (!track)
            continue;
        if (block) {
            const bool taken = track->done || take_block(timeline, track, block);
            free(block);
            if (!taken)
                return failure(timeline);
            if (track->done || track->next < end_of(timeline, track))
                continue;
        } else if (track->capture.state == CAPTURE_FAILED) {
            return FAIL(RECORD_FAILED, "%s", track->capture.error);
        } else if (!close_gap(timeline, track, track->passed)) {
            return failure(timeline);
        } else if (end != RECORD_FLOW_ENDED) {
            end = track->capture.state == CAPTURE_STOPPED ? RECORD_STOPPED : RECORD_FLOW_ENDED;
        }
        track->done = true;
        left--;
    }
    return end;
}

static bool open_track(struct timeline *timeline, struct timeline_track *track,
                       struct record_track *given)
{
    const struct flow_info *info = &given->follower.flow->info;

    given->totals = (struct record_totals){0};
    *track = (struct timeline_track){
        .info = info,
        .rate = timebase_of(info),
        .totals = &given->totals,
        .blanks = calloc(given->follower.block, flow_unit_size(info)),
    };
    if (!track->blanks)
        return FAIL(false, "no memory for a %s", flow_unit_name(info));
    if (!capture_start(&track->capture, &timeline->captures, &given->follower)) {
        free(track->blanks);
        return false;
    }
    layout_blank_unit(info, track->blanks);
    return true;
}

enum record_end record(struct record_track *tracks, size_t count, struct media_sink *sink,
                       const struct record_options *options)
{
    struct timeline timeline = {
        .options = options,
        .sink = sink,
        .captures = CAPTURE_SET(options->buffer_ns, options->timeout_ns),
        .tracks = calloc(count, sizeof *timeline.tracks),
    };

    if (!timeline.tracks)
        return FAIL(RECORD_FAILED, "no memory to record %zu flows", count);
    heap_keep_frames();
    while (timeline.count < count &&
           open_track(&timeline, &timeline.tracks[timeline.count], &tracks[timeline.count]))
        timeline.count++;
    const enum record_end end = timeline.count == count ? record_all(&timeline) : RECORD_FAILED;

    capture_stop_all(&timeline.captures);
    for (size_t i = 0; i < timeline.count; i++) {
        struct timeline_track *track = &timeline.tracks[i];
        capture_finish(&track->capture);
        track->totals->lost_start = track->capture.lost_start && !options->start_ns;
        free(track->blanks);
    }
    free(timeline.tracks);
    return end;
}
