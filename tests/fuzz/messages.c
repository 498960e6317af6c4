/*
 * Weft's messages, at a target. The peer says what it likes in any order, but the media that it
 * sends is that of the epoch and index it names. So whatever a reader gets as good must be right.
 * The target is alone, or one of two paths that fill the flow.
 */
#include "fabrics/weft/messages.h"
#include "base/clock.h"
#include "fabrics/script.h"
#include "fabrics/weft/receiver.h"
#include "flow/layout.h"
#include "fuzz/harness/flows.h"

enum step {
    STEP_MESSAGE, /* a header, and the size of its payload */
    STEP_CUT_MESSAGE,
    STEP_NEW_LINK,   /* a byte of the bits below */
    STEP_OTHER_PATH, /* a byte of milliseconds that pass */
    STEP_COUNT
};

enum {
    LINK_WRITES = 1,
    LINK_VERSION_1 = 2,
};

/* The first byte chooses the kind of flow, and from here on also a mode. */
enum {
    WITH_PATHS = 256 - 3 * (AUDIO + 1)
};

static const struct fuzz_flow *flow;
static struct selector selector;
static struct merger merger;

/* `end` is the path on which the peer speaks now. */
static struct end {
    struct script wire;
    struct inbox inbox;
    struct receiver receiver;
    struct path path;
    weft_link_status status;
} ends[2], *end;

static void attach(uint8_t link)
{
    receiver_detach(&end->receiver);
    script_open(&end->wire, NULL, NULL, SCRIPT_MESSAGE_MAX, 0, SCRIPT_DEPTH);
    if (link & LINK_VERSION_1)
        end->wire.in.version = 1;
    receiver_attach(&end->receiver, &end->wire.in, link & LINK_WRITES, 0);
}

static uint64_t epoch_of(const struct message *message)
{
    return message->epoch ? message->epoch : end->receiver.implied_epoch;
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

    if (end->receiver.has_claim && end->receiver.peer != PEER_STOPPED &&
        message->index <= end->receiver.claimed && header->info.index == message->index &&
        header->weft.epoch == epoch_of(message) && message->start <= message->end &&
        message->end <= flow->shape->format.total_slices)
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

    end->wire.replies.ready = end->wire.replies.sent;
    for (const struct script_message *sent; (sent = script_take(&end->wire.replies));) {
        REQUIRE(reply_decode(sent->bytes, sent->size, &reply));
        REQUIRE(end->receiver.selector ||
                reply.type == (end->wire.replies.taken == 1 ? REPLY_STATE : REPLY_GRANT));
        REQUIRE(reply.type <= REPLY_GRANT || end->wire.in.version >= PROTOCOL_WITH_EPOCHS);
        REQUIRE(reply.type != REPLY_STATE || reply.span > 0);
        REQUIRE(reply.type != REPLY_SHARE ||
                (reply.span <= reply.reach && reply.reach <= flow->shape->format.total_slices));
        REQUIRE((reply.epoch != 0) ==
                (reply.type == REPLY_STATE && end->wire.in.version >= PROTOCOL_WITH_EPOCHS));
    }
}

static enum receiver_result send_message(struct fuzz_script *script, bool cut)
{
    uint8_t *bytes = memset(end->wire.out.ops->buffer(&end->wire.out), 0, MEDIA_HEADER_SIZE);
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
    end->wire.out.ops->send(&end->wire.out,
                            cut ? size % MEDIA_HEADER_SIZE : MEDIA_HEADER_SIZE + size);
    script_advance(&end->wire.messages);

    enum receiver_result result;
    while ((result = receiver_next(&end->receiver, &arrival)) == RECEIVER_ARRIVAL)
        fuzz_flow_commit(flow, arrival);
    return result;
}

/* `paths` is 0 for a target that is alone, and otherwise one more than the mode. */
static void open_ends(unsigned paths)
{
    static weft_link_status totals;

    selector = (struct selector){.shape = flow->shape, .mode = paths - (paths > 0)};
    merger = (struct merger){.ring = flow->ring, .selector = &selector, .status = &totals};
    for (end = ends; end < ends + (paths ? 2 : 1); end++) {
        end->status = (weft_link_status){0};
        end->path = (struct path){.priority = (uint32_t)(end - ends)};
        REQUIRE(inbox_init(&end->inbox, flow->ring, &end->status));
        end->receiver = (struct receiver){.inbox = &end->inbox, .now = NS_PER_S};
        if (paths) {
            selector_add(&selector, &end->path);
            end->receiver.selector = &selector;
            end->receiver.merger = path_mode_merges(selector.mode) ? &merger : NULL;
            end->receiver.path = &end->path;
        }
        attach(LINK_WRITES);
    }
    end = ends;
}

static void go_to_other_path(uint64_t ms)
{
    const uint64_t now = end->receiver.now + ms * NS_PER_MS;

    if (end->receiver.selector)
        end = &ends[end == ends];
    end->receiver.now = now;
}

bool fuzz_one(const char *data, size_t size)
{
    struct fuzz_script script = {data, size};
    const uint8_t choice = fuzz_take(&script, 1);
    bool faultless = true;

    flow = fuzz_flow(choice % (AUDIO + 1));
    open_ends(choice < WITH_PATHS ? 0 : 1 + (choice - WITH_PATHS) / (AUDIO + 1));
    while (script.left > 0) {
        const enum step step =
            fuzz_take(&script, 1) % (end->receiver.selector ? STEP_COUNT : STEP_OTHER_PATH);

        if (step == STEP_NEW_LINK) {
            attach(fuzz_take(&script, 1));
        } else if (step == STEP_OTHER_PATH) {
            go_to_other_path(fuzz_take(&script, 1));
        } else if (send_message(&script, step == STEP_CUT_MESSAGE) >= RECEIVER_FAULT) {
            faultless = !end->receiver.selector && fuzz_refused("broke the protocol");
            attach(LINK_WRITES);
        }
        check_replies();
        (is_audio(flow->shape) ? check_samples : check_grains)();
    }
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        receiver_detach(&ends[i].receiver);
    return faultless && end->status.transfers > 0;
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

/* The second path stands by, and then joins the first or takes over from it. */
static void seed_paths(enum kind kind, enum path_mode mode, uint64_t second_epoch)
{
    struct fuzz_draft draft = {{(char)(WITH_PATHS + (AUDIO + 1) * mode + kind)}, 1};
    const uint64_t step = kind == AUDIO ? 48 : 1;
    const struct message media =
        kind == AUDIO ? (struct message){MESSAGE_SAMPLES, .count = 48, .part_count = 48}
                      : GRAIN(MESSAGE_SLICES, 0, 0, 0, 3, .count = 3);
    struct message message = media;

    message.index = 1000;
    message.epoch = 1;
    put(&draft, message, 384);
    fuzz_put_bytes(&draft, (uint8_t[]){STEP_OTHER_PATH, 1}, 2);
    put(&draft, (struct message){.type = MESSAGE_STOPPED}, 0);
    for (message.epoch = second_epoch; message.index < 1000 + 3 * step; message.index += step) {
        put(&draft,
            (struct message){MESSAGE_HEARTBEAT, .index = message.index, .epoch = second_epoch}, 0);
        fuzz_put_bytes(&draft, (uint8_t[]){STEP_OTHER_PATH, 0, STEP_OTHER_PATH, 100}, 4);
    }
    fuzz_put_bytes(&draft, (uint8_t[]){STEP_OTHER_PATH, 0, STEP_NEW_LINK, 0, STEP_OTHER_PATH, 0},
                   6);
    put(&draft, message, 384);
    fuzz_seed(draft.data, draft.size);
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

    for (enum path_mode mode = PATHS_FAILOVER; mode <= PATHS_SPREAD; mode++) {
        seed_paths(V210, mode, mode == PATHS_SPREAD ? 1 : 2);
        seed_paths(AUDIO, mode, mode == PATHS_HITLESS ? 1 : 2);
    }
}
