/* Encrypted links: how two ends agree on one, what a capture shows, and what tampering does. */
#include <dlfcn.h>
#include <unistd.h>

#include "link/relay.h"

#define ENCRYPT "\"encrypt\":true"
#define DIRECT "\"direct\":true"

/* A grain takes two TLS records. */
static const struct format video = {V210, 192, 48};

struct ends {
    struct side *source, *target;
};

static struct ends join_through_relay(struct format format, const char *options)
{
    const struct ends ends = {source_open(format, "tcp", options),
                              target_open(format, "tcp", options)};

    relay_start(ends.target);
    join(ends.source, ends.target);
    return ends;
}

/* How many of some pieces of the newest media are in the capture. They are from 0 to 4. */
static int pieces_captured(struct format format, const char *options)
{
    const struct ends ends = join_through_relay(format, options);
    const uint64_t end = stream(ends.source, ends.target, FIRST);
    mxlWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *media;
    int found = 0;

    if (format.kind == AUDIO) {
        assert_ok(mxlFlowReaderGetSamplesNonBlocking(ends.target->reader, end, 64, &window));
        assert_int_equal(window.base.fragments[0].size, 64 * sizeof(float));
        media = (uint8_t *)window.base.fragments[0].pointer;
    } else {
        assert_ok(mxlFlowReaderGetGrainNonBlocking(ends.target->reader, end - 1, &grain, &media));
    }
    assert_true(relay_captured() > target_status(ends.target).bytes);
    for (size_t at = 0; at < 256; at += 64)
        found += relay_saw(media + at, 16);
    return found;
}

static void test_a_capture_in_the_clear_shows_the_media_and_the_handshake(void **state)
{
    assert_true(pieces_captured(video, DIRECT) >= 3); /* a read of the relay may split one */
    assert_true(relay_saw("trial write", 11));
}

static void test_a_capture_shows_no_video_and_no_handshake(void **state)
{
    assert_int_equal(pieces_captured(video, ENCRYPT), 0);
    assert_false(relay_saw("trial write", 11));
}

static void test_a_capture_shows_no_audio(void **state)
{
    assert_int_equal(pieces_captured((struct format){AUDIO}, ENCRYPT), 0);
}

static void test_a_capture_shows_no_data(void **state)
{
    assert_int_equal(pieces_captured((struct format){DATA}, ENCRYPT), 0);
}

/* Sends grains until the link has been made anew. Whatever arrives meanwhile must be right. */
static uint64_t send_until_reconnected(struct ends ends, uint64_t index)
{
    const uint64_t before = sender_status(ends.source, ends.target).reconnects;
    struct arrived arrived;

    UNTIL (sender_status(ends.source, ends.target).reconnects > before) {
        send_grain(ends.source, index++);
        mxlFabricsInitiatorMakeProgressBlocking(ends.source->initiator, 1);
        usleep(2000);
        while (try_receive(ends.target, &arrived))
            look(ends.target, arrived.index);
    }
    return index;
}

static void drops_the_link(enum relay_leg leg)
{
    static const struct {
        enum relay_fault fault;
        size_t at;
    } faults[] = {
        {RELAY_CHANGE, 0}, {RELAY_CHANGE, 2}, {RELAY_CHANGE, 4},  {RELAY_CHANGE, 300},
        {RELAY_INSERT, 0}, {RELAY_INSERT, 9}, {RELAY_REMOVE, 10}, {RELAY_REPLAY},
    };
    const struct ends ends = join_through_relay(video, ENCRYPT);
    uint64_t index = FIRST;

    log_capture(WEFT_LOG_INFO);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        relay_tamper(leg, faults[i].fault, faults[i].at);
        index = send_until_reconnected(ends, index);
        assert_true(relay_has_tampered());
        assert_true(target_status(ends.target).encrypted);
    }
    assert_true(log_count("TLS failed") >= COUNT_OF(faults));
    stream(ends.source, ends.target, index);
}

static void test_tampering_with_the_media_drops_the_link(void **state)
{
    drops_the_link(STREAM_TO_TARGET);
}

static void test_tampering_with_the_replies_drops_the_link(void **state)
{
    drops_the_link(CONTROL_TO_INITIATOR);
}

static void test_tampering_with_the_greetings_never_gives_a_link(void **state)
{
    static const struct {
        enum relay_leg leg;
        size_t at;
    } changes[] = {
        {CONTROL_TO_TARGET, 10},    /* HELLO's newest version */
        {CONTROL_TO_TARGET, 60},    /* its request for encryption */
        {CONTROL_TO_INITIATOR, 54}, /* CHALLENGE's host */
        {CONTROL_TO_INITIATOR, 68}, /* its agreement to encrypt */
    };
    struct side *target = target_open(video, "tcp", DIRECT), *source = side_open(video);

    relay_start(target);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        const unsigned before = relay_control_connections();
        assert_ok(side_try_dial(source, "tcp", ENCRYPT));
        relay_tamper(changes[i].leg, RELAY_CHANGE, changes[i].at);
        assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
        reconnect(source, target);
        assert_true(relay_control_connections() >= before + 2);
        assert_true(sender_status(source, target).encrypted);
    }
    assert_false(relay_saw("trial write", 11));
}

static void test_a_link_is_encrypted_if_either_end_asks(void **state)
{
    /* It is large enough to fill the socket, and to be sent by reference in the clear. */
    const struct format large = {V210A, 1920, 1080, .history_ms = 60};

    for (int i = 0; i < 4; i++) {
        struct side *target =
            target_open(large, "tcp", i & 1 ? ENCRYPT : DIRECT ",\"sdkProtocol\":false");
        struct side *source = source_open(large, "", i & 2 ? ENCRYPT : DIRECT);
        join(source, target);
        stream(source, target, FIRST);
        assert_int_equal(sender_status(source, target).encrypted, i != 0);
        assert_int_equal(target_status(target).encrypted, i != 0);
        assert_int_equal(dlopen("libssl.so.3", RTLD_NOW | RTLD_NOLOAD) != NULL, i != 0);
    }
}

static void test_encryption_passes_over_a_faster_provider(void **state)
{
    struct side *target = target_open(video, "", DIRECT), *source = source_open(video, "", ENCRYPT);

    join(source, target);
    assert_string_equal(target_status(target).provider, "tcp");
    assert_true(target_status(target).encrypted);
}

static void test_an_end_that_cannot_encrypt_is_refused_and_both_say_why(void **state)
{
    static const struct {
        const char *source, *source_options, *target, *target_options, *reason;
    } pairs[] = {
        {"", ENCRYPT, "ofi:tcp", "", "at the target: the direct path is turned off"},
        {"", ENCRYPT, "shm", DIRECT, "at the target: provider shm cannot be encrypted"},
        {"ofi:tcp", "", "", ENCRYPT, "at the initiator: the direct path is turned off"},
        {"shm", DIRECT, "", ENCRYPT, "at the initiator: provider shm cannot be encrypted"},
    };

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct side *source = source_open(video, pairs[i].source, pairs[i].source_options);
        struct side *target = target_open(video, pairs[i].target, pairs[i].target_options);
        assert_int_equal(await_refusal(source, target), MXL_ERR_UNSUPPORTED_OPERATION);
        assert_contains(sender_status(source, target).reason, pairs[i].reason);
        UNTIL (target_status(target).state == WEFT_LINK_REFUSED)
            try_receive(target, &(struct arrived){0});
        assert_contains(target_status(target).reason, pairs[i].reason);
    }
}

static void test_what_cannot_be_encrypted_fails_at_set_up(void **state)
{
    struct side *side = side_open(video), *plain = target_open(video, "tcp", "");

    assert_int_equal(side_try_listen(side, "verbs", ENCRYPT), MXL_ERR_NO_FABRIC);
    assert_contains(weft_last_error(), "provider verbs cannot be encrypted");
    assert_int_equal(side_try_dial(side, "ofi:tcp", ENCRYPT), MXL_ERR_NO_FABRIC);
    assert_contains(weft_last_error(), "direct path is turned off");

    /* The SDK's protocol is neither spoken nor served. */
    assert_ok(side_try_dial(side, "", ENCRYPT));
    edit_info(plain, "weft", NULL);
    assert_int_equal(mxlFabricsInitiatorAddTarget(side->initiator, plain->info),
                     MXL_ERR_UNSUPPORTED_OPERATION);
    assert_contains(weft_last_error(), "cannot be encrypted");
    char *info = info_text(target_open(video, "", ENCRYPT)->info);
    assert_null(strstr(info, "rkey"));
    free(info);
}

TEST_MAIN(cmocka_unit_test(test_a_link_is_encrypted_if_either_end_asks),
          cmocka_unit_test(test_a_capture_in_the_clear_shows_the_media_and_the_handshake),
          cmocka_unit_test(test_a_capture_shows_no_video_and_no_handshake),
          cmocka_unit_test(test_a_capture_shows_no_audio),
          cmocka_unit_test(test_a_capture_shows_no_data),
          cmocka_unit_test(test_tampering_with_the_media_drops_the_link),
          cmocka_unit_test(test_tampering_with_the_replies_drops_the_link),
          cmocka_unit_test(test_tampering_with_the_greetings_never_gives_a_link),
          cmocka_unit_test(test_encryption_passes_over_a_faster_provider),
          cmocka_unit_test(test_an_end_that_cannot_encrypt_is_refused_and_both_say_why),
          cmocka_unit_test(test_what_cannot_be_encrypted_fails_at_set_up))
