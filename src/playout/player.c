/* Reads each unit ahead of time, copies it into the ring, and commits it when it is due. */
#include "playout/player.h"

#include <mxl/time.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/layout.h"
#include "client/pacer.h"
#include "playout/timebase.h"

/* A player that is later than this skips indices, instead of trying to catch up. */
#define JUMP_AFTER_NS NS_PER_S

/* What the players of one clip share. */
struct schedule {
    const struct flow_info *lead; /* the first track's */
    uint64_t earliest_ns;
    /*
     * The position of the lead flow at which the first unit of every source belongs, or 0 before
     * the start. A late player moves it for all, so a jump keeps the flows in sync.
     */
    _Atomic int64_t origin;
    atomic_bool failed;
    char error[1024]; /* of the player that set `failed` */
};

struct player {
    const struct written_flow *flow;
    const struct flow_info *info;
    struct media_source *source;
    const struct play_options *options;
    struct play_totals *totals;
    struct schedule *schedule;
    struct pacer pacer;
    int64_t origin; /* the schedule's, as last seen */
    uint64_t index; /* of the next grain or sample */
    pthread_t thread;
};

uint64_t play_first_index(const struct flow_info *info, uint64_t time)
{
    const uint64_t index = mxlTimestampToIndex(&info->format.rate, time);
    return index + index % format_fields(&info->format);
}

static uint64_t time_of(const struct player *player, uint64_t index)
{
    return mxlIndexToTimestamp(&player->info->format.rate, index);
}

static bool must_stop(const struct player *player)
{
    return player->options->stopping() || player->schedule->failed;
}

/* Returns false if stopped first. */
static bool sleep_until(const struct player *player, uint64_t time)
{
    for (uint64_t now; (now = mxlGetTime()) < time;) {
        if (must_stop(player))
            return false;
        mxlSleepUntil(MIN(time, now + STOP_CHECK_MS * NS_PER_MS));
    }
    return true;
}

static void pace(struct player *player, uint64_t due)
{
    sleep_until(player, pacer_release_time(&player->pacer, due, mxlGetTime()));

    const uint64_t now = mxlGetTime();
    if (now > due)
        player->totals->worst_lateness_ns = MAX(player->totals->worst_lateness_ns, now - due);
}

static void call_before_commit(const struct player *player, uint64_t end)
{
    if (player->options->before_commit)
        player->options->before_commit(player->options->context, end);
}

/* A grain's batches of slices are spread over its period, as a camera's would be. */
static bool play_grain(struct player *player, const uint8_t *unit, uint32_t field)
{
    const uint64_t index = player->index++, start = time_of(player, index);
    const uint64_t period = time_of(player, index + 1) - start;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (mxlFlowWriterOpenGrain(player->flow->writer, index, &grain, &payload) != MXL_STATUS_OK ||
        !flow_check_grain(player->info, grain.grainSize, grain.totalSlices))
        return false;
    layout_unit_to_grain(player->info, unit, field, payload);
    grain.flags = 0;
    for (uint32_t done = 0; done < grain.totalSlices; done = grain.validSlices) {
        pace(player, start + period / grain.totalSlices * done);
        grain.validSlices = (uint16_t)MIN(done + player->info->batch, grain.totalSlices);
        if (grain.validSlices == grain.totalSlices)
            call_before_commit(player, index + 1);
        if (mxlFlowWriterCommitGrain(player->flow->writer, &grain) != MXL_STATUS_OK)
            return false;
    }
    return true;
}

/* A block of samples is due at the time of its end, as it would be from a live input. */
static bool play_samples(struct player *player, const void *units, size_t count)
{
    mxlFlowWriter writer = player->flow->writer;
    mxlMutableWrappedMultiBufferSlice window;

    player->index += count;
    if (mxlFlowWriterOpenSamples(writer, player->index, count, &window) != MXL_STATUS_OK)
        return false;
    layout_units_to_window(player->info, units, &window);
    pace(player, time_of(player, player->index));
    call_before_commit(player, player->index);
    return mxlFlowWriterCommitSamples(writer) == MXL_STATUS_OK;
}

static bool play_grains(struct player *player, const void *units, size_t count)
{
    const struct flow_info *info = player->info;

    for (size_t i = 0; i < count; i++)
        for (uint32_t field = 0; field < format_fields(&info->format); field++)
            if (!play_grain(player, (const uint8_t *)units + i * flow_unit_size(info), field))
                return false;
    return true;
}

/* For each storage, the function that writes `count` units and commits them on time. */
static bool (*const play_units[])(struct player *player, const void *units, size_t count) = {
    [STORAGE_DISCRETE] = play_grains,
    [STORAGE_CONTINUOUS] = play_samples,
};
_Static_assert(COUNT_OF(play_units) + 1 == STORAGE_COUNT, "events have a player of their own");

static int64_t lead_position_at(const struct schedule *schedule, uint64_t time)
{
    const struct flow_info *lead = schedule->lead;

    return (int64_t)(play_first_index(lead, time) / format_fields(&lead->format));
}

/* Moves the origin, unless another player has just done so. */
static bool propose_origin(struct player *player, int64_t origin)
{
    int64_t seen = player->origin;

    return atomic_compare_exchange_strong(&player->schedule->origin, &seen, origin);
}

static void follow_origin(struct player *player)
{
    const struct schedule *schedule = player->schedule;
    const int64_t origin = schedule->origin;
    const int64_t first =
        timebase_convert(origin, timebase_of(schedule->lead), timebase_of(player->info));

    player->totals->jumps += player->origin != 0 && origin != player->origin;
    player->origin = origin;
    player->index =
        ((uint64_t)first + player->totals->units) * format_fields(&player->info->format);
}

/* Waits for the first unit's time. Returns false if stopped first. */
static bool start(struct player *player)
{
    uint64_t time = player->options->start_ns;

    if (time == 0)
        time = pacer_grid_at_or_after(MAX(player->schedule->earliest_ns, mxlGetTime()));
    propose_origin(player, lead_position_at(player->schedule, time));
    follow_origin(player);
    /* Wake early, to leave time for filling the first grain. */
    return sleep_until(player, time_of(player, player->index) - READER_GRACE_NS);
}

static void jump_if_late(struct player *player)
{
    const struct schedule *schedule = player->schedule;

    follow_origin(player);
    const uint64_t now = mxlGetTime(), due = time_of(player, player->index + 1);
    if (player->options->never_jump || now < due + JUMP_AFTER_NS)
        return;
    const int64_t jump = lead_position_at(schedule, now) -
                         lead_position_at(schedule, time_of(player, player->index));
    if (propose_origin(player, player->origin + jump))
        weft_log(WEFT_LOG_WARNING,
                 "flow %s is %.1f s late: leaving a gap to get back to the present",
                 player->info->id, (double)(now - due) / (double)NS_PER_S);
    follow_origin(player);
}

static bool play_all(struct player *player)
{
    const struct flow_info *info = player->info;
    const uint64_t count =
        (uint64_t)timebase_convert((int64_t)MIN(player->options->count, INT64_MAX),
                                   timebase_of(player->schedule->lead), timebase_of(info));
    struct play_totals *totals = player->totals;
    const void *units;
    size_t got;

    while (totals->units < count && !must_stop(player)) {
        if (!player->source->read(player->source, MIN(info->batch_units, count - totals->units),
                                  &units, &got))
            return false;
        if (got == 0 || (totals->units == 0 && !start(player)))
            break;
        jump_if_late(player);
        if (totals->units == 0)
            totals->first_index = player->index;
        if (!play_units[format_storage(&info->format)](player, units, got))
            return false;
        totals->units += got;
        totals->last_commit_ns = mxlGetTime();
    }
    return true;
}

static void fail_all(struct schedule *schedule)
{
    if (!atomic_exchange(&schedule->failed, true))
        text_copy(schedule->error, sizeof schedule->error, weft_last_error());
}

static void *run_player(void *argument)
{
    struct player *player = argument;

    if (!play_all(player))
        fail_all(player->schedule);
    return NULL;
}

bool play_together(struct play_track *tracks, size_t count, const struct play_options *options)
{
    struct schedule schedule = {
        .lead = &tracks[0].flow->info,
        .earliest_ns = mxlGetTime() + MAX(options->delay_ns, READER_GRACE_NS),
    };
    struct player *players = calloc(count, sizeof *players);
    uint64_t last_commit_ns = 0;
    size_t started = 1; /* the first track plays in this thread */

    if (!players)
        return FAIL(false, "no memory to play %zu flows", count);
    for (size_t i = 0; i < count; i++)
        players[i] = (struct player){.flow = tracks[i].flow,
                                     .info = &tracks[i].flow->info,
                                     .source = tracks[i].source,
                                     .options = options,
                                     .totals = &tracks[i].totals,
                                     .schedule = &schedule};
    while (started < count &&
           thread_start(&players[started].thread, "weft-play", run_player, &players[started]))
        started++;
    if (started < count)
        fail_all(&schedule);
    run_player(&players[0]);
    for (size_t i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(players[i].thread, NULL);
        last_commit_ns = MAX(last_commit_ns, tracks[i].totals.last_commit_ns);
    }
    free(players);
    if (!options->stopping())
        mxlSleepUntil(last_commit_ns + READER_GRACE_NS);
    return !schedule.failed || FAIL(false, "%s", schedule.error);
}

bool play(const struct written_flow *flow, struct media_source *source,
          const struct play_options *options, struct play_totals *totals)
{
    struct play_track track = {.flow = flow, .source = source};
    const bool played = play_together(&track, 1, options);

    *totals = track.totals;
    return played;
}
