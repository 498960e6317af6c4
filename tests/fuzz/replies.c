/*
 * A target's replies, at an initiator whose program goes on writing. Whatever they say, it must
 * keep to its own memory, write only into what was granted, send no media once it has said that it
 * has stopped, and come to rest.
 */
#include "fabrics/weft/messages.h"
#include "fabrics/weft/sender.h"
#include "fuzz/harness/flows.h"

enum {
    REGIONS = 7,
    MESSAGE_SIZE = 400,
    WRITE_SIZE = 300
};

enum step {
    STEP_REPLY,
    STEP_TRANSFER, /* a step of the index, and a range or a count */
    STEP_STALL,    /* the link has no room, or has it again */
    STEP_NEW_LINK, /* a byte of the bits below */
    STEP_COUNT
};

enum {
    LINK_WRITES = 1,
    LINK_VERSION_1 = 2,
    LINK_IN_ORDER = 4,
};

static const struct fuzz_flow *flow;
static struct outbox outbox;
static struct sender sender;
static uint8_t buffer[MESSAGE_SIZE];
static bool stalled, has_stopped;
static uint64_t operations, highest_grant;

static uint8_t *get_buffer(struct link_out *link)
{
    return stalled ? NULL : buffer;
}

static void check_message(struct link_out *link, size_t size)
{
    struct message message;

    REQUIRE(size <= MESSAGE_SIZE && message_decode(buffer, size, &message));
    if (message.type == MESSAGE_STOPPED || message.type == MESSAGE_HEARTBEAT) {
        REQUIRE(outbox.status->standby && size == MEDIA_HEADER_SIZE && ++operations < 1000000);
        has_stopped = true;
        return;
    }
    REQUIRE(message.type >= MESSAGE_REWIND && message.type <= MESSAGE_SAMPLES && !has_stopped);
    REQUIRE(message.start <= message.good_end && message.good_end <= message.end &&
            message.end <= flow->shape->format.total_slices);
    REQUIRE(message.epoch != 0);
    /* Where writes keep their order, a claim is as good as its grant. */
    if (message.type == MESSAGE_CLAIM && link->writes_in_order &&
        link->version >= PROTOCOL_WITH_EPOCHS)
        highest_grant = MAX(highest_grant, message.index);
    REQUIRE(message.type != MESSAGE_WRITTEN || message.index <= highest_grant);
    REQUIRE((uint64_t)message.offset + message.part_count <= message.count ||
            message.type != MESSAGE_SAMPLES);
    REQUIRE(++operations < 1000000);
}

static uint64_t check_write(struct link_out *link, const struct link_write *write)
{
    const size_t size = flow->shape->format.grain_size;

    REQUIRE(!has_stopped);
    REQUIRE(write->from < flow->shape->grain_count && write->to < REGIONS);
    REQUIRE(write->size > 0 && write->size <= WRITE_SIZE && write->to_offset + write->size <= size);
    REQUIRE(write->from_offset == WEFT_GRAIN_PAYLOAD_OFFSET + write->to_offset);
    return stalled ? 0 : ++operations;
}

static bool has_landed(const struct link_out *link, uint64_t ticket)
{
    return !stalled;
}

static void attach(uint8_t bits)
{
    static const struct link_out_ops ops = {get_buffer, check_message, check_write, has_landed};
    static struct link_out link;

    sender_detach(&sender);
    link = (struct link_out){&ops, MESSAGE_SIZE,
                             (bits & LINK_WRITES) && !is_audio(flow->shape) ? WRITE_SIZE : 0,
                             .writes_in_order = bits & LINK_IN_ORDER,
                             .version = bits & LINK_VERSION_1 ? 1 : PROTOCOL_WITH_EPOCHS};
    highest_grant = 0;
    has_stopped = false;
    sender_attach(&sender, &outbox, &link, link.write_size ? REGIONS : 0);
}

static void hear(struct fuzz_script *script)
{
    size_t size = fuzz_take(script, 1) % (REPLY_SIZE_MAX + 4);
    const uint8_t *bytes = (const uint8_t *)fuzz_take_bytes(script, &size);
    struct reply reply;

    if (!sender_hear(&sender, bytes, size)) {
        fuzz_refused("");
        attach(LINK_WRITES);
    } else if (reply_decode(bytes, size, &reply) && reply.type == REPLY_GRANT) {
        highest_grant = MAX(highest_grant, reply.index);
    } else if (reply.type == REPLY_STATE) {
        has_stopped = false;
    }
}

static void write_grain(uint64_t index, uint16_t end)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    if (mxlFlowWriterOpenGrain(flow->writer, index, &grain, &payload) != MXL_STATUS_OK)
        return;
    grain.validSlices = end;
    mxlFlowWriterCommitGrain(flow->writer, &grain);
}

static void transfer(struct fuzz_script *script, uint64_t *index)
{
    const int8_t step = (int8_t)fuzz_take(script, 1);
    const uint16_t first = fuzz_take(script, 1), second = fuzz_take(script, 1);
    const uint16_t end = second % MAX(flow->shape->format.total_slices, 1) + 1;

    /* A long step back begins an epoch. */
    if (step < -64)
        weft_ring_rewind(flow->ring, (struct weft_slot_key){weft_ring_new_epoch(), *index - 1000});
    if (is_audio(flow->shape)) {
        *index += 4 * (int64_t)step;
        content_write_samples(flow->writer, *index, first + 1U);
        outbox_push(&outbox, &(struct transfer){*index, .count = second + 1});
    } else {
        *index += step;
        write_grain(*index, end);
        outbox_push(&outbox, &(struct transfer){*index, .start = first % end, .end = end});
    }
}

bool fuzz_one(const char *data, size_t size)
{
    struct fuzz_script script = {data, size};
    weft_link_status status = {0};
    uint64_t index = FIRST;

    flow = fuzz_flow(fuzz_take(&script, 1) % (AUDIO + 1));
    REQUIRE(outbox_init(&outbox, flow->ring, &status));
    sender = (struct sender){0};
    stalled = false;
    operations = 0;
    attach(LINK_WRITES);
    for (int i = 0; script.left > 0 && i < 200; i++) {
        const enum step step = fuzz_take(&script, 1) % STEP_COUNT;

        if (step == STEP_REPLY)
            hear(&script);
        else if (step == STEP_TRANSFER)
            transfer(&script, &index);
        else if (step == STEP_STALL)
            stalled = !stalled;
        else
            attach(fuzz_take(&script, 1));
        sender_pump(&sender);
        REQUIRE(!sender_pump(&sender) && outbox.started <= outbox.count);
    }
    sender_detach(&sender);
    outbox_free(&outbox);
    return status.transfers > 0;
}

static void put_reply(struct fuzz_draft *draft, struct reply reply)
{
    uint8_t bytes[REPLY_SIZE_MAX];
    const size_t size = reply_encode(&reply, bytes);

    fuzz_put(draft, STEP_REPLY, 1);
    fuzz_put(draft, size, 1);
    fuzz_put_bytes(draft, bytes, size);
}

void fuzz_seeds(void)
{
    for (enum kind kind = V210; kind <= AUDIO; kind++) {
        struct fuzz_draft draft = {{(char)kind}, 1};

        put_reply(&draft, (struct reply){REPLY_STATE, .span = kind == AUDIO ? 512 : 8});
        fuzz_put_bytes(&draft, (uint8_t[]){STEP_TRANSFER, 1, 0, 1}, 4);
        put_reply(&draft, (struct reply){REPLY_GRANT, .index = FIRST + 3});
        fuzz_put_bytes(
            &draft,
            (uint8_t[]){STEP_TRANSFER, 0, 2, 3, STEP_STALL, STEP_TRANSFER, 20, 100, 99, STEP_STALL},
            10);
        put_reply(&draft, (struct reply){.type = REPLY_STANDBY});
        fuzz_put_bytes(&draft, (uint8_t[]){STEP_TRANSFER, 10, 0, 3}, 4);
        put_reply(&draft, (struct reply){REPLY_SHARE, .span = 0, .reach = kind == AUDIO ? 0 : 2});
        put_reply(&draft, (struct reply){REPLY_STATE, .index = FIRST + 28, .span = 8, .epoch = 5});
        fuzz_put_bytes(&draft, (uint8_t[]){STEP_TRANSFER, 1, 0, 3}, 4);
        for (int bits = LINK_WRITES; bits < 2 * LINK_IN_ORDER; bits += LINK_VERSION_1) {
            fuzz_put_bytes(&draft, (uint8_t[]){STEP_NEW_LINK, (uint8_t)bits}, 2);
            put_reply(&draft, (struct reply){REPLY_STATE, .index = FIRST, .span = 8,
                                             .epoch = bits & LINK_VERSION_1 ? 0 : 5});
            fuzz_put_bytes(&draft, (uint8_t[]){STEP_TRANSFER, 1, 0, 3, STEP_TRANSFER, 128, 0, 3},
                           8);
        }
        fuzz_seed(draft.data, draft.size);
    }
}
