/* Wrong media is never delivered as good, indices are right, and a peer sets nothing but media. */
#include "fabrics/fixture.h"

#include <unistd.h>

#include "flow/ring.h"

static struct side *source, *target;

static void open_pair(struct format format)
{
    target = target_open(format, "tcp", "");
    source = source_open(format, "tcp", "");
    join(source, target);
}

static mxlGrainInfo deliver(uint64_t index, uint16_t start, uint16_t end)
{
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, index, start, end));
    assert_int_equal(receive(source, target).index, index);
    return look(target, index);
}

static void step_back_to(uint64_t index)
{
    struct weft_ring *ring;

    assert_ok(weft_ring_of_writer(source->writer, &ring));
    weft_ring_rewind(ring, (struct weft_slot_key){weft_ring_new_epoch(), index});
    weft_ring_release(ring);
}

/* On these the target reads the source's own pages, so they can be spoiled in mid-flight for
 * certain. */
static void test_a_slot_reused_in_flight_arrives_flagged(void **state)
{
    static const char *const providers[] = {"shm", "ofi:shm", "tcp"};

    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        target = target_open((struct format){V210, 1280, 720}, providers[i], "\"direct\":true");
        source = source_open(target->format, providers[i], i == 1 ? "" : "\"direct\":true");
        join(source, target);
        const uint64_t index = stream(source, target, FIRST);

        /* Once the grant is in, the transfer starts within its call. */
        for (int turn = 0; turn < 3; turn++) {
            try_receive(target, &(struct arrived){0});
            usleep(2000);
            progress(source);
        }
        send_grain(source, index);
        write_slices(source, index + 10, 0, 100);

        assert_int_equal(receive(source, target).index, index);
        assert_int_equal(look(target, index).flags, INVALID);
        assert_int_equal(sender_status(source, target).flagged, 1);
    }
}

static void expect_whole_ring(uint64_t next)
{
    for (uint64_t index = next - target->config.discrete.grainCount; index < next; index++)
        assert_whole(target, index);
}

static void test_the_whole_ring_is_readable_between_arrivals(void **state)
{
    static const char *const providers[] = LOCAL_PROVIDERS;
    static const char *const options[] = {"", "\"direct\":false", "\"remoteWrite\":false"};

    for (size_t i = 0; i < COUNT_OF(providers) * COUNT_OF(options); i++) {
        const char *provider = providers[i / COUNT_OF(options)];

        source = source_open((struct format){V210}, provider, options[i % COUNT_OF(options)]);
        target = target_open(source->format, provider, "");
        join(source, target);
        expect_whole_ring(stream(source, target, FIRST));
    }
}

static void test_slots_are_withdrawn_before_they_are_written(void **state)
{
    struct weft_ring *ring;
    struct arrived arrived;

    source = source_open((struct format){V210}, "tcp", "\"direct\":false");
    target = target_open(source->format, "tcp", "");
    join(source, target);
    const uint64_t next = stream(source, target, FIRST);
    assert_ok(weft_ring_of_writer(target->writer, &ring));
    const mxlGrainInfo *header = (const mxlGrainInfo *)weft_ring_slot(ring, next % 10);

    /* The initiator makes no call after this one, so it has claimed the slot and written nothing.
     */
    write_slices(source, next, 0, ALL);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, next, 0, ALL));
    UNTIL (header->index == next)
        assert_false(try_receive(target, &arrived));
    assert_int_equal(header->validSlices, 0); /* all that a reader on the SDK looks at */
    assert_true(content_matches(&target->config, header->totalSlices,
                                (const uint8_t *)header + WEFT_GRAIN_PAYLOAD_OFFSET, next - 10, 0,
                                header->totalSlices));
    assert_int_equal(receive(source, target).index, next);
    expect_whole_ring(next + 1);
    weft_ring_release(ring);
}

static void test_two_sources_never_make_one_grain(void **state)
{
    open_pair((struct format){V210});
    write_slices(source, FIRST, 0, ALL);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 10, 20));
    receive(source, target);
    side_stop(source);

    source = source_open(target->format, "tcp", "");
    join(source, target);
    write_slices(source, FIRST, 0, ALL);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, 10));
    receive(source, target);
    assert_int_equal(look(target, FIRST).validSlices, 10);
}

static void test_a_data_grain_keeps_its_length(void **state)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    for (int on_the_sdk_protocol = 0; on_the_sdk_protocol < 2; on_the_sdk_protocol++) {
        source = source_open((struct format){DATA}, "tcp", "");
        target = target_open(source->format, "tcp", "");
        if (on_the_sdk_protocol)
            edit_info(target, "weft", NULL);
        join(source, target);
        for (uint64_t index = FIRST; index < FIRST + 25; index++) {
            const uint32_t length = (uint32_t)(index - FIRST) * 40;

            assert_ok(mxlFlowWriterOpenGrain(source->writer, index, &grain, &payload));
            assert_int_equal(grain.grainSize, MXL_DATA_FORMAT_GRAIN_SIZE);
            grain.grainSize = length;
            grain.validSlices = grain.totalSlices;
            assert_ok(mxlFlowWriterCommitGrain(source->writer, &grain));
            assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, index, 0, ALL));
            assert_int_equal(receive(source, target).index, index);
            assert_ok(mxlFlowReaderGetGrainNonBlocking(target->reader, index, &grain, &payload));
            assert_int_equal(grain.grainSize, length);
        }
    }
}

static void test_a_join_in_mid_grain_is_flagged_under_its_own_index(void **state)
{
    open_pair((struct format){V210});
    write_slices(source, FIRST, 0, ALL);
    const mxlGrainInfo grain = deliver(FIRST, 10, 20);
    assert_int_equal(grain.flags, INVALID);
    assert_int_equal(grain.validSlices, 0);
    stream(source, target, FIRST + 1);
}

static void test_an_index_never_written_arrives_flagged(void **state)
{
    open_pair((struct format){V210});
    assert_int_equal(deliver(0, 0, ALL).flags, INVALID);
    const uint64_t next = stream(source, target, FIRST);
    assert_int_equal(deliver(next + 3, 0, ALL).flags, INVALID);
    assert_int_equal(target_status(target).flagged, 2);

    /* Nor does one far ahead wedge the mirror. */
    assert_int_equal(deliver(next + 1000, 0, ALL).flags, INVALID);
    stream(source, target, next);
}

static void test_the_count_stops_at_a_gap(void **state)
{
    open_pair((struct format){V210, .height = 200});
    write_slices(source, FIRST, 0, ALL);
    assert_int_equal(deliver(FIRST, 0, 10).validSlices, 10);
    assert_int_equal(deliver(FIRST, 100, 200).validSlices, 10);
    assert_int_equal(deliver(FIRST, 10, 100).validSlices, 200);
    assert_whole(target, FIRST);
}

static void test_ranges_may_overlap(void **state)
{
    open_pair((struct format){V210A});
    for (uint16_t end = 1; end <= 20; end++) {
        write_slices(source, FIRST, end - 1, end);
        const mxlGrainInfo grain = deliver(FIRST, 0, end);
        assert_int_equal(grain.validSlices, end);
        assert_int_equal(grain.flags, 0);
    }
    assert_int_equal(deliver(FIRST, 3, 5).validSlices, 20);
    assert_int_equal(target_status(target).units, 1);
}

static void test_uncommitted_slices_keep_a_grain_flagged_until_they_are_sent_again(void **state)
{
    open_pair((struct format){V210});
    write_slices(source, FIRST, 0, 5);
    assert_int_equal(deliver(FIRST, 0, 10).flags, INVALID);
    write_slices(source, FIRST, 5, ALL);
    assert_int_equal(deliver(FIRST, 10, 20).flags, INVALID);
    deliver(FIRST, 5, 10);
    assert_whole(target, FIRST);
}

static void test_an_invalid_grain_crosses_with_no_progress_call(void **state)
{
    struct arrived arrived;
    mxlGrainInfo grain;
    uint8_t *payload;

    open_pair((struct format){V210});
    assert_ok(mxlFlowWriterOpenGrain(source->writer, FIRST, &grain, &payload));
    grain.flags = INVALID;
    assert_ok(mxlFlowWriterCommitGrain(source->writer, &grain));
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, 0));
    UNTIL (try_receive(target, &arrived))
        continue;
    assert_int_equal(look(target, FIRST).flags, INVALID);
}

static void test_skipped_grains_are_flagged_and_counted(void **state)
{
    open_pair((struct format){V210});
    const uint64_t next = stream(source, target, FIRST);
    send_grain(source, next + 4);
    receive(source, target);
    for (uint64_t index = next; index < next + 4; index++)
        assert_int_equal(look(target, index).flags, INVALID);
    assert_int_equal(target_status(target).lost, 4);
}

static void test_an_index_that_goes_back_starts_a_counted_epoch(void **state)
{
    for (enum kind kind = V210; kind <= AUDIO; kind++) {
        open_pair((struct format){kind});
        const uint64_t next = stream(source, target, FIRST);
        step_back_to(next - (kind == AUDIO ? 2000 : 3));
        stream(source, target, next - (kind == AUDIO ? 2000 : 3));
        step_back_to(FIRST / 2);
        stream(source, target, FIRST / 2);
        assert_int_equal(target_status(target).new_runs, 2);
        assert_int_equal(sender_status(source, target).new_runs, 2);
    }
}

static void test_a_new_initiator_with_a_lower_index_starts_an_epoch(void **state)
{
    open_pair((struct format){V210});
    stream(source, target, FIRST);
    side_stop(source);
    source = source_open(target->format, "tcp", "");
    join(source, target);
    stream(source, target, FIRST + 15);
    assert_int_equal(target_status(target).new_runs, 1);
}

static void test_samples_that_an_earlier_target_never_committed_wedge_nothing(void **state)
{
    uint64_t index;
    size_t count;

    open_pair((struct format){AUDIO});
    send_samples(source, FIRST, 48);
    UNTIL (mxlFabricsTargetReadSamplesNonBlocking(target->target, &index, &count) == MXL_STATUS_OK)
        progress(source);

    assert_ok(side_try_listen(target, "tcp", ""));
    source = source_open(target->format, "tcp", "");
    join(source, target);
    stream(source, target, FIRST / 2);
}

static void test_lost_audio_is_silence_and_is_counted(void **state)
{
    open_pair((struct format){AUDIO});
    const uint64_t next = stream(source, target, FIRST);
    assert_ok(content_write_samples(source->writer, next + 300, 300));
    send_samples(source, next + 400, 100);
    receive(source, target);

    const struct tally tally = listen_to(target, next + 400, 500);
    assert_int_equal(tally.silent, 2 * 300);
    assert_int_equal(tally.right, 2 * 200);
    assert_int_equal(target_status(target).lost, 300);
}

static void test_samples_nobody_wrote_arrive_as_silence(void **state)
{
    size_t count;
    uint64_t index;

    open_pair((struct format){AUDIO});
    assert_ok(mxlFabricsInitiatorTransferSamples(source->initiator, 0, 480));
    UNTIL (mxlFabricsTargetReadSamplesNonBlocking(target->target, &index, &count) == MXL_STATUS_OK)
        progress(source);
    assert_int_equal(index, 0);
    assert_int_equal(count, 480);

    const uint64_t next = stream(source, target, FIRST);
    assert_ok(mxlFabricsInitiatorTransferSamples(source->initiator, next + 100, 300));
    assert_int_equal(receive(source, target).count, 300);
    assert_int_equal(listen_to(target, next + 100, 300).silent, 2 * 100);
    assert_int_equal(target_status(target).flagged, 100);
}

static void test_an_audio_target_far_behind_gets_no_duplicates(void **state)
{
    open_pair((struct format){AUDIO, .channels = 8});
    for (uint64_t block = 1; block <= 60; block++)
        send_samples(source, FIRST + block * 480, 480);
    for (uint64_t block = 1; block <= 60; block++) {
        assert_int_equal(receive(source, target).index, FIRST + block * 480);
        assert_int_equal(listen_to(target, FIRST + block * 480, 480).silent, 0);
    }
}

static void test_the_largest_audio_block_is_one_arrival(void **state)
{
    size_t most;

    open_pair((struct format){AUDIO, .channels = 16});
    assert_ok(mxlFlowWriterGetMaxWriteLengthSamples(source->writer, &most));
    send_samples(source, FIRST, most);
    assert_int_equal(receive(source, target).count, most);
    assert_int_equal(listen_to(target, FIRST, most).right, 16 * most);
}

static void test_another_format_is_refused_with_both_named(void **state)
{
    static const struct {
        struct format sent, taken;
        const char *sent_name, *taken_name;
    } cases[] = {
        {{V210, 1920, 1080, .history_ms = 40},
         {V210, 1280, 720, .history_ms = 40},
         "1920x1080p",
         "1280x720p"},
        {{AUDIO, .channels = 2}, {AUDIO, .channels = 8}, "2 channels", "8 channels"},
        {{V210, .width = 90}, {V210, .width = 96}, "90x20p", "96x20p"},
        {{V210A}, {V210}, "v210a video", "v210 video"},
        {{DATA, .rate = 25}, {DATA}, "at 25/1", "at 50/1"},
        {{DATA}, {AUDIO}, "data in grains", "audio"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        log_capture(WEFT_LOG_WARNING);
        source = source_open(cases[i].sent, "tcp", "");
        target = target_open(cases[i].taken, "tcp", "");
        assert_int_equal(await_refusal(source, target), MXL_ERR_CONFLICT);
        assert_contains(weft_last_error(), cases[i].sent_name);
        assert_contains(weft_last_error(), cases[i].taken_name);
        assert_int_equal(sender_status(source, target).state, WEFT_LINK_REFUSED);
        assert_int_equal(target_status(target).state, WEFT_LINK_REFUSED);
        assert_int_equal(log_count(cases[i].sent_name), 2);

        /* The target keeps listening. */
        source = source_open(cases[i].taken, "tcp", "");
        join(source, target);
    }
}

TEST_MAIN(cmocka_unit_test(test_a_slot_reused_in_flight_arrives_flagged),
          cmocka_unit_test(test_the_whole_ring_is_readable_between_arrivals),
          cmocka_unit_test(test_two_sources_never_make_one_grain),
          cmocka_unit_test(test_a_data_grain_keeps_its_length),
          cmocka_unit_test(test_slots_are_withdrawn_before_they_are_written),
          cmocka_unit_test(test_a_join_in_mid_grain_is_flagged_under_its_own_index),
          cmocka_unit_test(test_an_index_never_written_arrives_flagged),
          cmocka_unit_test(test_the_count_stops_at_a_gap),
          cmocka_unit_test(test_ranges_may_overlap),
          cmocka_unit_test(test_uncommitted_slices_keep_a_grain_flagged_until_they_are_sent_again),
          cmocka_unit_test(test_an_invalid_grain_crosses_with_no_progress_call),
          cmocka_unit_test(test_skipped_grains_are_flagged_and_counted),
          cmocka_unit_test(test_an_index_that_goes_back_starts_a_counted_epoch),
          cmocka_unit_test(test_a_new_initiator_with_a_lower_index_starts_an_epoch),
          cmocka_unit_test(test_samples_that_an_earlier_target_never_committed_wedge_nothing),
          cmocka_unit_test(test_lost_audio_is_silence_and_is_counted),
          cmocka_unit_test(test_samples_nobody_wrote_arrive_as_silence),
          cmocka_unit_test(test_an_audio_target_far_behind_gets_no_duplicates),
          cmocka_unit_test(test_the_largest_audio_block_is_one_arrival),
          cmocka_unit_test(test_another_format_is_refused_with_both_named))
