/* Reads each unit ahead of time, copies it into the ring, and commits it when it is due. */
#include "playout/player.h"

#include <mxl/time.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "client/layout.h"
#include "client/pacer.h"

/* The time that readers get to find a new flow, and to read its last media before its removal. */
#define READER_GRACE_NS (100 * NS_PER_MS)

/* A player that is later than this skips indices, instead of trying to catch up. */
#define JUMP_AFTER_NS NS_PER_S

struct player {
    const struct written_flow *flow;
    const struct flow_info *info;
    const struct play_options *options;
    struct play_totals *totals;
    struct pacer pacer;
    uint64_t index; /* of the next grain or sample */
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

/* Returns false if stopped first. */
static bool sleep_until(const struct player *player, uint64_t time)
{
    for (uint64_t now; (now = mxlGetTime()) < time;) {
        if (player->options->stopping())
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
_Static_assert(COUNT_OF(play_units) == STORAGE_COUNT, "each storage can be played");

/* Waits for the first unit's time. Returns false if stopped first. */
static bool start(struct player *player, uint64_t earliest)
{
    uint64_t time = player->options->start_ns;

    if (time == 0)
        time = pacer_grid_at_or_after(MAX(earliest, mxlGetTime()));
    player->index = play_first_index(player->info, time);
    /* Wake early, to leave time for filling the first grain. */
    return sleep_until(player, time - READER_GRACE_NS);
}

static void jump_if_late(struct player *player)
{
    const uint64_t now = mxlGetTime(), due = time_of(player, player->index + 1);

    if (player->options->never_jump || now < due + JUMP_AFTER_NS)
        return;
    weft_log(WEFT_LOG_WARNING, "flow %s is %.1f s late: leaving a gap to get back to the present",
             player->info->id, (double)(now - due) / (double)NS_PER_S);
    player->index = play_first_index(player->info, now);
    player->totals->jumps++;
}

static bool play_all(struct player *player, struct media_source *source, void *units, size_t batch)
{
    const struct play_options *options = player->options;
    struct play_totals *totals = player->totals;
    const uint64_t earliest = mxlGetTime() + MAX(options->delay_ns, READER_GRACE_NS);
    size_t got;

    while (totals->units < options->count && !options->stopping()) {
        if (!source->read(source, units, MIN(batch, options->count - totals->units), &got))
            return false;
        if (got == 0 || (totals->units == 0 && !start(player, earliest)))
            break;
        jump_if_late(player);
        if (totals->units == 0)
            totals->first_index = player->index;
        if (!play_units[format_storage(&player->info->format)](player, units, got))
            return false;
        totals->units += got;
        totals->last_commit_ns = mxlGetTime();
    }
    return true;
}

bool play(const struct written_flow *flow, struct media_source *source,
          const struct play_options *options, struct play_totals *totals)
{
    struct player player = {
        .flow = flow, .info = &flow->info, .options = options, .totals = totals};
    const size_t batch = flow->info.batch_units;

    *totals = (struct play_totals){0};
    void *units = calloc(batch, flow_unit_size(&flow->info));
    if (!units)
        return FAIL(false, "no memory for a %s", flow_unit_name(&flow->info));
    const bool played = play_all(&player, source, units, batch);
    free(units);
    if (totals->units > 0)
        sleep_until(&player, mxlGetTime() + READER_GRACE_NS);
    return played;
}
