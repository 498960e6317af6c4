/*
 * Plays a flow of which every word can be checked, or watches one as a viewer would.
 *
 *     programme play DOMAIN video|sound TAKE [LINES]
 *     programme watch DOMAIN video|sound REPORT
 *
 * A player skips no index, however late it is. Its take, from 1 to 3, tells its pictures from those
 * of other players. A viewer reads every index in turn, and keeps its counts in the file REPORT,
 * as an arithmetic expression of the shell. SIGUSR1 makes it count afresh.
 * WEFT_TEST_RATE sets the frame rate.
 */
#include <inttypes.h>
#include <mxl/time.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/diagnostics.h>
#include <weft/flow.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/util.h"
#include "fabrics/content.h"

#define VIDEO_ID "7a1c0e52-3b4d-4f60-9a7b-0c1d2e3f4a5b"
#define SOUND_ID "8b2d0e52-3b4d-4f60-9a7b-0c1d2e3f4a5b"
#define PATIENCE_NS (20 * NS_PER_MS)

enum {
    BLOCK = 960, /* the most samples that are judged at once */
    TAKES = 3,
};

struct counts {
    uint64_t good, missed, wrong, switches;
    uint64_t repeated, black; /* concealed frames */
    uint64_t longest_wait;    /* for the next unit that is not missed */
    uint64_t longest_call; /* beyond PATIENCE_NS, this shows that the viewer itself was held up */
};

struct viewer {
    mxlFlowReader reader;
    mxlFlowConfigInfo config;
    uint64_t next, take, last_key, shown_at, resets;
    bool is_invalid;
    struct counts counts;
};

static unsigned per_second = 50; /* commits */
static volatile sig_atomic_t is_over, resets;

static void take_signal(int number)
{
    if (number == SIGUSR1)
        resets++;
    else
        is_over = true;
}

static void must(mxlStatus status)
{
    if (status == MXL_STATUS_OK)
        return;
    fprintf(stderr, "programme: %s\n", weft_last_error());
    exit(1);
}

static uint64_t key_of(uint64_t index, uint64_t take)
{
    return index + (take << 56);
}

static void play(mxlInstance domain, const struct format *format, uint64_t take)
{
    const mxlRational rate = {per_second, 1};
    const size_t block = 48000 / per_second;
    mxlFlowConfigInfo config;
    mxlFlowWriter writer = content_writer(domain, format, &config);
    mxlGrainInfo grain;
    uint8_t *payload;

    must(writer ? MXL_STATUS_OK : MXL_ERR_UNKNOWN);
    for (uint64_t tick = mxlGetCurrentIndex(&rate); !is_over; tick++) {
        mxlSleepUntil(mxlIndexToTimestamp(&rate, tick));
        if (format->kind == AUDIO) {
            must(content_write_samples(writer, tick * block, block));
            continue;
        }
        must(mxlFlowWriterOpenGrain(writer, tick, &grain, &payload));
        grain.validSlices = grain.totalSlices;
        content_fill(&config, grain.totalSlices, payload, key_of(tick, take), 0, grain.totalSlices);
        must(mxlFlowWriterCommitGrain(writer, &grain));
    }
    must(mxlReleaseFlowWriter(domain, writer));
}

static uint64_t head_of(const struct viewer *viewer)
{
    mxlFlowRuntimeInfo runtime = {0};

    mxlFlowReaderGetRuntimeInfo(viewer->reader, &runtime);
    return runtime.headIndex;
}

static void show(struct viewer *viewer)
{
    const uint64_t now = clock_now_ns();

    if (viewer->shown_at != 0)
        viewer->counts.longest_wait = MAX(viewer->counts.longest_wait, now - viewer->shown_at);
    viewer->shown_at = now;
}

static bool is_black(const uint8_t *payload, size_t size)
{
    static const uint32_t pair[] = {512 | 64 << 10 | 512 << 20, 64 | 512 << 10 | 64 << 20};

    return memcmp(payload, pair, sizeof pair) == 0 &&
           memcmp(payload, payload + sizeof pair, size - sizeof pair) == 0;
}

static void judge_grain(struct viewer *viewer, const uint8_t *payload, uint16_t total)
{
    struct counts *counts = &viewer->counts;
    weft_flow_view view;
    uint64_t take = TAKES;

    if (weft_flow_read_begin(viewer->reader, viewer->next, 0, &view) != MXL_STATUS_OK) {
        counts->missed++;
        return;
    }
    while (take > 0 &&
           !content_matches(&viewer->config, total, payload, key_of(view.index, take), 0, total))
        take--;
    uint64_t *verdict =
        !view.concealed ? (take > 0 ? &counts->good : &counts->wrong)
        : content_matches(&viewer->config, total, payload, viewer->last_key, 0, total)
            ? &counts->repeated
        : is_black(payload, view.grainSize) ? &counts->black
                                            : &counts->wrong;
    if (view.lost || weft_flow_read_validate(viewer->reader, &view) != MXL_STATUS_OK) {
        counts->missed++;
        return;
    }
    ++*verdict;
    show(viewer);
    if (verdict != &counts->good)
        return;
    counts->switches += viewer->take != 0 && take != viewer->take;
    viewer->take = take;
    viewer->last_key = key_of(view.index, take);
}

static mxlStatus view_grain(struct viewer *viewer)
{
    mxlGrainInfo grain;
    uint8_t *payload;
    const mxlStatus status =
        mxlFlowReaderGetGrain(viewer->reader, viewer->next, PATIENCE_NS, &grain, &payload);

    if (status == MXL_STATUS_OK)
        judge_grain(viewer, payload, grain.totalSlices);
    viewer->counts.missed += status == MXL_ERR_OUT_OF_RANGE_TOO_LATE;
    viewer->next += status == MXL_STATUS_OK || status == MXL_ERR_OUT_OF_RANGE_TOO_LATE;
    return status;
}

/* Lost samples count as missed, but end a wait, as those of a mirror that conceals must. */
static mxlStatus view_samples(struct viewer *viewer)
{
    mxlWrappedMultiBufferSlice window;
    weft_flow_view view = {.count = BLOCK};
    mxlStatus status =
        mxlFlowReaderGetSamples(viewer->reader, viewer->next + 1, 1, PATIENCE_NS, &window);

    if (status == MXL_STATUS_OK)
        status = weft_flow_read_begin(viewer->reader, viewer->next + BLOCK, BLOCK, &view);
    if (status == MXL_STATUS_OK)
        status =
            mxlFlowReaderGetSamplesNonBlocking(viewer->reader, view.index, view.count, &window);
    if (status != MXL_STATUS_OK && status != MXL_ERR_OUT_OF_RANGE_TOO_LATE)
        return status;

    viewer->next += view.count;
    const struct tally tally = status == MXL_STATUS_OK
                                   ? content_tally(&window, view.index, view.count)
                                   : (struct tally){0};
    if (status != MXL_STATUS_OK ||
        weft_flow_read_validate(viewer->reader, &view) != MXL_STATUS_OK) {
        viewer->counts.missed += view.count;
        return status;
    }
    viewer->counts.wrong += tally.wrong + (view.lost ? 0 : tally.silent);
    *(view.lost ? &viewer->counts.missed : &viewer->counts.good) += view.count;
    show(viewer);
    return status;
}

static void report(const struct viewer *viewer, const char *path)
{
    const struct counts *counts = &viewer->counts;
    char text[512];
    const int size = snprintf(
        text, sizeof text,
        "resets=%" PRIu64 ", good=%" PRIu64 ", missed=%" PRIu64 ", wrong=%" PRIu64
        ", repeated=%" PRIu64 ", black=%" PRIu64 ", take=%" PRIu64 ", switches=%" PRIu64
        ", invalid=%d, longest_wait_ms=%" PRIu64 ", held_up_ms=%" PRIu64 "\n",
        viewer->resets, counts->good, counts->missed, counts->wrong, counts->repeated,
        counts->black, viewer->take, counts->switches, viewer->is_invalid,
        (uint64_t)(counts->longest_wait / NS_PER_MS),
        (uint64_t)((counts->longest_call - MIN(counts->longest_call, PATIENCE_NS)) / NS_PER_MS));

    must(file_replace(path, text, (size_t)size, 0644) ? MXL_STATUS_OK : MXL_ERR_UNKNOWN);
}

static void watch(mxlInstance domain, const struct format *format, const char *path)
{
    struct viewer viewer = {0};

    while (!is_over && mxlCreateFlowReader(domain, format->id, "", &viewer.reader) != MXL_STATUS_OK)
        mxlSleepForNs(PATIENCE_NS);
    while (!is_over && (viewer.next = head_of(&viewer)) == 0)
        mxlSleepForNs(PATIENCE_NS);
    must(mxlFlowReaderGetConfigInfo(viewer.reader, &viewer.config));

    for (uint64_t report_at = 0; !is_over && !viewer.is_invalid;) {
        const uint64_t began = clock_now_ns();

        if (viewer.resets != (uint64_t)resets) {
            viewer.resets = (uint64_t)resets;
            viewer.counts = (struct counts){.wrong = viewer.counts.wrong};
        }
        if (began >= report_at) {
            report(&viewer, path);
            report_at = began + 100 * NS_PER_MS;
        }
        viewer.is_invalid =
            (format->kind == AUDIO ? view_samples : view_grain)(&viewer) == MXL_ERR_FLOW_INVALID;
        viewer.counts.longest_call = MAX(viewer.counts.longest_call, clock_now_ns() - began);
    }
    report(&viewer, path);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;

    const char *rate = getenv("WEFT_TEST_RATE");
    if (rate)
        per_second = MAX(strtoul(rate, NULL, 10), 1);

    const bool is_sound = strcmp(argv[3], "sound") == 0;
    const struct format format = {.kind = is_sound ? AUDIO : V210,
                                  .height = argc > 5 ? (unsigned)strtoul(argv[5], NULL, 10) : 8,
                                  .rate = is_sound ? 0 : per_second,
                                  .id = is_sound ? SOUND_ID : VIDEO_ID};
    mxlInstance domain = mxlCreateInstance(argv[2], "");

    must(domain ? MXL_STATUS_OK : MXL_ERR_UNKNOWN);
    signal(SIGTERM, take_signal);
    signal(SIGUSR1, take_signal);
    if (strcmp(argv[1], "play") == 0)
        play(domain, &format, strtoull(argv[4], NULL, 10));
    else
        watch(domain, &format, argv[4]);
    must(mxlDestroyInstance(domain));
    return 0;
}
