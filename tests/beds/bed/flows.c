/* Plays the source flows, and checks every byte that a reader of a mirror is given as good. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "beds/bed/bed.h"

enum verdict {
    ABSENT, /* flagged, silent, unfinished or gone */
    GOOD,
    WRONG,
};

static struct format format_of(enum flow flow)
{
    if (flow == SOUND)
        return (struct format){.kind = AUDIO, .history_ms = bed->history_ms};
    return (struct format){.kind = V210,
                           .width = 384,
                           .height = bed->lines,
                           .rate = bed->rate,
                           .history_ms = bed->history_ms};
}

static struct place enter(int target, enum flow flow)
{
    const struct format format = format_of(flow);
    char domain[32];

    snprintf(domain, sizeof domain, "%s.%d", flow == VIDEO ? "video" : "sound", target + 1);
    mkdir(domain, 0755);
    const struct place place = {.instance = content_instance(domain, &format)};
    if (!place.instance)
        bed_fail("%s", weft_last_error());
    return place;
}

struct place place_write(int target, enum flow flow)
{
    const struct format format = format_of(flow);
    struct place place = enter(target, flow);

    place.writer = content_writer(place.instance, &format, &place.config);
    if (!place.writer)
        bed_fail("%s", weft_last_error());
    return place;
}

struct place place_read(int target, enum flow flow)
{
    struct place place = enter(target, flow);
    mxlStatus status;

    while ((status = mxlCreateFlowReader(place.instance, CONTENT_ID, "", &place.reader)) ==
           MXL_ERR_FLOW_NOT_FOUND)
        mxlSleepForNs(10 * NS_PER_MS);
    MUST(status);
    MUST(mxlFlowReaderGetConfigInfo(place.reader, &place.config));
    return place;
}

uint64_t place_head(const struct place *place, enum flow flow)
{
    mxlFlowRuntimeInfo runtime;

    MUST(mxlFlowReaderGetRuntimeInfo(place->reader, &runtime));
    return flow == VIDEO ? runtime.headIndex : runtime.headIndex / block_size();
}

static uint64_t time_of(uint64_t tick)
{
    return mxlIndexToTimestamp(&(mxlRational){bed->rate, 1}, tick);
}

/* ---- The player ---- */

static void play_grain(const struct place *source, uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    MUST(mxlFlowWriterOpenGrain(source->writer, index, &grain, &payload));
    grain.validSlices = grain.totalSlices;
    content_fill(&source->config, grain.totalSlices, payload, index, 0, grain.totalSlices);
    MUST(mxlFlowWriterCommitGrain(source->writer, &grain));
}

void play(const struct process *process, enum flow flow)
{
    const struct place source = place_write(SOURCE, flow);

    for (uint64_t tick = mxlGetCurrentIndex(&(mxlRational){bed->rate, 1}); !bed->over; tick++) {
        mxlSleepUntil(time_of(tick));
        if (bed->paused)
            continue;
        if (flow == VIDEO)
            play_grain(&source, tick);
        else
            MUST(content_write_samples(source.writer, tick * block_size(), block_size()));
        bed->played_until[flow] = time_of(tick + 1);
    }
    MUST(mxlDestroyInstance(source.instance));
}

/* ---- The checker. A pointer is not protected, so it asks again after it has looked. ---- */

static bool get_slices(const struct place *mirror, uint64_t index, uint16_t count,
                       mxlGrainInfo *grain, uint8_t **payload)
{
    return mxlFlowReaderGetGrainSliceNonBlocking(mirror->reader, index, count, grain, payload) ==
               MXL_STATUS_OK &&
           !(grain->flags & MXL_GRAIN_FLAG_INVALID);
}

/*
 * The SDK's protocol has no grants. An initiator that skips ahead writes over a grain that readers
 * still see, and the target can flag that grain only once the first bytes are there.
 */
static bool is_being_overwritten(const struct place *mirror, const mxlGrainInfo *grain,
                                 const uint8_t *payload)
{
    const uint64_t lap = mirror->config.discrete.grainCount;

    mxlSleepForNs(NS_PER_MS); /* for the first slice to be whole */
    for (uint64_t later = grain->index + lap; time_of(later) <= mxlGetTime(); later += lap)
        if (content_matches(&mirror->config, grain->totalSlices, payload, later, 0, 1))
            return true;
    return false;
}

static enum verdict judge_grain(const struct place *mirror, uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    if (!get_slices(mirror, index, 0, &grain, &payload))
        return ABSENT;
    const uint16_t valid = grain.validSlices;
    const bool right = grain.index == index && content_matches(&mirror->config, grain.totalSlices,
                                                               payload, index, 0, valid);
    if ((!right && bed->sdk_protocol && is_being_overwritten(mirror, &grain, payload)) ||
        !get_slices(mirror, index, valid, &grain, &payload))
        return ABSENT;
    return !right ? WRONG : valid == grain.totalSlices ? GOOD : ABSENT;
}

static enum verdict judge_block(const struct place *mirror, uint64_t tick)
{
    const size_t count = block_size();
    const uint64_t end = tick * count;
    mxlWrappedMultiBufferSlice window;

    if (mxlFlowReaderGetSamplesNonBlocking(mirror->reader, end, count, &window) != MXL_STATUS_OK)
        return ABSENT;
    const struct tally tally = content_tally(&window, end, count);
    if (mxlFlowReaderGetSamplesNonBlocking(mirror->reader, end, count, &window) != MXL_STATUS_OK)
        return ABSENT;
    return tally.wrong ? WRONG : tally.silent ? ABSENT : GOOD;
}

static bool is_good(struct lane *lane, const struct place *mirror, enum flow flow, uint64_t tick)
{
    const enum verdict verdict = (flow == VIDEO ? judge_grain : judge_block)(mirror, tick);

    if (verdict == WRONG && lane->wrong++ < 10)
        fprintf(stderr, "bed: %s %" PRIu64 " is wrong\n", flow == VIDEO ? "grain" : "block", tick);
    return verdict == GOOD;
}

static mxlStatus await_tick(const struct place *mirror, enum flow flow, uint64_t tick)
{
    const uint64_t patience = bed->paused ? 200 * NS_PER_MS : NS_PER_S / bed->rate;
    mxlWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (flow == VIDEO)
        return mxlFlowReaderGetGrain(mirror->reader, tick, patience, &grain, &payload);
    return mxlFlowReaderGetSamples(mirror->reader, tick * block_size(), block_size(), patience,
                                   &window);
}

void check(const struct process *process, enum flow flow)
{
    const struct place mirror = place_read(process->number, flow);
    struct lane *lane = &bed->lanes[process->number][flow];
    const uint64_t history = bed->history_ms * bed->rate / 1000;

    for (uint64_t tick = 1, turn = 0; !bed->over; turn++) {
        const mxlStatus status = await_tick(&mirror, flow, tick);
        const uint64_t head = place_head(&mirror, flow), possible_at = lane->possible_at;
        if (status == MXL_ERR_FLOW_INVALID && !bed->over)
            bed_fail("a mirror was removed under its reader");

        /* Readers may lag, and a late write may strike a slot that was right when it was new. */
        if (head > history)
            is_good(lane, &mirror, flow, head - turn % (history + 1));
        if (status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY && head <= tick)
            continue;

        if (is_good(lane, &mirror, flow, tick)) {
            lane->good++;
            if (time_of(tick) >= possible_at && lane->flowing_at < possible_at)
                lane->flowing_at = mxlGetTime();
        }
        tick = MAX(tick + 1, head - MIN(head, history));
    }
    MUST(mxlDestroyInstance(mirror.instance));
}
