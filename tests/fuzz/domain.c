/*
 * A flow's files, damaged in any way while nobody has them open. A reader is refused with the
 * cause, or can touch all that it is shown. A writer always gets a flow that works.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <weft/flow.h>

#include "client/flow.h"
#include "flow/layout.h"
#include "fuzz/harness/fuzz.h"
#include "service/meters.h"
#include "service/preview.h"

#define ID "5eed0000-0000-4000-8000-00000000000a"
#define FOLDER ID LAYOUT_FLOW_SUFFIX

/* Each step's byte also names a file. */
enum step {
    STEP_PATCH, /* an offset, a size and bytes */
    STEP_RESIZE,
    STEP_REMOVE,
    STEP_MAKE_FOLDER,
    STEP_MAKE_PIPE,
    STEP_COUNT
};

static const char *const files[] = {
    FOLDER "/" LAYOUT_DATA,  FOLDER "/" LAYOUT_DEFINITION, FOLDER "/grains/data.0",
    FOLDER "/grains/data.1", FOLDER "/" LAYOUT_CHANNELS,   FOLDER "/" LAYOUT_ACCESS,
};

#define DEFINITION(media)                                                                          \
    "{\"id\":\"" ID "\",\"label\":\"a\",\"tags\":{\"urn:x-nmos:tag:grouphint/v1.0\":[\"a:b\"]},"   \
    "\"format\":\"urn:x-nmos:format:" media "}"

static const char *const definitions[] = {
    DEFINITION("video\",\"media_type\":\"video/v210a\",\"grain_rate\":{\"numerator\":10},"
               "\"frame_width\":6,\"frame_height\":4,\"interlace_mode\":\"progressive\""),
    DEFINITION("data\",\"media_type\":\"video/smpte291\",\"grain_rate\":{\"numerator\":10}"),
    DEFINITION("audio\",\"sample_rate\":{\"numerator\":1000},\"bit_depth\":32,\"channel_count\":2"),
};

static bool is_audio(const mxlFlowConfigInfo *config)
{
    return config->common.format == MXL_DATA_FORMAT_AUDIO;
}

static void commit(mxlFlowWriter writer, const mxlFlowConfigInfo *config, uint64_t index)
{
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (is_audio(config)) {
        REQUIRE(mxlFlowWriterOpenSamples(writer, index, 1, &window) == MXL_STATUS_OK);
        REQUIRE(mxlFlowWriterCommitSamples(writer) == MXL_STATUS_OK);
        return;
    }
    REQUIRE(mxlFlowWriterOpenGrain(writer, index, &grain, &payload) == MXL_STATUS_OK);
    memset(payload, 1, grain.grainSize);
    grain.flags = 0;
    grain.validSlices = grain.totalSlices;
    REQUIRE(mxlFlowWriterCommitGrain(writer, &grain) == MXL_STATUS_OK);
}

static void touch_samples(mxlFlowReader reader, uint64_t head)
{
    mxlWrappedMultiBufferSlice window;
    size_t most;

    REQUIRE(mxlFlowReaderGetMaxReadLengthSamples(reader, &most) == MXL_STATUS_OK);
    REQUIRE(mxlFlowReaderGetSamples(reader, head, MIN(most, head), 0, &window) == MXL_STATUS_OK);
    for (size_t i = 0; i < COUNT_OF(window.base.fragments); i++) {
        const mxlBufferSlice part = window.base.fragments[i];
        const volatile char *last = (const char *)part.pointer + (window.count - 1) * window.stride;
        REQUIRE(part.size <= window.stride);
        if (part.size > 0)
            (void)last[part.size - 1];
    }
}

static bool touch_grain(mxlFlowReader reader, uint64_t head)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    if (mxlFlowReaderGetGrainSlice(reader, head, 0, 0, &grain, &payload) != MXL_STATUS_OK)
        return false;
    REQUIRE(grain.index == head && grain.validSlices <= grain.totalSlices);
    (void)((const volatile uint8_t *)payload)[grain.grainSize - 1];
    return !(grain.flags & MXL_GRAIN_FLAG_INVALID) && grain.validSlices == grain.totalSlices;
}

/* Returns whether there was good media at the head. */
static bool read_head(mxlInstance instance, mxlFlowInfo *info)
{
    mxlFlowReader reader;
    bool good = true;

    if (mxlCreateFlowReader(instance, ID, "", &reader) != MXL_STATUS_OK)
        return fuzz_refused(ID);
    REQUIRE(mxlFlowReaderGetInfo(reader, info) == MXL_STATUS_OK);
    if (is_audio(&info->config))
        touch_samples(reader, info->runtime.headIndex);
    else
        good = touch_grain(reader, info->runtime.headIndex);
    mxlReleaseFlowReader(instance, reader);
    return good;
}

/* As `weft ls` and the status page do. */
static void describe(mxlInstance instance)
{
    struct read_flow flow = {0};
    struct meters meters = {0};
    char text[FORMAT_TEXT_SIZE];

    if (flow_open(&flow, instance, ID) == MXL_STATUS_OK) {
        REQUIRE(text_is_printable(flow_describe(&flow.info, text)));
        REQUIRE(text_is_printable(flow.info.label));
        flow_lag_ms(&flow.info, 1000);
        free(preview_thumbnail(instance, ID, &(size_t){0}));
        json_decref(meters_read(&meters, instance, ID, 0));
        meters_clear(&meters);
    }
    flow_close(&flow);
}

static void write_and_read(mxlInstance instance, const char *definition, uint64_t index)
{
    mxlFlowWriter writer;
    mxlFlowInfo info;

    REQUIRE(mxlCreateFlowWriter(instance, definition, "{\"keepFiles\": true}", &writer,
                                &info.config, NULL) == MXL_STATUS_OK);
    commit(writer, &info.config, index);
    REQUIRE(read_head(instance, &info) || info.runtime.headIndex > index);
    REQUIRE(info.runtime.headIndex >= index);
    mxlReleaseFlowWriter(instance, writer);
}

static void damage(struct fuzz_script *script)
{
    const uint8_t byte = fuzz_take(script, 1), step = byte % STEP_COUNT;
    const char *path = fuzz_path(files[byte / STEP_COUNT % COUNT_OF(files)]);

    if (step >= STEP_REMOVE) {
        remove(path);
        if (step != STEP_REMOVE)
            (void)(step == STEP_MAKE_FOLDER ? mkdir : mkfifo)(path, 0755);
        return;
    }
    const off_t offset = (off_t)fuzz_take(script, 2);
    size_t size = step == STEP_PATCH ? fuzz_take(script, 1) : 0;
    const char *bytes = fuzz_take_bytes(script, &size);
    const int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK, 0644);
    if (fd < 0)
        return;
    REQUIRE(step == STEP_PATCH ? pwrite(fd, bytes, size, offset) >= 0 : ftruncate(fd, offset) == 0);
    close(fd);
}

bool fuzz_one(const char *data, size_t size)
{
    struct fuzz_script script = {data, size};
    const char *definition = definitions[fuzz_take(&script, 1) % COUNT_OF(definitions)];
    mxlInstance instance = mxlCreateInstance(fuzz_folder(), "");
    mxlFlowInfo info;

    write_and_read(instance, definition, 1001);
    for (int i = 0; script.left > 0 && i < 16; i++)
        damage(&script);
    /* A writer would wait for a folder that has only just lost its `data`. */
    utimensat(AT_FDCWD, fuzz_path(FOLDER), (struct timespec[2]){0}, 0);

    const bool read = read_head(instance, &info);
    describe(instance);
    write_and_read(instance, definition, 1002);
    REQUIRE(weft_flow_remove(instance, ID) == MXL_STATUS_OK &&
            access(fuzz_path(FOLDER), F_OK) != 0);
    mxlDestroyInstance(instance);
    return read;
}

/* A patch that leaves the field as it is, for the fuzzer to change. */
static void put_patch(struct fuzz_draft *draft, unsigned file, size_t offset, uint64_t value,
                      size_t size)
{
    fuzz_put(draft, file * STEP_COUNT + STEP_PATCH, 1);
    fuzz_put(draft, offset, 2);
    fuzz_put(draft, size, 1);
    fuzz_put(draft, value, size);
}

#define IN_DATA(field) 0, offsetof(struct layout_data, info.field)
#define IN_GRAIN(slot, field) 2 + (slot), offsetof(mxlGrainInfo, field)

void fuzz_seeds(void)
{
    struct fuzz_draft video = {{0}, 1}, data = {{1}, 1}, audio = {{2}, 1};

    put_patch(&video, IN_DATA(config.common.format), MXL_DATA_FORMAT_VIDEO, 4);
    put_patch(&video, IN_DATA(config.discrete.sliceSizes), 128 | UINT64_C(8) << 32, 8);
    put_patch(&video, IN_DATA(config.discrete.grainCount), 2, 4);
    put_patch(&video, IN_GRAIN(0, grainSize), 544 | UINT64_C(4) << 32, 6);
    put_patch(&video, 1, strstr(definitions[0], "4,") - definitions[0], '4', 1);
    fuzz_seed(video.data, video.size);

    put_patch(&data, IN_DATA(runtime.headIndex), 1001, 8);
    put_patch(&data, IN_DATA(config.common.grainRate.numerator), 10, 8);
    put_patch(&data, IN_GRAIN(1, index), 1001, 8);
    put_patch(&data, IN_GRAIN(1, validSlices), 4096, 2);
    fuzz_seed(data.data, data.size);

    put_patch(&audio, IN_DATA(config.continuous.channelCount), 2 | UINT64_C(1024) << 32, 8);
    put_patch(&audio, IN_DATA(config.common.grainRate.numerator), 1000, 8);
    put_patch(&audio, IN_DATA(config.common.grainRate.denominator), 1, 8);
    put_patch(&audio, IN_DATA(runtime.headIndex), 1001, 8);
    fuzz_seed(audio.data, audio.size);
}
