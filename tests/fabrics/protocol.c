/* The exact bytes of version 1 of Weft's protocol, and how a target treats invalid messages. */
#include "fabrics/fixture.h"

#include <sodium.h>

#include "fabrics/script.h"
#include "fabrics/weft/messages.h"
#include "fabrics/weft/receiver.h"
#include "fabrics/weft/sender.h"
#include "link/handshake.h"

static void assert_hex(const uint8_t *bytes, size_t size, const char *wanted)
{
    uint8_t parsed[256];
    size_t length;

    assert_int_equal(
        sodium_hex2bin(parsed, sizeof parsed, wanted, strlen(wanted), " ", &length, NULL), 0);
    assert_int_equal(size, length);
    assert_memory_equal(bytes, parsed, size);
}

static void test_messages_replies_and_formats_keep_their_bytes(void **state)
{
    const struct message message = {MESSAGE_SLICES,
                                    MESSAGE_MORE | MESSAGE_AFTER_LOSS,
                                    1,
                                    0x1122334455667788,
                                    9,
                                    10,
                                    12,
                                    11,
                                    13,
                                    14,
                                    15};
    const struct weft_ring_shape shape = {.format = {.kind = MXL_DATA_FORMAT_VIDEO,
                                                     .rate = {60000, 1001},
                                                     .grain_size = 0x100,
                                                     .total_slices = 540,
                                                     .slice_sizes = {5120, 2560},
                                                     .frame_width = 1920,
                                                     .field_order = 1,
                                                     .channel_count = 2,
                                                     .sample_size = 4}};
    uint8_t bytes[64];

    message_encode(&message, bytes);
    assert_hex(bytes, MEDIA_HEADER_SIZE,
               "0400 0300 01000000 8877665544332211 0900000000000000 0a00 0c00 0b00 0000 0d000000 "
               "0e000000 0f000000 00000000");
    message_encode(&(struct message){.epoch = 0x112233445566}, bytes);
    assert_hex(bytes + 24, MEDIA_HEADER_SIZE - 24,
               "0000 0000 0000 2211 00000000 00000000 00000000 66554433");
    assert_int_equal(reply_encode(&(struct reply){.epoch = 0x112233445566}, bytes), REPLY_SIZE_MAX);
    assert_hex(bytes + REPLY_SIZE, 8, "6655443322110000");
    assert_int_equal(reply_encode(&(struct reply){REPLY_STATE, 2, 3, 4, 5, 6}, bytes), REPLY_SIZE);
    assert_hex(bytes, REPLY_SIZE, "0100 0200 03000000 0400000000000000 0500000000000000 06000000");
    format_encode(&shape, bytes);
    assert_hex(bytes, FORMAT_WIRE_SIZE,
               "01000000 60ea000000000000 e903000000000000 00010000 1c02 0100 00140000 000a0000 "
               "00000000 00000000 80070000 02000000 04000000");
}

static void test_macs_and_trial_patterns_keep_their_bytes(void **state)
{
    const struct nonces nonces = {"dialler's nonce.", "listener's nonce"};
    uint8_t proof[3];
    FRAME(offer, FRAME_OFFER);

    handshake_put_mac(&offer, (const uint8_t *)"0123456789abcdef0123456789abcdef", &nonces);
    assert_hex(offer.body.data, offer.body.used,
               "ad8d5b31703437c0e14ff4b703adf6f6e45aa8d466f7d89a2b3408765245a196");
    handshake_fill_trial(proof, sizeof proof, 500);
    assert_hex(proof, sizeof proof, "fa fb 01");
}

static struct script script;
static struct side *side;
static struct inbox inbox;
static struct receiver receiver;
static weft_link_status status;

static void open_receiver(enum kind kind)
{
    struct weft_ring *ring;

    side = side_open((struct format){kind, .width = 48, .height = 4});
    assert_ok(weft_ring_of_writer(side->writer, &ring));
    assert_true(inbox_init(&inbox, ring, &status));
    receiver = (struct receiver){.inbox = &inbox};
}

static void attach(void)
{
    receiver_detach(&receiver);
    script_open(&script, NULL, NULL, SCRIPT_MESSAGE_MAX, 0, SCRIPT_DEPTH);
    receiver_attach(&receiver, &script.in, true, 0);
}

static void close_receiver(void)
{
    weft_ring_release(inbox.ring);
}

static enum receiver_result feed(const struct message *message, size_t size)
{
    script.replies.taken = script.replies.ready = script.replies.sent;
    message_encode(message, script.out.ops->buffer(&script.out));
    script.out.ops->send(&script.out, size);
    script_advance(&script.messages);
    return receiver_next(&receiver, &(struct arrival){0});
}

static void test_messages_that_break_the_protocol_are_faults(void **state)
{
    static const struct {
        enum kind kind;
        struct message message;
        int payload;
        const char *cause;
    } cases[] = {
        {V210, {MESSAGE_CLAIM}, -1, "cut short"},
        {V210, {99}, 0, "unknown type"},
        {V210, {MESSAGE_CLAIM, .index = UINT64_MAX}, 0, "past the limit"},
        {V210, {MESSAGE_WRITTEN, .index = 7, .end = 4, .good_end = 4}, 0, "not granted"},
        {V210, {MESSAGE_SLICES, .end = 5}, 640, "outside the grain"},
        {V210, {MESSAGE_SLICES, .end = 1}, 129, "not the next"},
        {V210, {MESSAGE_SLICES, .end = 1}, 127, "not the next"},
        {V210, {MESSAGE_SLICES, .end = 1, .offset = 64}, 64, "not the next"},
        {V210, {MESSAGE_SAMPLES}, 0, "samples for a flow of grains"},
        {AUDIO, {MESSAGE_SLICES}, 0, "a grain for an audio flow"},
        {AUDIO, {MESSAGE_CLAIM}, 0, "does not write"},
        {AUDIO, {MESSAGE_SAMPLES, .index = 99, .count = 9, .part_count = 9}, 64, "do not fit"},
        {AUDIO,
         {MESSAGE_SAMPLES, MESSAGE_SILENT, .index = FIRST, .count = 99999, .part_count = 99999},
         0,
         "do not fit"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_receiver(cases[i].kind);
        attach();
        assert_int_equal(feed(&cases[i].message, MEDIA_HEADER_SIZE + cases[i].payload),
                         RECEIVER_FAULT);
        assert_contains(weft_last_error(), cases[i].cause);
        close_receiver();
    }
}

static void test_an_audio_arrival_is_never_longer_than_the_writer_can_open(void **state)
{
    mxlMutableWrappedMultiBufferSlice window;
    struct arrival arrival;

    open_receiver(AUDIO);
    attach();
    const struct message last_part = {MESSAGE_SAMPLES, MESSAGE_SILENT, .index = FIRST,
                                      .count = 2 * inbox.shape->span, .part_count = 1};
    message_encode(&last_part, script.out.ops->buffer(&script.out));
    script.out.ops->send(&script.out, MEDIA_HEADER_SIZE);
    script_advance(&script.messages);
    assert_int_equal(receiver_next(&receiver, &arrival), RECEIVER_ARRIVAL);
    assert_int_equal(arrival.count, inbox.shape->span);
    assert_ok(mxlFlowWriterOpenSamples(side->writer, arrival.index, arrival.count, &window));
    close_receiver();
}

/* An initiator may write past what this reply names, and a late commit would show a torn grain. */
static void test_a_target_set_up_again_tells_of_grains_that_were_not_committed(void **state)
{
    struct reply reply;

    open_receiver(V210);
    attach();
    feed(&(struct message){MESSAGE_CLAIM, .index = FIRST}, MEDIA_HEADER_SIZE);
    assert_int_equal(
        feed(&(struct message){MESSAGE_WRITTEN, .index = FIRST, .end = 4, .good_end = 4},
             MEDIA_HEADER_SIZE),
        RECEIVER_ARRIVAL);
    assert_true(inbox_init(&inbox, inbox.ring, &status));
    attach();
    script_advance(&script.replies);
    const struct script_message *sent = script_take(&script.replies);
    assert_true(reply_decode(sent->bytes, sent->size, &reply));
    assert_int_equal(reply.index, FIRST);
    assert_int_equal(reply.reach, 4);
    close_receiver();
}

static void land_and_commit(struct side *mirror, struct weft_slot_key key)
{
    static const uint8_t block[sizeof(float) * 48 * 2];
    mxlMutableWrappedMultiBufferSlice window;
    struct weft_ring *ring;

    assert_ok(weft_ring_of_writer(mirror->writer, &ring));
    assert_true(weft_ring_land_samples(ring, key, 48, block));
    assert_ok(mxlFlowWriterOpenSamples(mirror->writer, key.index, 48, &window));
    assert_ok(mxlFlowWriterCommitSamples(mirror->writer));
    weft_ring_release(ring);
}

static void test_an_epoch_that_begins_within_a_block_takes_the_target_back(void **state)
{
    struct side *source = side_open((struct format){AUDIO});
    weft_link_status sent = {0};
    struct weft_ring *ring;
    struct outbox outbox;
    struct sender sender;
    struct arrival arrival;
    weft_flow_view view;

    open_receiver(AUDIO);
    land_and_commit(side, (struct weft_slot_key){1, FIRST + 200});
    land_and_commit(source, (struct weft_slot_key){1, FIRST});
    land_and_commit(source, (struct weft_slot_key){2, FIRST + 48});
    attach();
    assert_ok(weft_ring_of_reader(source->reader, &ring));
    assert_true(outbox_init(&outbox, ring, &sent));
    sender_attach(&sender, &outbox, &script.out, 0);
    script_advance(&script.replies);
    const struct script_message *reply = script_take(&script.replies);
    assert_true(sender_hear(&sender, reply->bytes, reply->size));

    outbox_push(&outbox, &(struct transfer){.index = FIRST + 48, .count = 96});
    sender_pump(&sender);
    script.messages.ready = script.messages.sent;
    assert_int_equal(receiver_next(&receiver, &arrival), RECEIVER_ARRIVAL);
    assert_int_equal(weft_ring_front(inbox.ring), FIRST + 48);
    land_and_commit(side, (struct weft_slot_key){2, FIRST + 96});
    assert_ok(weft_flow_read_begin(side->reader, FIRST + 96, 96, &view));
    assert_true(view.epoch == 2 && view.count == 96 && !view.lost);
    outbox_free(&outbox);
    weft_ring_release(ring);
    close_receiver();
}

/* Mostly values near the edges, so that many messages get past the first checks. */
static uint64_t draw(unsigned short seed[3], uint64_t edge)
{
    const uint64_t any = (uint64_t)nrand48(seed) << 33 ^ (uint64_t)nrand48(seed);

    return any % 16 == 0 ? any : any % 16 < 8 ? 0 : any / 16 % (edge + 2);
}

/* The sanitizers watch for an access outside the flow; this, for a change of its geometry. */
static void test_random_messages_set_nothing_but_media(void **state)
{
    unsigned short seed[3] = {1, 2, 3};
    mxlGrainInfo grain;

    for (enum kind kind = V210; kind <= AUDIO; kind++) {
        open_receiver(kind);
        attach();
        status.transfers = 0;
        for (int i = 0; i < 50000; i++) {
            const uint16_t end = draw(seed, 4);
            const uint32_t part = draw(seed, 100);
            const struct message message = {
                1 + draw(seed, 5), draw(seed, 7),   draw(seed, 1), draw(seed, 300),
                draw(seed, 30),    draw(seed, 4),   end,           end - draw(seed, 1),
                draw(seed, 200),   draw(seed, 128), part};
            const size_t size =
                kind == AUDIO ? (size_t)part * 8 : draw(seed, 4) * (kind == DATA ? 1 : 64);
            /* One far index would otherwise make all the rest too old. */
            if (i % 16 == 0)
                feed(&(struct message){MESSAGE_REWIND}, MEDIA_HEADER_SIZE);
            if (feed(&message, MIN(MEDIA_HEADER_SIZE + size % 4096, SCRIPT_MESSAGE_MAX)) ==
                RECEIVER_FAULT)
                attach();
        }
        assert_true(status.transfers > 20);
        for (uint64_t slot = 0; kind != AUDIO && slot < 10; slot++) {
            memcpy(&grain, weft_ring_slot(inbox.ring, slot), sizeof grain);
            assert_int_equal(grain.grainSize,
                             format_grain_size(&inbox.shape->format, grain.grainSize));
            assert_true(grain.validSlices <= inbox.shape->format.total_slices);
        }
        close_receiver();
    }
}

TEST_MAIN(cmocka_unit_test(test_messages_replies_and_formats_keep_their_bytes),
          cmocka_unit_test(test_macs_and_trial_patterns_keep_their_bytes),
          cmocka_unit_test(test_messages_that_break_the_protocol_are_faults),
          cmocka_unit_test(test_an_audio_arrival_is_never_longer_than_the_writer_can_open),
          cmocka_unit_test(test_an_epoch_that_begins_within_a_block_takes_the_target_back),
          cmocka_unit_test(test_a_target_set_up_again_tells_of_grains_that_were_not_committed),
          cmocka_unit_test(test_random_messages_set_nothing_but_media))
