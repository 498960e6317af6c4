/*
 * The messages of events that a target gets, on any number of paths. Whatever they say, a reader
 * gets exactly the entries that are counted, is told of exactly the indices that are counted as
 * lost, and sees time go back only after such a loss.
 */
#include "fabrics/weft/events.h"
#include "fabrics/weft/receiver.h"
#include "fuzz/harness/flows.h"

enum {
    STEP_TWO_PATHS = 1, /* a flag in the byte that says how many milliseconds pass */
    SLOTS = 64,
};

struct mirror_reader {
    mxlFlowReader reader;
    uint64_t next, timestamp;
    bool was_told;
};

static void read_all(struct mirror_reader *seen, const weft_link_status *status)
{
    mxlEventInfo event;
    uint8_t *payload;

    for (mxlStatus read;
         (read = mxlFlowReaderGetEventNonBlocking(seen->reader, &event, &payload)) !=
         MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
         seen->was_told = read != MXL_STATUS_OK) {
        if (read == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
            continue;
        REQUIRE(read == MXL_STATUS_OK && event.eventSize <= MXL_DATA_FORMAT_GRAIN_SIZE);
        REQUIRE(seen->was_told ? event.index > seen->next
                               : event.index == seen->next && event.timestamp >= seen->timestamp);
        seen->next = event.index + 1;
        seen->timestamp = event.timestamp;
    }
    REQUIRE(!seen->was_told && seen->next == status->units + status->lost);
}

static bool run(struct fuzz_script *script, struct inbox *inbox, mxlFlowReader reader)
{
    struct mirror_reader seen = {.reader = reader};
    struct selector selector = {.shape = inbox->shape};
    struct path ours = {.role = PATH_ACTIVE}, other = {0};
    struct receiver receiver = {.inbox = inbox, .selector = &selector, .path = &ours, .now = 1};
    struct message message;
    bool taken = true;

    selector_add(&selector, &ours);
    selector_add(&selector, &other);
    while (script->left > 0) {
        const uint8_t step = fuzz_take(script, 1);
        size_t size = fuzz_take(script, 2);
        const uint8_t *bytes = (const uint8_t *)fuzz_take_bytes(script, &size);

        other.role = step & STEP_TWO_PATHS ? PATH_ACTIVE : PATH_DOWN;
        ours.heard_at = other.heard_at = receiver.now;
        taken &= message_decode(bytes, size, &message) &&
                 !event_receiver_take(&receiver, &message, bytes + MEDIA_HEADER_SIZE,
                                      size - MEDIA_HEADER_SIZE);
        receiver.now += step * UINT64_C(1000000);
        event_receiver_settle(&receiver);
        REQUIRE(inbox->events.deadline > receiver.now);
        read_all(&seen, inbox->status);
    }
    return taken;
}

bool fuzz_one(const char *data, size_t size)
{
    const struct format format = {EVENTS, .rate = 5 * SLOTS};
    mxlInstance instance = content_instance(fuzz_folder(), &format);
    mxlFlowWriter writer = content_writer(instance, &format, NULL);
    weft_link_status status = {0};
    mxlFlowReader reader;
    struct weft_ring *ring;
    struct inbox inbox;

    REQUIRE(weft_ring_of_writer(writer, &ring) == MXL_STATUS_OK);
    REQUIRE(mxlCreateFlowReader(instance, CONTENT_ID, "", &reader) == MXL_STATUS_OK);
    REQUIRE(inbox_init(&inbox, ring, &status));
    const bool taken = run(&(struct fuzz_script){data, size}, &inbox, reader);
    weft_ring_release(ring);
    mxlReleaseFlowWriter(instance, writer);
    mxlDestroyInstance(instance);
    return taken;
}

static void put_events(struct fuzz_draft *draft, uint8_t step, uint64_t epoch, uint64_t first)
{
    uint8_t bytes[256];
    struct wire_out out = {.data = bytes, .size = sizeof bytes, .used = MEDIA_HEADER_SIZE};

    message_encode(&(struct message){MESSAGE_EVENTS, .index = first, .count = 2, .epoch = epoch},
                   bytes);
    wire_put_u64(&out, first - 1);
    for (uint64_t i = first; i < first + 2; i++) {
        event_encode(&out,
                     &(mxlEventInfo){
                         .timestamp = i, .dataItemType = "x:y", .eventSize = 1, .complete = i % 2});
        wire_put_u8(&out, i);
    }
    fuzz_put(draft, step, 1);
    fuzz_put(draft, out.used, 2);
    fuzz_put_bytes(draft, bytes, out.used);
}

void fuzz_seeds(void)
{
    for (uint8_t step = 60; step <= 61; step++) {
        static const uint64_t runs[][2] = {{1, 2}, {1, 6},  {1, 4},  {1, 9}, {2, 9},
                                           {1, 4}, {2, 11}, {2, 90}, {3, 2}};
        struct fuzz_draft draft = {0};

        for (size_t i = 0; i < COUNT_OF(runs); i++)
            put_events(&draft, step, runs[i][0], runs[i][1]);
        fuzz_seed(draft.data, draft.size);
    }
}
