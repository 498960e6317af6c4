/*
 * crowd DOMAIN COUNT [VIDEO [AUDIO]]: writes that many small flows from one process, each 25 times
 * a second. VIDEO of them, by default a third, are video of 96x8. AUDIO, by default half of the
 * rest, are mono audio, and the others are data. It prints a line once they are there. After
 * SIGUSR1 it keeps them and commits no more.
 */
#include <mxl/time.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "client/definition.h"
#include "client/domain.h"

enum {
    FLOWS_MOST = 4096,
    SAMPLES_A_TICK = 1920,
};

static const mxlRational tick_rate = {25, 1};
static volatile sig_atomic_t resting;

static void rest(int number)
{
    (void)number;
    resting = 1;
}

static bool make_flow(struct written_flow *flow, mxlInstance domain, size_t kind)
{
    const struct flow_params kinds[] = {
        {.kind = MXL_DATA_FORMAT_VIDEO, .rate = tick_rate, .width = 96, .height = 8},
        {.kind = MXL_DATA_FORMAT_AUDIO, .channels = 1},
        {.kind = MXL_DATA_FORMAT_DATA, .rate = tick_rate},
    };
    json_t *definition = definition_from_params(&kinds[kind]);

    definition_supply_id(definition);
    definition_supply_group_hint(definition, "crowd");
    const bool made =
        flow_create(flow, domain, definition,
                    "{\"maxCommitBatchSizeHint\": 1920, \"maxSyncBatchSizeHint\": 1920}");
    json_decref(definition);
    return made;
}

static void commit(const struct written_flow *flow, uint64_t tick)
{
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (format_storage(&flow->info.format) == STORAGE_CONTINUOUS) {
        mxlFlowWriterOpenSamples(flow->writer, tick * SAMPLES_A_TICK, SAMPLES_A_TICK, &window);
        mxlFlowWriterCommitSamples(flow->writer);
    } else if (mxlFlowWriterOpenGrain(flow->writer, tick, &grain, &payload) == MXL_STATUS_OK) {
        grain.validSlices = grain.totalSlices;
        mxlFlowWriterCommitGrain(flow->writer, &grain);
    }
}

int main(int argc, char **argv)
{
    static struct written_flow flows[FLOWS_MOST];
    struct domain domain;
    uint64_t count, video = 0, audio = 0;

    if (argc < 3 || argc > 5 || !text_to_u64(argv[2], 1, FLOWS_MOST, &count) ||
        (argc > 3 && !text_to_u64(argv[3], 0, count, &video)) ||
        (argc > 4 && !text_to_u64(argv[4], 0, count - video, &audio))) {
        fprintf(stderr, "usage: crowd DOMAIN COUNT [VIDEO [AUDIO]], with at most %d flows\n",
                FLOWS_MOST);
        return 2;
    }
    if (argc <= 3)
        video = (count + 2) / 3;
    if (argc <= 4)
        audio = (count - video + 1) / 2;
    bool made = domain_open(&domain, argv[1], true);
    for (size_t i = 0; made && i < count; i++)
        made = make_flow(&flows[i], domain.instance, i < video ? 0 : i < video + audio ? 1 : 2);
    if (!made) {
        fprintf(stderr, "crowd: %s\n", weft_last_error());
        return 1;
    }
    signal(SIGUSR1, rest);
    puts("ready");
    fflush(stdout);
    for (uint64_t tick = mxlGetCurrentIndex(&tick_rate); !resting; tick++) {
        mxlSleepUntil(mxlIndexToTimestamp(&tick_rate, tick));
        for (size_t i = 0; i < count; i++)
            commit(&flows[i], tick);
    }
    for (;;)
        pause();
}
