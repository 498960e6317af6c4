/* Copies each unit out of the ring, and writes it only if it was not overwritten meanwhile. */
#include "playout/recorder.h"

#include <inttypes.h>
#include <mxl/time.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "client/layout.h"

#define NO_INDEX UINT64_MAX

/* Further gaps are counted, but not logged. */
enum {
    GAPS_TO_LOG = 10
};

struct recorder {
    const struct flow_info *info;
    const struct record_options *options;
    struct media_output *output;
    struct record_totals *totals;
    struct follower *follower;
    uint8_t *units, *blanks; /* each of `capacity` units */
    size_t capacity;
    uint64_t expected;    /* the first index that is neither written nor counted as missing */
    uint64_t first_field; /* the index of the field that waits in `units` for its second */
};

static uint64_t room_left(const struct recorder *recorder)
{
    return recorder->options->count - recorder->totals->units;
}

static bool fill(struct recorder *recorder, uint64_t count)
{
    while (count > 0 && !recorder->options->stopping()) {
        const size_t batch = MIN(count, recorder->capacity);
        if (!output_write(recorder->output, recorder->blanks, batch))
            return false;
        recorder->totals->units += batch;
        recorder->totals->filled += batch;
        count -= batch;
    }
    return true;
}

/* Treats all units between the last one written and `index` as a gap, and applies the policy. */
static bool close_gap(struct recorder *recorder, uint64_t index)
{
    const struct flow_info *info = recorder->info;
    const uint64_t from = recorder->expected;

    if (from == NO_INDEX || index <= from)
        return true;
    uint64_t count =
        (index - from + format_fields(&info->format) - 1) / format_fields(&info->format);
    const bool fills =
        recorder->options->gaps == GAPS_FILL &&
        mxlIndexToTimestamp(&info->format.rate, index - from) <= RECORD_FILL_LIMIT_S * NS_PER_S;
    if (fills)
        count = MIN(count, room_left(recorder));
    recorder->expected = index;
    recorder->totals->missing += count;
    recorder->totals->gaps++;

    weft_error_set("%" PRIu64 " %s%s from index %" PRIu64
                   " invalid, never written or not read in time",
                   count, flow_unit_name(info), count == 1 ? "" : "s", from);
    if (recorder->options->gaps == GAPS_STOP)
        return false;
    if (recorder->totals->gaps <= GAPS_TO_LOG)
        weft_log(WEFT_LOG_WARNING, "%s: %s", weft_last_error(), fills ? "filled in" : "left out");
    return !fills || fill(recorder, count);
}

static bool write_units(struct recorder *recorder, uint64_t index, uint64_t count)
{
    if (!close_gap(recorder, index))
        return false;
    count = MIN(count, room_left(recorder));
    if (count > 0 && !output_write(recorder->output, recorder->units, count))
        return false;
    if (recorder->totals->units == 0)
        recorder->totals->first_index = index;
    recorder->totals->units += count;
    recorder->expected = index + count * format_fields(&recorder->info->format);
    return true;
}

static bool copy_grain(const struct flow_info *info, const struct flow_range *range, uint8_t *units)
{
    const uint32_t field = (uint32_t)(range->index % format_fields(&info->format));

    if (!flow_check_grain(info, range->grain_size, range->total_slices))
        return false;
    layout_grain_to_unit(info, range->payload, field, units);
    /* What follows the payload of a short data grain is left from an earlier grain. */
    if (range->grain_size < flow_plane_size(info, 0))
        memset(units + range->grain_size, 0, flow_plane_size(info, 0) - range->grain_size);
    return true;
}

static bool copy_samples(const struct flow_info *info, const struct flow_range *range,
                         uint8_t *units)
{
    layout_window_to_units(info, &range->window, units);
    return true;
}

/* For each storage, the function that copies a range out of the ring, in the layout of a file. */
static bool (*const copy_range[])(const struct flow_info *, const struct flow_range *,
                                  uint8_t *) = {
    [STORAGE_DISCRETE] = copy_grain,
    [STORAGE_CONTINUOUS] = copy_samples,
};
_Static_assert(COUNT_OF(copy_range) == STORAGE_COUNT, "each storage can be recorded");

/* Media that was overwritten during the copy is dropped here, and so becomes part of a gap. */
static bool take_media(struct recorder *recorder, const struct flow_range *range)
{
    const struct flow_info *info = recorder->info;
    const uint32_t field = (uint32_t)(range->index % format_fields(&info->format));

    if (range->to_slice < range->total_slices)
        return true;
    if (!copy_range[format_storage(&info->format)](info, range, recorder->units))
        return false;
    if (!follower_still_holds(recorder->follower, range)) {
        recorder->totals->lost_start |= recorder->follower->wants_start && !recorder->totals->units;
        return true;
    }
    if (field == 0)
        recorder->first_field = range->index;
    if (field + 1 < format_fields(&info->format) || recorder->first_field != range->index - field)
        return true;
    return write_units(recorder, recorder->first_field, range->count);
}

static bool start_new_epoch(struct recorder *recorder, uint64_t index)
{
    recorder->expected = recorder->first_field = NO_INDEX;
    if (recorder->totals->units == 0)
        return true;
    recorder->totals->discontinuities++;
    weft_error_set("the flow's index went back to %" PRIu64, index);
    if (recorder->options->gaps == GAPS_STOP)
        return false;
    weft_log(WEFT_LOG_WARNING, "%s", weft_last_error());
    return true;
}

static enum record_end failure(const struct recorder *recorder)
{
    return recorder->output->abandoned ? RECORD_READER_LEFT : RECORD_FAILED;
}

/* Ends the recording. Units that the follower has passed since the last good one are a gap. */
static enum record_end finish(struct recorder *recorder, enum record_end end)
{
    const struct follower *follower = recorder->follower;
    uint64_t passed = follower->next - follower->next % format_fields(&recorder->info->format);

    /* If the flow ended between the two fields of a frame, that frame is missing too. */
    if (end == RECORD_FLOW_ENDED)
        passed = follower->next;
    return close_gap(recorder, passed) ? end : failure(recorder);
}

static enum record_end record_all(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    uint64_t deadline = clock_deadline(options->timeout_ns);
    struct flow_range range;

    while (room_left(recorder) > 0) {
        if (options->stopping())
            return finish(recorder, RECORD_STOPPED);
        switch (follower_next(recorder->follower, STOP_CHECK_MS * NS_PER_MS, &range)) {
        case FOLLOW_MEDIA:
            if (!take_media(recorder, &range))
                return failure(recorder);
            deadline = clock_deadline(options->timeout_ns);
            break;
        case FOLLOW_INVALID:
        case FOLLOW_GAP:
            if (options->gaps == GAPS_STOP && !close_gap(recorder, range.index + range.count))
                return RECORD_FAILED;
            break;
        case FOLLOW_DISCONTINUITY:
            if (!start_new_epoch(recorder, range.index))
                return RECORD_FAILED;
            break;
        case FOLLOW_NOTHING:
            break;
        case FOLLOW_ENDED:
            return finish(recorder, RECORD_FLOW_ENDED);
        case FOLLOW_FAILED:
            return RECORD_FAILED;
        }
        if (clock_now_ns() >= deadline)
            return FAIL(RECORD_FAILED, "flow %s had no media for %g s", recorder->info->id,
                        (double)options->timeout_ns / (double)NS_PER_S);
    }
    return RECORD_COUNT_REACHED;
}

enum record_end record(struct follower *follower, struct media_output *output,
                       const struct record_options *options, struct record_totals *totals)
{
    const struct flow_info *info = &follower->flow->info;
    const size_t unit_size = flow_unit_size(info);
    struct recorder recorder = {
        .info = info,
        .follower = follower,
        .options = options,
        .output = output,
        .totals = totals,
        .expected = NO_INDEX,
        .first_field = NO_INDEX,
    };

    *totals = (struct record_totals){0};
    recorder.capacity = follower->block;
    recorder.units = calloc(2 * recorder.capacity, unit_size);
    if (!recorder.units)
        return FAIL(RECORD_FAILED, "no memory for a %s", flow_unit_name(info));
    recorder.blanks = recorder.units + recorder.capacity * unit_size;
    layout_blank_unit(info, recorder.blanks);

    const enum record_end end = record_all(&recorder);
    totals->lost_start |= follower->lost_start;
    free(recorder.units);
    return end;
}
