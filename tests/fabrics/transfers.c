/* Media crosses whole, on a connected provider and on a connectionless one. */
#include "fabrics/fixture.h"

static const char *const providers[] = LOCAL_PROVIDERS;

static void on_each_provider(struct format format, void (*check)(struct side *, struct side *))
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct side *target = target_open(format, providers[i], "");
        struct side *source = source_open(format, providers[i], "");
        join(source, target);
        check(source, target);
        side_stop(source);
        side_stop(target);
    }
}

static void check_written(struct side *source, struct side *target)
{
    const uint64_t count = stream(source, target, FIRST) - FIRST;
    const weft_link_status ends[] = {sender_status(source, target), target_status(target)};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        assert_int_equal(ends[i].path, WEFT_PATH_WRITE);
        assert_contains(ends[i].choice, "a trial write arrived whole");
        assert_int_equal(ends[i].transfers, count);
        assert_int_equal(ends[i].units, count);
        assert_int_equal(ends[i].bytes, count * 5529600);
        assert_int_equal(ends[i].last_index, FIRST + count - 1);
        assert_int_equal(ends[i].lost + ends[i].flagged + ends[i].reconnects + ends[i].lag, 0);
    }
}

static void test_video_goes_by_remote_write(void **state)
{
    on_each_provider((struct format){V210, 1920, 1080, .history_ms = 80}, check_written);
}

static void check_messages(struct side *source, struct side *target)
{
    stream(source, target, FIRST);
    assert_int_equal(target_status(target).path, WEFT_PATH_MESSAGES);
    assert_int_equal(target_status(target).lost, 0);
}

static void test_data_and_audio_go_as_messages(void **state)
{
    on_each_provider((struct format){DATA}, check_messages);
    on_each_provider((struct format){AUDIO, .channels = 64}, check_messages);
}

static void check_slices(struct side *source, struct side *target)
{
    for (uint64_t index = FIRST; index < FIRST + 12; index++) {
        for (uint16_t start = 0, end = 1; start < 20; start = end, end = MIN(end + 7, 20)) {
            write_slices(source, index, start, end);
            assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, index, start, end));
            assert_int_equal(receive(source, target).index, index);
            assert_int_equal(look(target, index).validSlices, end);
        }
        assert_whole(target, index);
    }
}

static void test_slice_ranges_carry_both_planes(void **state)
{
    on_each_provider((struct format){V210A, .width = 100}, check_slices);
}

static void check_burst(struct side *source, struct side *target)
{
    write_slices(source, FIRST, 0, ALL);
    for (uint16_t slice = 0; slice < 1000; slice++)
        assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, slice, slice + 1));
    for (uint16_t slice = 0; slice < 1000; slice++) {
        assert_int_equal(receive(source, target).index, FIRST);
        assert_int_equal(look(target, FIRST).validSlices, slice + 1);
    }
}

static void test_a_burst_of_slices_arrives_one_by_one(void **state)
{
    on_each_provider((struct format){V210, .height = 1000}, check_burst);
}

static void test_video_goes_as_messages_if_writes_are_off(void **state)
{
    const struct format format = {V210A, 1280, 720, .history_ms = 60};
    struct side *target = target_open(format, "tcp", "\"remoteWrite\":false");
    struct side *source = source_open(format, "tcp", "");

    log_capture(WEFT_LOG_WARNING);
    join(source, target);
    check_messages(source, target);
    assert_contains(sender_status(source, target).choice,
                    "at the target, remote write is turned off");
}

static void test_rings_may_differ_in_length(void **state)
{
    static const unsigned histories[][2] = {{200, 20}, {20, 200}, {140, 60}};

    for (size_t i = 0; i < 2 * COUNT_OF(histories); i++) {
        const enum kind kind = i % 2 ? AUDIO : V210;
        struct side *source =
            source_open((struct format){kind, .history_ms = histories[i / 2][0]}, "tcp", "");
        struct side *target =
            target_open((struct format){kind, .history_ms = histories[i / 2][1]}, "tcp", "");
        join(source, target);
        stream(source, target, stream(source, target, FIRST));
    }
}

static void test_one_initiator_feeds_targets_on_different_providers(void **state)
{
    struct side *source = source_open((struct format){V210}, "", "");
    struct side *targets[4];

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        targets[i] = target_open(source->format, providers[i], "");
        join(source, targets[i]);
    }
    for (uint64_t index = FIRST; index < FIRST + 25; index++) {
        send_grain(source, index);
        for (size_t i = 0; i < COUNT_OF(targets); i++) {
            assert_int_equal(receive(source, targets[i]).index, index);
            assert_whole(targets[i], index);
        }
    }
}

static void test_ipv6_works_on_both_protocols(void **state)
{
    for (int sdk = 0; sdk < 2; sdk++) {
        struct side *target = side_open((struct format){V210}), *source = side_open(target->format);
        target->node = source->node = "::1";
        if (side_try_listen(target, "tcp", "") == MXL_ERR_NO_FABRIC)
            test_skip("this host has no IPv6 loopback: %s", weft_last_error());
        if (sdk)
            edit_info(target, "weft", NULL);
        assert_ok(side_try_dial(source, "tcp", ""));
        join(source, target);
        stream(source, target, FIRST);
        assert_contains(sender_status(source, target).peer, "[::1]:");
    }
}

static void test_transfers_queue_for_a_target_that_is_still_new(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");
    struct arrived arrived = {0};

    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    send_grain(source, FIRST);
    /* A machine that needs over a second to connect rightly loses it. */
    UNTIL (try_receive(target, &arrived) || sender_status(source, target).lost > 0)
        progress(source);
    if (sender_status(source, target).lost > 0)
        assert_true(sender_status(source, target).idle_ns >= NS_PER_S);
    else
        assert_whole(target, FIRST);
}

static void check_last_words(struct side *source, struct side *target)
{
    struct arrived arrived;

    for (uint64_t index = FIRST; index < FIRST + 5; index++)
        send_grain(source, index);
    UNTIL (progress(source) == MXL_STATUS_OK && sender_status(source, target).transfers == 5)
        try_receive(target, &arrived);
    side_stop(source);
    UNTIL (target_status(target).state == WEFT_LINK_LISTENING)
        try_receive(target, &arrived);
    assert_int_equal(target_status(target).units, 5);
    assert_whole(target, FIRST + 4);
}

static void test_what_progress_has_finished_outlives_the_initiator(void **state)
{
    on_each_provider((struct format){DATA}, check_last_words);
    on_each_provider((struct format){V210}, check_last_words);
}

static void test_a_removed_target_gets_what_was_queued_and_no_more(void **state)
{
    struct side *target =
        target_open((struct format){V210, .rate = 1, .history_ms = 180000}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");

    join(source, target);
    send_grain(source, FIRST);
    assert_ok(mxlFabricsInitiatorRemoveTarget(source->initiator, target->info));
    send_grain(source, FIRST + 1);
    assert_int_equal(receive(source, target).index, FIRST);
    UNTIL (progress(source) == MXL_STATUS_OK && target_status(target).state == WEFT_LINK_LISTENING)
        assert_false(try_receive(target, &(struct arrived){0}));
}

static void check_release(struct side *source, struct side *target)
{
    uint64_t index;

    write_slices(source, FIRST, 0, ALL);
    assert_ok(mxlReleaseFlowReader(source->instance, source->reader));
    assert_ok(mxlReleaseFlowWriter(source->instance, source->writer));
    assert_ok(mxlReleaseFlowWriter(target->instance, target->writer));
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, ALL));
    UNTIL (mxlFabricsTargetReadGrainNonBlocking(target->target, &index) == MXL_STATUS_OK)
        progress(source);
    assert_int_equal(index, FIRST);
}

static void test_readers_and_writers_may_be_released_first(void **state)
{
    on_each_provider((struct format){V210}, check_release);
}

static void check_no_commit(struct side *source, struct side *target)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    for (uint64_t sent = FIRST, index; sent < FIRST + 25; sent++) {
        send_grain(source, sent);
        UNTIL (mxlFabricsTargetReadGrainNonBlocking(target->target, &index) == MXL_STATUS_OK)
            progress(source);
        assert_ok(mxlFlowWriterGetGrainInfo(target->writer, sent, &grain));
        assert_int_equal(grain.validSlices, grain.totalSlices);
        assert_status(mxlFlowReaderGetGrainNonBlocking(target->reader, sent, &grain, &payload),
                      MXL_ERR_OUT_OF_RANGE_TOO_EARLY);
    }
}

static void test_a_target_need_not_commit(void **state)
{
    on_each_provider((struct format){V210}, check_no_commit);
}

static void test_a_full_queue_asks_for_progress(void **state)
{
    struct side *target =
        target_open((struct format){DATA, .history_ms = 60000, .rate = 1}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");
    unsigned queued = 0;

    test_cap();
    join(source, target);
    write_slices(source, FIRST, 0, ALL);
    while (mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, 1) == MXL_STATUS_OK)
        assert_true(++queued < 5000);
    assert_true(queued >= 4096);
    while (queued-- > 0)
        receive(source, target);
    assert_int_equal(sender_status(source, target).lost, 0);
}

TEST_MAIN(cmocka_unit_test(test_video_goes_by_remote_write),
          cmocka_unit_test(test_data_and_audio_go_as_messages),
          cmocka_unit_test(test_slice_ranges_carry_both_planes),
          cmocka_unit_test(test_a_burst_of_slices_arrives_one_by_one),
          cmocka_unit_test(test_video_goes_as_messages_if_writes_are_off),
          cmocka_unit_test(test_rings_may_differ_in_length),
          cmocka_unit_test(test_one_initiator_feeds_targets_on_different_providers),
          cmocka_unit_test(test_ipv6_works_on_both_protocols),
          cmocka_unit_test(test_transfers_queue_for_a_target_that_is_still_new),
          cmocka_unit_test(test_what_progress_has_finished_outlives_the_initiator),
          cmocka_unit_test(test_a_removed_target_gets_what_was_queued_and_no_more),
          cmocka_unit_test(test_readers_and_writers_may_be_released_first),
          cmocka_unit_test(test_a_target_need_not_commit),
          cmocka_unit_test(test_a_full_queue_asks_for_progress))
