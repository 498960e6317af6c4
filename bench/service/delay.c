/*
 * Writes a flow on time, and measures how long after each commit a reader has it in other domains.
 *
 *   delay [--stalls] video|audio RATE SECONDS ID SOURCE MIRROR...
 *
 * RATE is the commits a second: frames of 1080p, or blocks of 16 channels at 48 kHz. It prints a
 * line once the flow exists, and starts to measure a second after every mirror has media. It then
 * prints a line of JSON for each mirror. A frame is late after one period, and a block after 5 ms.
 * With
 * --stalls, one more line has the stalls of the machine itself.
 */
#include <err.h>
#include <mxl/time.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/definition.h"
#include "client/domain.h"
#include "measure/percentile.h"
#include "stalls.h"

enum {
    SAMPLE_RATE = 48000,
    CHANNELS = 16,
    MIRRORS_MOST = 8,
    SECONDS_MAX = 3600,
    PATIENCE_S = 60, /* for the mirrors to have media */
};

struct mirror {
    struct domain domain;
    struct read_flow flow;
    pthread_t thread;
    uint64_t *arrived_at; /* for each tick that is measured; 0 if it never came */
};

static uint64_t block; /* the samples in a commit, or 0 for video */
static uint64_t rate, first_tick, tick_count;
static const char *id;
static bool watches_stalls;

/* A frame carries its tick at both ends, and a block in the first sample of each channel. */
static uint32_t stamp_of(uint64_t tick)
{
    return (uint32_t)tick % 1000000 + 1;
}

/* Returns the time just before the commit. */
static uint64_t write_frame(mxlFlowWriter writer, uint64_t tick)
{
    const uint32_t stamp = stamp_of(tick);
    mxlGrainInfo grain;
    uint8_t *payload;

    if (mxlFlowWriterOpenGrain(writer, tick, &grain, &payload) != MXL_STATUS_OK)
        errx(EXIT_FAILURE, "%s", weft_last_error());
    memcpy(payload, &stamp, sizeof stamp);
    memcpy(payload + grain.grainSize - sizeof stamp, &stamp, sizeof stamp);
    grain.validSlices = grain.totalSlices;

    const uint64_t now = clock_now_ns();
    mxlFlowWriterCommitGrain(writer, &grain);
    return now;
}

static uint64_t write_block(mxlFlowWriter writer, uint64_t tick)
{
    const uint32_t stamp = stamp_of(tick);
    mxlMutableWrappedMultiBufferSlice window;

    if (mxlFlowWriterOpenSamples(writer, tick * block, block, &window) != MXL_STATUS_OK)
        errx(EXIT_FAILURE, "%s", weft_last_error());
    for (size_t channel = 0; channel < window.count; channel++)
        memcpy((uint8_t *)window.base.fragments[0].pointer + channel * window.stride, &stamp,
               sizeof stamp);

    const uint64_t now = clock_now_ns();
    mxlFlowWriterCommitSamples(writer);
    return now;
}

static bool has_stamp(const void *place, uint64_t tick)
{
    return memcmp(place, &(uint32_t){stamp_of(tick)}, sizeof(uint32_t)) == 0;
}

/* Whether the tick's media has come, and is what was written. It waits up to a second past due. */
static bool read_tick(mxlFlowReader reader, uint64_t tick)
{
    const uint64_t limit = mxlIndexToTimestamp(&(mxlRational){(int64_t)rate, 1}, tick + rate);
    const uint64_t now = mxlGetTime(), wait = limit - MIN(limit, now);
    mxlWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (block)
        return mxlFlowReaderGetSamples(reader, tick * block, block, wait, &window) ==
                   MXL_STATUS_OK &&
               has_stamp((const uint8_t *)window.base.fragments[0].pointer +
                             (window.count - 1) * window.stride,
                         tick);
    return mxlFlowReaderGetGrain(reader, tick, wait, &grain, &payload) == MXL_STATUS_OK &&
           grain.flags == 0 && has_stamp(payload, tick) &&
           has_stamp(payload + grain.grainSize - sizeof(uint32_t), tick);
}

static void *read_all(void *argument)
{
    const struct mirror *mirror = argument;

    for (uint64_t i = 0; i < tick_count; i++)
        mirror->arrived_at[i] = read_tick(mirror->flow.reader, first_tick + i) ? clock_now_ns() : 0;
    return NULL;
}

static bool has_media(struct mirror *mirror)
{
    return (mirror->flow.reader ||
            flow_open(&mirror->flow, mirror->domain.instance, id) == MXL_STATUS_OK) &&
           flow_head(&mirror->flow) > 0;
}

static uint64_t write_tick(const struct written_flow *flow, uint64_t tick)
{
    mxlSleepUntil(mxlIndexToTimestamp(&(mxlRational){(int64_t)rate, 1}, tick));
    return block ? write_block(flow->writer, tick) : write_frame(flow->writer, tick);
}

/* Writes until all the mirrors have media, and returns the next tick. */
static uint64_t await_mirrors(const struct written_flow *flow, struct mirror *mirrors, size_t count)
{
    uint64_t tick = mxlGetCurrentIndex(&(mxlRational){(int64_t)rate, 1});
    const uint64_t last = tick + PATIENCE_S * rate;

    for (size_t ready = 0; ready < count; ready += has_media(&mirrors[ready])) {
        if (tick == last)
            errx(EXIT_FAILURE, "no media comes to %s", mirrors[ready].domain.path);
        write_tick(flow, tick++);
    }
    return tick;
}

static void make_flow(struct written_flow *flow, mxlInstance domain)
{
    const struct flow_params video = {.kind = MXL_DATA_FORMAT_VIDEO, .rate = {(int64_t)rate, 1}};
    const struct flow_params audio = {.kind = MXL_DATA_FORMAT_AUDIO, .channels = CHANNELS};
    json_t *definition = definition_from_params(block ? &audio : &video);
    char hints[96] = "";

    if (block)
        snprintf(hints, sizeof hints,
                 "{\"maxCommitBatchSizeHint\": %ju, \"maxSyncBatchSizeHint\": %ju}",
                 (uintmax_t)block, (uintmax_t)block);
    json_object_set_new(definition, "id", json_string(id));
    definition_supply_group_hint(definition, "delay");
    if (!flow_create(flow, domain, definition, hints))
        errx(EXIT_FAILURE, "%s", weft_last_error());
    json_decref(definition);
}

/* Its pages are touched, so that no fault falls into a measurement. */
static uint64_t *allocate_times(void)
{
    uint64_t *times = reallocarray(NULL, tick_count, sizeof *times);

    if (!times)
        errx(EXIT_FAILURE, "out of memory");
    explicit_bzero(times, tick_count * sizeof *times);
    return times;
}

static void report(const struct mirror *mirror, const uint64_t *committed_at)
{
    const uint64_t limit = block ? 5 * NS_PER_MS : NS_PER_S / rate;
    uint64_t *delays = allocate_times();
    size_t count = 0, late = 0, late_without_stall = 0;

    for (size_t i = 0; i < tick_count; i++) {
        const uint64_t from = committed_at[i], to = mirror->arrived_at[i];
        if (to == 0)
            continue;
        delays[count++] = to - from;
        late += to - from > limit;
        late_without_stall += to - from > limit && !stalls_touch(from, to);
    }
    if (count == 0)
        errx(EXIT_FAILURE, "nothing came to %s", mirror->domain.path);

    const uint64_t median = percentile(delays, count, 50), rare = delays[count - 1 - count / 1000];
    printf("{\"name\":\"%s\",\"count\":%ju,\"lost\":%ju,\"late\":%zu,\"late_without_stall\":%zu,"
           "\"p50_ms\":%.3f,\"p999_ms\":%.3f,\"worst_ms\":%.3f}\n",
           mirror->domain.path, (uintmax_t)tick_count, (uintmax_t)(tick_count - count), late,
           late_without_stall, (double)median / NS_PER_MS, (double)rare / NS_PER_MS,
           (double)delays[count - 1] / NS_PER_MS);
    free(delays);
}

static void measure(const struct written_flow *flow, struct mirror *mirrors, size_t count)
{
    uint64_t *committed_at = allocate_times();

    for (size_t i = 0; i < count; i++)
        mirrors[i].arrived_at = allocate_times();

    uint64_t tick = await_mirrors(flow, mirrors, count);
    if (watches_stalls && !stalls_start())
        errx(EXIT_FAILURE, "--stalls needs the right to real-time priority");
    for (first_tick = tick + rate; tick < first_tick - 1;)
        write_tick(flow, tick++);
    for (size_t i = 0; i < count; i++)
        if (!thread_start(&mirrors[i].thread, "reader", read_all, &mirrors[i]))
            errx(EXIT_FAILURE, "%s", weft_last_error());
    write_tick(flow, tick);
    for (uint64_t i = 0; i < tick_count; i++)
        committed_at[i] = write_tick(flow, first_tick + i);
    for (size_t i = 0; i < count; i++)
        pthread_join(mirrors[i].thread, NULL);
    if (watches_stalls)
        stalls_finish();
    for (size_t i = 0; i < count; i++) {
        report(&mirrors[i], committed_at);
        free(mirrors[i].arrived_at);
    }
    free(committed_at);
}

int main(int argc, char **argv)
{
    static struct mirror mirrors[MIRRORS_MOST];

    watches_stalls = argc > 1 && strcmp(argv[1], "--stalls") == 0;
    argc -= watches_stalls;
    argv += watches_stalls;

    const bool is_audio = argc > 1 && strcmp(argv[1], "audio") == 0;
    struct written_flow flow;
    struct domain source;
    uint64_t seconds;

    if (argc < 7 || argc > 6 + MIRRORS_MOST || (!is_audio && strcmp(argv[1], "video") != 0) ||
        !text_to_u64(argv[2], 1, 1000, &rate) || (is_audio && SAMPLE_RATE % rate != 0) ||
        !text_to_u64(argv[3], 1, SECONDS_MAX, &seconds))
        errx(2, "usage: delay [--stalls] video|audio RATE SECONDS ID SOURCE MIRROR...");
    block = is_audio ? SAMPLE_RATE / rate : 0;
    tick_count = seconds * rate;
    id = argv[4];
    for (int i = 5; i < argc; i++)
        if (!domain_open(i == 5 ? &source : &mirrors[i - 6].domain, argv[i], true))
            errx(EXIT_FAILURE, "%s", weft_last_error());
    make_flow(&flow, source.instance);
    puts("ready");
    fflush(stdout);

    measure(&flow, mirrors, (size_t)argc - 6);
    for (int i = 0; i < argc - 6; i++) {
        flow_close(&mirrors[i].flow);
        domain_close(&mirrors[i].domain, false);
    }
    flow_release(&flow);
    domain_close(&source, false);
    return EXIT_SUCCESS;
}
