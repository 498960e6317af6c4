/*
 * Weft's messages, at a target. The peer says what it likes in any order, but the media that it
 * sends is that of the epoch and index it names. So whatever a reader gets as good must be right.
 */
#include "fabrics/weft/messages.h"
#include "fabrics/script.h"
#include "fabrics/weft/receiver.h"
#include "flow/layout.h"
#include "fuzz/harness/flows.h"

enum step {
    STEP_MESSAGE, /* a header, and the size of its payload */
    STEP_CUT_MESSAGE,
    STEP_NEW_LINK, /* a byte of the bits below */
    STEP_COUNT
};

enum {
    LINK_WRITES = 1,
    LINK_VERSION_1 = 2,
};

static const struct fuzz_flow *flow;
static struct script wire;
static struct inbox inbox;
static struct receiver receiver;

static void attach(uint8_t link)
{
    receiver_detach(&receiver);
    script_open(&wire, NULL, NULL, SCRIPT_MESSAGE_MAX, 0, SCRIPT_DEPTH);
    if (link & LINK_VERSION_1)
        wire.in.version = 1;
    receiver_attach(&receiver, &wire.in, link & LINK_WRITES, 0);
}

static uint64_t epoch_of(const struct message *message)
{
    return message->epoch ? message->epoch : receiver.implied_epoch;
}

static uint64_t content_key(uint64_t epoch, uint64_t index)
{
    return index + epoch * 1000003;
}

static void fill_slices(const struct message *message, uint8_t *payload, size_t size)
{
    static uint8_t grain[MXL_DATA_FORMAT_GRAIN_SIZE];
    const uint16_t total = flow->shape->format.total_slices;

    if (message->start > message->end || message->end > total)
        return;
    const struct span piece =
        slices_piece(flow->shape, message->start, message->end, message->offset);
    content_fill(&flow->config, total, grain, content_key(epoch_of(message), message->index),
                 message->start, message->end);
    memcpy(payload, grain + piece.offset, MIN(size, piece.size));
}

static void write_slices(const struct message *message)
{
    uint8_t *slot = weft_ring_slot(flow->ring, message->index % flow->shape->grain_count);
    const struct layout_grain *header = (const struct layout_grain *)slot;

    if (receiver.has_claim && message->index <= receiver.claimed &&
        header->info.index == message->index && header->weft.epoch == epoch_of(message) &&
        message->start <= message->end && message->end <= flow->shape->format.total_slices)
        content_fill(&flow->config, flow->shape->format.total_slices,
                     slot + WEFT_GRAIN_PAYLOAD_OFFSET,
                     content_key(epoch_of(message), message->index), message->start, message->end);
}

static uint32_t sample_at(uint64_t epoch, uint64_t index, size_t channel)
{
    return (uint32_t)(content_key(epoch, index) * 2654435761U + channel * 2) | 1;
}

static void fill_samples(const struct message *message, uint8_t *payload, size_t size)
{
    const uint64_t count = message->part_count, first = message->index - message->offset - count;

    for (size_t i = 0; count > 0 && i < size / 4; i++)
        memcpy(payload + 4 * i,
               &(uint32_t){sample_at(epoch_of(message), first + i % count, i / count)}, 4);
}

static void check_samples(void)
{
    const uint64_t head = weft_ring_head(flow->ring), length = flow->shape->buffer_length;
    const uint32_t *samples = (const uint32_t *)weft_ring_channels(flow->ring);
    weft_flow_view view;

    for (uint64_t first = head - MIN(head, length / 2); first < head; first = view.index) {
        REQUIRE(weft_flow_read_begin(flow->reader, head, head - first, &view) == MXL_STATUS_OK);
        /* The last channel will do, and every seventh sample. */
        for (uint64_t i = first; !view.lost && i < view.index; i += 7)
            REQUIRE(samples[length + i % length] == sample_at(view.epoch, i, 1));
    }
}

static void check_grains(void)
{
    const uint64_t head = weft_ring_head(flow->ring);

    for (uint64_t index = head - MIN(head, flow->shape->grain_count - 1); index <= head; index++) {
        const uint8_t *slot = weft_ring_slot(flow->ring, index % flow->shape->grain_count);
        const struct layout_grain *grain = (const struct layout_grain *)slot;

        /* A reader on the SDK does not look at the slot's index. */
        if (!(grain->info.flags & MXL_GRAIN_FLAG_INVALID))
            REQUIRE(content_matches(
                &flow->config, flow->shape->format.total_slices, slot + WEFT_GRAIN_PAYLOAD_OFFSET,
                content_key(grain->weft.epoch, index), 0, grain->info.validSlices));
    }
}

static void check_replies(void)
{
    struct reply reply;

    wire.replies.ready = wire.replies.sent;
    for (const struct script_message *sent; (sent = script_take(&wire.replies));) {
        REQUIRE(reply_decode(sent->bytes, sent->size, &reply));
        REQUIRE(reply.type == (wire.replies.taken == 1 ? REPLY_STATE : REPLY_GRANT));
        REQUIRE(reply.type == REPLY_GRANT || reply.span > 0);
        REQUIRE((reply.epoch != 0) ==
                (reply.type == REPLY_STATE && wire.in.version >= PROTOCOL_WITH_EPOCHS));
    }
}

static enum receiver_result send_message(struct fuzz_script *script, bool cut)
{
    uint8_t *bytes = memset(wire.out.ops->buffer(&wire.out), 0, MEDIA_HEADER_SIZE);
    size_t header_size = MEDIA_HEADER_SIZE;
    const char *header = fuzz_take_bytes(script, &header_size);
    const size_t size = fuzz_take(script, 2) % (SCRIPT_MESSAGE_MAX - MEDIA_HEADER_SIZE);
    struct arrival arrival;
    struct message message;

    message_decode(memcpy(bytes, header, header_size), MEDIA_HEADER_SIZE, &message);
    if (is_audio(flow->shape))
        fill_samples(&message, bytes + MEDIA_HEADER_SIZE, size);
    else if (message.type == MESSAGE_WRITTEN)
        write_slices(&message);
    else
        fill_slices(&message, bytes + MEDIA_HEADER_SIZE, size);
    wire.out.ops->send(&wire.out, cut ? size % MEDIA_HEADER_SIZE : MEDIA_HEADER_SIZE + size);
    script_advance(&wire.messages);

    const enum receiver_result result = receiver_next(&receiver, &arrival);
    if (result == RECEIVER_ARRIVAL)
        fuzz_flow_commit(flow, arrival);
    return result;
}

bool fuzz_one(const char *data, size_t size)
{
    struct fuzz_script script = {data, size};
    weft_link_status status = {0};
    bool faultless = true;

    flow = fuzz_flow(fuzz_take(&script, 1) % (AUDIO + 1));
    REQUIRE(inbox_init(&inbox, flow->ring, &status));
    receiver = (struct receiver){.inbox = &inbox};
    attach(LINK_WRITES);
    while (script.left > 0) {
        const enum step step = fuzz_take(&script, 1) % STEP_COUNT;

        if (step == STEP_NEW_LINK) {
            attach(fuzz_take(&script, 1));
        } else if (send_message(&script, step == STEP_CUT_MESSAGE) == RECEIVER_FAULT) {
            faultless = fuzz_refused("broke the protocol");
            attach(LINK_WRITES);
        }
        check_replies();
        (is_audio(flow->shape) ? check_samples : check_grains)();
    }
    receiver_detach(&receiver);
    return faultless && status.transfers > 0;
}

static void put(struct fuzz_draft *draft, struct message message, size_t payload)
{
    uint8_t header[MEDIA_HEADER_SIZE];

    message_encode(&message, header);
    fuzz_put(draft, STEP_MESSAGE, 1);
    fuzz_put_bytes(draft, header, sizeof header);
    fuzz_put(draft, payload, 2);
}

#define GRAIN(type, marks, at, first, last, ...)                                                   \
    (struct message)                                                                               \
    {                                                                                              \
        type, marks, .index = (at), .start = (first), .end = (last), .good_end = (last),           \
                     __VA_ARGS__                                                                   \
    }

void fuzz_seeds(void)
{
    struct fuzz_draft video = {{V210A}, 1}, data = {{DATA}, 1}, audio = {{AUDIO}, 1};

    put(&video, (struct message){MESSAGE_CLAIM, .index = 20}, 0);
    put(&video, GRAIN(MESSAGE_WRITTEN, 0, 20, 0, 2), 0);
    put(&video, (struct message){MESSAGE_CLAIM, .index = 21}, 0);
    put(&video, GRAIN(MESSAGE_WRITTEN, MESSAGE_AFTER_LOSS, 21, 0, 4), 0);
    put(&video, GRAIN(MESSAGE_SLICES, MESSAGE_MORE, 20, 1, 4), 384);
    put(&video, GRAIN(MESSAGE_SLICES, 0, 20, 1, 4, .offset = 384), 24);
    put(&video, (struct message){MESSAGE_REWIND, .index = 3}, 0);
    for (uint16_t epoch = 1; epoch <= 2; epoch++) {
        put(&video, (struct message){MESSAGE_CLAIM, .index = 3, .epoch = epoch}, 0);
        put(&video, GRAIN(MESSAGE_WRITTEN, 0, 3, 4 - 2 * epoch, 6 - 2 * epoch, .epoch = epoch), 0);
    }
    fuzz_seed(video.data, video.size);

    put(&data, GRAIN(MESSAGE_SLICES, 0, FIRST, 0, 100), 100);
    fuzz_put_bytes(&data, (uint8_t[]){STEP_NEW_LINK, LINK_VERSION_1}, 2);
    put(&data, GRAIN(MESSAGE_SLICES, MESSAGE_AFTER_LOSS, FIRST, 100, 200), 100);
    fuzz_seed(data.data, data.size);

    put(&audio,
        (struct message){MESSAGE_SAMPLES, MESSAGE_MORE, .index = 900, .count = 96, .offset = 48,
                         .part_count = 48},
        384);
    put(&audio, (struct message){MESSAGE_SAMPLES, .index = 900, .count = 96, .part_count = 48},
        384);
    put(&audio,
        (struct message){MESSAGE_SAMPLES, MESSAGE_SILENT, .index = 1500, .count = 500,
                         .part_count = 500},
        0);
    for (uint64_t epoch = 1; epoch <= 3; epoch++)
        put(&audio,
            (struct message){MESSAGE_SAMPLES, .index = 1500 + 24 * epoch, .count = 48,
                             .part_count = 48, .epoch = epoch},
            384);
    fuzz_seed(audio.data, audio.size);
}
