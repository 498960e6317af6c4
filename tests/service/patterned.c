/*
 * Writes and checks flows whose every byte follows from their id and index. It uses only MXL's API,
 * so it runs on the MXL SDK too.
 *
 *   patterned write DOMAIN HOST COUNT [WIDTH HEIGHT]
 *       Flow N has the id 0000HHHH-0000-4000-8000-00000000NNNN, in decimal. The even ones are video
 *       at 50 Hz, and the odd ones audio. It prints a line once they are there.
 *   patterned read DOMAIN ID [COUNT]
 *       Prints the milliseconds from opening the flow to its first media. It then checks COUNT
 *       grains or blocks, or goes on until it is killed. The exit status is 1 if one is wrong.
 */
#include <inttypes.h>
#include <mxl/flow.h>
#include <mxl/mxl.h>
#include <mxl/time.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLOWS_MOST = 1000,
    BLOCK = 960, /* samples in the time of a frame */
    WAIT_NS = 20000000,
};

static const mxlRational frame_rate = {50, 1};

static uint32_t word_of(const uint8_t id[16], uint64_t index)
{
    uint32_t word = (uint32_t)index;

    for (size_t i = 0; i < 16; i++)
        word = word * 31 + id[i];
    return word % 0x3fffffff + 1;
}

static uint32_t *sample_at(const mxlMutableBufferSlice parts[2], size_t i)
{
    const size_t first = parts[0].size / sizeof(uint32_t);

    return i < first ? (uint32_t *)parts[0].pointer + i : (uint32_t *)parts[1].pointer + i - first;
}

static void write_tick(mxlFlowWriter writer, const mxlFlowConfigInfo *config, uint64_t tick)
{
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (config->common.format == MXL_DATA_FORMAT_AUDIO) {
        if (mxlFlowWriterOpenSamples(writer, tick * BLOCK, BLOCK, &window) != MXL_STATUS_OK)
            return;
        for (size_t i = 0; i < BLOCK; i++)
            *sample_at(window.base.fragments, i) = word_of(config->common.id, tick);
        mxlFlowWriterCommitSamples(writer);
    } else if (mxlFlowWriterOpenGrain(writer, tick, &grain, &payload) == MXL_STATUS_OK) {
        const uint32_t word = word_of(config->common.id, tick);
        for (size_t at = 0; at < grain.grainSize; at += sizeof word)
            memcpy(payload + at, &word, sizeof word);
        grain.validSlices = grain.totalSlices;
        mxlFlowWriterCommitGrain(writer, &grain);
    }
}

static int write_flows(mxlInstance domain, long host, long count, long width, long height)
{
    static mxlFlowWriter writers[FLOWS_MOST];
    static mxlFlowConfigInfo configs[FLOWS_MOST];
    char video[256], definition[1024];

    snprintf(video, sizeof video,
             "video\", \"media_type\": \"video/v210\", \"frame_width\": %ld, \"frame_height\": "
             "%ld, \"grain_rate\": {\"numerator\": 50}",
             width, height);
    for (long i = 0; i < count; i++) {
        snprintf(definition, sizeof definition,
                 "{\"id\": \"%08ld-0000-4000-8000-%012ld\", \"label\": \"Host %ld flow %ld\", "
                 "\"tags\": {\"urn:x-nmos:tag:grouphint/v1.0\": [\"Host %ld:Flow %ld\"]}, "
                 "\"format\": \"urn:x-nmos:format:%s}",
                 host, i, host, i, host, i,
                 i % 2 == 0 ? video
                            : "audio\", \"media_type\": \"audio/float32\", \"bit_depth\": 32, "
                              "\"sample_rate\": {\"numerator\": 48000}");
        if (i == FLOWS_MOST || mxlCreateFlowWriter(domain, definition, NULL, &writers[i],
                                                   &configs[i], NULL) != MXL_STATUS_OK)
            return 1;
    }
    puts("ready");
    fflush(stdout);
    for (uint64_t tick = mxlGetCurrentIndex(&frame_rate);; tick++) {
        mxlSleepUntil(mxlIndexToTimestamp(&frame_rate, tick));
        for (long i = 0; i < count; i++)
            write_tick(writers[i], &configs[i], tick);
    }
}

/* Whether the tick is all `word`. `*is_right` counts only if the status is MXL_STATUS_OK. */
static mxlStatus read_tick(mxlFlowReader reader, const mxlFlowConfigInfo *config, uint64_t tick,
                           uint32_t word, bool *is_right)
{
    mxlWrappedMultiBufferSlice window = {0};
    mxlGrainInfo grain = {0};
    uint8_t *payload = NULL;

    const mxlStatus status =
        config->common.format == MXL_DATA_FORMAT_AUDIO
            ? mxlFlowReaderGetSamples(reader, tick * BLOCK, BLOCK, WAIT_NS, &window)
            : mxlFlowReaderGetGrain(reader, tick, WAIT_NS, &grain, &payload);
    if (grain.flags & MXL_GRAIN_FLAG_INVALID)
        return MXL_ERR_OUT_OF_RANGE_TOO_LATE;
    if (payload)
        window.base.fragments[0] = (mxlBufferSlice){payload, grain.grainSize};
    *is_right = true;
    for (size_t part = 0; part < 2; part++)
        for (size_t at = 0; at < window.base.fragments[part].size; at += sizeof word)
            *is_right &= memcmp((const uint8_t *)window.base.fragments[part].pointer + at, &word,
                                sizeof word) == 0;
    return status;
}

static uint64_t head_tick(mxlFlowReader reader, const mxlFlowConfigInfo *config)
{
    mxlFlowRuntimeInfo runtime = {0};

    mxlFlowReaderGetRuntimeInfo(reader, &runtime);
    return runtime.headIndex / (config->common.format == MXL_DATA_FORMAT_AUDIO ? BLOCK : 1);
}

static bool is_silence(mxlFlowReader reader, const mxlFlowConfigInfo *config, uint64_t tick)
{
    bool is_zero;

    return config->common.format == MXL_DATA_FORMAT_AUDIO &&
           read_tick(reader, config, tick, 0, &is_zero) == MXL_STATUS_OK && is_zero;
}

static int read_flow(mxlInstance domain, const char *id, long count)
{
    const uint64_t opened_at = mxlGetTime();
    mxlFlowReader reader;
    mxlFlowConfigInfo config;
    bool is_right;

    if (mxlCreateFlowReader(domain, id, NULL, &reader) != MXL_STATUS_OK ||
        mxlFlowReaderGetConfigInfo(reader, &config) != MXL_STATUS_OK)
        return 2;
    /* Some programs ask for whatever the head is, even if it has never moved. */
    if (head_tick(reader, &config) == 0)
        read_tick(reader, &config, 0, 0, &is_right);
    for (uint64_t done = 0, last = 0; count == 0 || done < (uint64_t)count;) {
        const uint64_t tick = head_tick(reader, &config);
        /* A new mirror's head goes to the start of its first block, over silence, and then on. */
        if (tick == last || (done == 0 && is_silence(reader, &config, tick)) ||
            read_tick(reader, &config, tick, word_of(config.common.id, tick), &is_right) !=
                MXL_STATUS_OK) {
            mxlSleepForNs(done ? WAIT_NS / 4 : WAIT_NS / 20);
            continue;
        }
        /* A reader that was held up may have been lapped. */
        if (!is_right && head_tick(reader, &config) < tick + 5) {
            fprintf(stderr, "flow %s is wrong at %" PRIu64 "\n", id, tick);
            return 1;
        }
        last = tick;
        if (is_right && done++ == 0) {
            printf("%.1f\n", (double)(mxlGetTime() - opened_at) / 1e6);
            fflush(stdout);
        }
    }
    return mxlReleaseFlowReader(domain, reader) == MXL_STATUS_OK ? 0 : 2;
}

static long number(int argc, char **argv, int at, long otherwise)
{
    return at < argc ? strtol(argv[at], NULL, 10) : otherwise;
}

int main(int argc, char **argv)
{
    mxlInstance domain = argc > 3 ? mxlCreateInstance(argv[2], NULL) : NULL;

    if (!domain)
        return 2;
    const int status = strcmp(argv[1], "write") == 0
                           ? write_flows(domain, number(argc, argv, 3, 0), number(argc, argv, 4, 1),
                                         number(argc, argv, 5, 96), number(argc, argv, 6, 8))
                           : read_flow(domain, argv[3], number(argc, argv, 4, 0));
    mxlDestroyInstance(domain);
    return status;
}
