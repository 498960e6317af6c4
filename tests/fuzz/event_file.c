/*
 * An event flow's `data` and `events`, with any bytes changed. A reader is refused with the cause,
 * or gets only entries that fit their slots, in order, and comes to an end. So does a new writer.
 */
#include <fcntl.h>
#include <unistd.h>

#include <weft/flow.h>

#include "fabrics/content.h"
#include "flow/layout.h"
#include "fuzz/harness/fuzz.h"
#include "service/preview.h"

#define FOLDER CONTENT_ID LAYOUT_FLOW_SUFFIX "/"

enum {
    SLOTS = 4
};

static const struct format format = {EVENTS, .rate = 5 * SLOTS};

static bool commit(mxlFlowWriter writer)
{
    mxlEventInfo event;
    uint8_t *payload;

    REQUIRE(mxlFlowWriterOpenEvent(writer, &event, &payload) == MXL_STATUS_OK);
    event.timestamp = UINT64_MAX;
    return mxlFlowWriterCommitEvent(writer, &event) == MXL_STATUS_OK || fuzz_refused("");
}

static bool read_all(mxlInstance instance)
{
    mxlStatus status = MXL_ERR_OUT_OF_RANGE_TOO_LATE;
    mxlFlowConfigInfo config;
    mxlFlowReader reader;
    mxlEventInfo event;
    uint8_t *payload;

    if (mxlCreateFlowReader(instance, CONTENT_ID, "", &reader) != MXL_STATUS_OK)
        return fuzz_refused(CONTENT_ID);
    REQUIRE(mxlFlowReaderGetConfigInfo(reader, &config) == MXL_STATUS_OK);
    for (uint64_t reads = 0, next = 0;
         status == MXL_STATUS_OK || status == MXL_ERR_OUT_OF_RANGE_TOO_LATE; reads++) {
        REQUIRE(reads / 2 <= SLOTS);
        status = mxlFlowReaderGetEventNonBlocking(reader, &event, &payload);
        if (status != MXL_STATUS_OK)
            continue;
        REQUIRE(event.index >= next && event.eventSize <= config.event.eventPayloadSize);
        memset(payload, 0, event.eventSize);
        next = event.index + 1;
    }
    json_decref(preview_events(instance, CONTENT_ID));
    mxlReleaseFlowReader(instance, reader);
    return status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
}

static void patch(struct fuzz_script *script)
{
    const uint8_t step = fuzz_take(script, 1);
    const off_t offset = (off_t)fuzz_take(script, 2);
    size_t size = step / 2 % 16;
    const char *bytes = fuzz_take_bytes(script, &size);
    const int fd = open(fuzz_path(step % 2 ? FOLDER LAYOUT_EVENTS : FOLDER LAYOUT_DATA), O_WRONLY);

    REQUIRE(pwrite(fd, bytes, size, offset) >= 0);
    close(fd);
}

bool fuzz_one(const char *data, size_t size)
{
    mxlInstance first = content_instance(fuzz_folder(), &format);
    mxlFlowWriter writer = content_writer(first, &format, NULL);
    char definition[1024];

    for (int i = 0; i < SLOTS + 1; i++)
        REQUIRE(commit(writer));
    REQUIRE(mxlGetFlowDef(first, CONTENT_ID, definition, &(size_t){sizeof definition}) ==
            MXL_STATUS_OK);
    REQUIRE(mxlCreateFlowWriter(first, definition, "{\"keepFiles\": true}", &writer, NULL, NULL) ==
            MXL_STATUS_OK);
    mxlReleaseFlowWriter(first, writer);
    mxlReleaseFlowWriter(first, writer);
    for (struct fuzz_script script = {data, size}; script.left > 0;)
        patch(&script);

    const bool read = read_all(first);
    writer = content_writer(first, &format, NULL);
    REQUIRE(writer);
    if (commit(writer))
        read_all(first);
    mxlReleaseFlowWriter(first, writer);
    mxlDestroyInstance(first);
    return read;
}

static void put_patch(struct fuzz_draft *draft, bool in_events, size_t offset, uint64_t value)
{
    fuzz_put(draft, 2 * sizeof value + in_events, 1);
    fuzz_put(draft, offset, 2);
    fuzz_put(draft, value, sizeof value);
}

#define IN_SLOT(field) true, sizeof(struct layout_events) + offsetof(struct layout_event, field)

/* Each patch leaves its field as it is, for the fuzzer to change. */
void fuzz_seeds(void)
{
    const uint64_t geometry = SLOTS | (uint64_t)MXL_DATA_FORMAT_GRAIN_SIZE << 32;
    struct fuzz_draft draft = {0};

    put_patch(&draft, false, offsetof(mxlFlowInfo, config.event), geometry);
    put_patch(&draft, false, offsetof(mxlFlowInfo, runtime.headIndex), SLOTS);
    put_patch(&draft, true, offsetof(struct layout_events, count), geometry);
    put_patch(&draft, IN_SLOT(tag), 2 * SLOTS + 1);
    put_patch(&draft, IN_SLOT(weft.index), SLOTS);
    put_patch(&draft, IN_SLOT(info.eventSize), 0);
    fuzz_seed(draft.data, draft.size);
}
