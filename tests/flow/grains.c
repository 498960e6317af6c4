/* Writing and reading video and data. */
#include <signal.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <weft/flow.h>

#include "checks.h"

static mxlGrainInfo grain;
static uint8_t *payload;

static void test_reader_sees_what_was_committed(void **state)
{
    const char *definitions[] = {SMALL_VIDEO, test_data_def(),
                                 test_def_with(SMALL_VIDEO, "media_type", "\"video/v210a\"")};
    const uint64_t first = UINT64_C(90000000000);

    for (size_t i = 0; i < COUNT_OF(definitions); i++) {
        struct test_flow flow = test_flow_open(NULL, definitions[i]);

        assert_status(try_grain(flow.reader, 0), TOO_EARLY);
        write_grains(flow.writer, first, first + 24);
        assert_int_equal(test_flow_head(&flow), first + 24);
        assert_refused(try_grain(flow.reader, first + 14), TOO_LATE, "90000000014");
        for (uint64_t index = first + 15; index <= first + 24; index++)
            expect_good(flow.reader, index);
        assert_status(try_grain(flow.reader, first + 25), TOO_EARLY);
        test_flow_close(&flow);
    }
}

static void test_slices_show_as_they_are_committed(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    mxlGrainInfo open;

    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 7, &open, &payload));
    for (open.validSlices = 0; open.validSlices < LINES; open.validSlices += 5) {
        const uint16_t count = open.validSlices;

        assert_ok(mxlFlowWriterCommitGrain(flow.writer, &open));
        assert_ok(mxlFlowReaderGetGrainSliceNonBlocking(flow.reader, 7, count, &grain, &payload));
        assert_int_equal(grain.validSlices, count);
        assert_status(mxlFlowReaderGetGrainSlice(flow.reader, 7, count + 1, 1000, &grain, &payload),
                      TOO_EARLY);
        assert_status(try_grain(flow.reader, 7), TOO_EARLY);
    }
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &open));
    assert_ok(try_grain(flow.reader, 7));
    assert_refused(mxlFlowWriterCommitGrain(flow.writer, &open), MXL_ERR_INVALID_ARG, "not open");
    test_flow_close(&flow);
}

static void test_skipped_indices_are_gaps(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(flow.writer, 42, 46);
    write_grains(flow.writer, 55, 55);
    expect_good(flow.reader, 46);
    for (uint64_t index = 47; index < 55; index++)
        expect_skipped(flow.reader, index);
    expect_good(flow.reader, 55);

    write_grains(flow.writer, UINT64_MAX - 1, UINT64_MAX - 1);
    expect_skipped(flow.reader, UINT64_MAX - RING);
    expect_good(flow.reader, UINT64_MAX - 1);
    test_flow_close(&flow);
}

static void test_grain_0_is_skipped_only_if_unwritten(void **state)
{
    struct test_flow written = test_flow_open(NULL, SMALL_VIDEO);
    struct test_flow unwritten = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(written.writer, 0, 0);
    write_grains(written.writer, 2, 2);
    write_grains(unwritten.writer, 2, 2);
    expect_good(written.reader, 0);
    expect_skipped(unwritten.reader, 0);
    test_flow_close(&written);
    test_flow_close(&unwritten);
}

static void test_skipped_grain_can_be_filled_late(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(flow.writer, 10, 10);
    write_grains(flow.writer, 12, 12);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 11, &grain, &payload));
    expect_skipped(flow.reader, 11);
    write_grains(flow.writer, 11, 11);
    expect_good(flow.reader, 11);
    assert_int_equal(test_flow_head(&flow), 12);
    test_flow_close(&flow);
}

static void test_open_resets_only_a_recycled_slot(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(flow.writer, 0, 9);
    assert_ok(mxlFlowWriterGetGrainInfo(flow.writer, 10, &grain));
    assert_int_equal(grain.index, 0);
    expect_good(flow.reader, 0);

    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 10, &grain, &payload));
    assert_int_equal(grain.index, 10);
    assert_int_equal(grain.validSlices, 0);
    grain.validSlices = 7;
    grain.flags = MXL_GRAIN_FLAG_INVALID;
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &grain));

    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 10, &grain, &payload));
    assert_int_equal(grain.validSlices, 7);
    assert_int_equal(grain.flags, MXL_GRAIN_FLAG_INVALID);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 20, &grain, &payload));
    assert_int_equal(grain.validSlices, 0);
    assert_int_equal(grain.flags, 0);
    test_flow_close(&flow);
}

static void test_slot_being_filled_is_too_late(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(flow.writer, 100, 120);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 121, &grain, &payload));
    assert_status(try_grain(flow.reader, 111), TOO_LATE);
    assert_status(mxlFlowReaderGetGrainSliceNonBlocking(flow.reader, 111, 0, &grain, &payload),
                  TOO_LATE);
    expect_good(flow.reader, 112);
    test_flow_close(&flow);
}

static void test_cancelled_grain_is_not_shown(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(flow.writer, 100, 100);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 101, &grain, &payload));
    assert_ok(mxlFlowWriterCancelGrain(flow.writer));
    assert_status(mxlFlowWriterCommitGrain(flow.writer, &grain), MXL_ERR_INVALID_ARG);
    assert_int_equal(test_flow_head(&flow), 100);
    write_grains(flow.writer, 102, 102);
    expect_skipped(flow.reader, 101);
    test_flow_close(&flow);
}

static void test_head_goes_back_only_for_a_writer_that_is_alone(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    struct test_flow rival = test_flow_open(flow.domain, SMALL_VIDEO);
    weft_flow_view before, after;

    write_grains(rival.writer, 990, 1004);
    assert_status(mxlFlowWriterOpenGrain(flow.writer, 4, &grain, &payload), TOO_LATE);
    assert_status(mxlFlowWriterOpenGrain(flow.writer, 994, &grain, &payload), TOO_LATE);
    write_grains(flow.writer, 995, 995);
    assert_int_equal(test_flow_head(&flow), 1004);
    expect_good(flow.reader, 1004);
    test_flow_close(&rival);

    /* As GStreamer's mxlsink does when its next clip starts. */
    assert_ok(weft_flow_read_begin(flow.reader, 1004, 0, &before));
    write_grains(flow.writer, 4, 1004);
    assert_ok(weft_flow_read_begin(flow.reader, 1004, 0, &after));
    assert_int_not_equal(after.epoch, before.epoch);
    assert_status(weft_flow_read_validate(flow.reader, &before), TOO_LATE);
    test_flow_close(&flow);
}

/* Each writer of go-mxl holds a second lock on the flow. */
static void test_writer_with_a_lock_of_its_own_may_step_back(void **state)
{
    const char *domain = test_folder();

    crash_writer(domain, SMALL_VIDEO, 1004);
    struct test_flow flow = test_flow_open(domain, SMALL_VIDEO);
    const int lock = open(flow_path(domain, "data"), O_RDONLY);
    assert_int_equal(flock(lock, LOCK_SH | LOCK_NB), 0);
    write_grains(flow.writer, 500, 501);
    write_grains(flow.writer, 4, 4);
    assert_int_equal(test_flow_head(&flow), 4);
    expect_good(flow.reader, 4);
    close(lock);
    test_flow_close(&flow);
}

static void test_new_sole_writer_may_step_back(void **state)
{
    const char *domain = test_folder();
    bool active;

    crash_writer(domain, SMALL_VIDEO, 1004);
    struct test_flow rival = test_flow_open(domain, SMALL_VIDEO);
    struct test_flow flow = test_flow_open(domain, SMALL_VIDEO);
    assert_false(flow.created);
    assert_status(mxlFlowWriterOpenGrain(flow.writer, 4, &grain, &payload), TOO_LATE);
    test_flow_close(&rival);

    write_grains(flow.writer, 4, 5);
    assert_int_equal(test_flow_head(&flow), 5);
    expect_skipped(flow.reader, 3);
    expect_good(flow.reader, 4);
    assert_status(try_grain(flow.reader, 1004), TOO_EARLY);
    assert_ok(mxlIsFlowActive(flow.instance, flow.id, &active));
    assert_true(active);
    test_flow_close(&flow);
}

static void test_commit_takes_only_flags_and_count(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 30, &grain, &payload));
    grain.version = grain.size = grain.grainSize = grain.totalSlices = 9999;
    grain.validSlices = LINES + 1;
    assert_refused(mxlFlowWriterCommitGrain(flow.writer, &grain), MXL_ERR_INVALID_ARG,
                   "validSlices");
    assert_int_equal(test_flow_head(&flow), 0);

    grain.validSlices = LINES;
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &grain));
    struct test_flow later = test_flow_open(flow.domain, SMALL_VIDEO);
    assert_ok(mxlFlowReaderGetGrainNonBlocking(later.reader, 30, &grain, &payload));
    assert_int_equal(grain.grainSize, 256 * LINES);
    assert_int_equal(grain.totalSlices, LINES);
    test_flow_close(&later);
    test_flow_close(&flow);
}

static void test_commit_fails_once_another_writer_has_the_slot(void **state)
{
    struct test_flow slow = test_flow_open(NULL, SMALL_VIDEO);
    struct test_flow quick = test_flow_open(slow.domain, SMALL_VIDEO);

    assert_ok(mxlFlowWriterOpenGrain(slow.writer, 30, &grain, &payload));
    write_grains(quick.writer, 40, 40);
    assert_status(mxlFlowWriterCommitGrain(slow.writer, &grain), TOO_LATE);
    expect_good(slow.reader, 40);
    test_flow_close(&quick);
    test_flow_close(&slow);
}

static mxlStatus wait_for_grain_8(void *reader)
{
    mxlGrainInfo found;
    uint8_t *bytes;

    return mxlFlowReaderGetGrain(reader, 8, UINT64_MAX, &found, &bytes);
}

static atomic_bool signalled;

static void note_signal(int number)
{
    signalled = true;
}

static void test_wait_outlasts_signals_and_partial_commits(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    struct waiter waiter;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, NULL);
    waiter_start(&waiter, wait_for_grain_8, flow.reader);
    pthread_kill(waiter.thread, SIGUSR1);
    EVENTUALLY(signalled);
    test_write_grain(flow.writer, 8, LINES - 1);
    waiter_expect_asleep(&waiter);
    test_write_grain(flow.writer, 8, WHOLE);
    assert_ok(waiter_finish(&waiter));
    test_flow_close(&flow);
}

static void test_wait_ends_when_the_flow_is_removed(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    struct waiter waiter;

    waiter_start(&waiter, wait_for_grain_8, flow.reader);
    assert_ok(mxlReleaseFlowWriter(flow.instance, flow.writer));
    assert_status(waiter_finish(&waiter), MXL_ERR_FLOW_INVALID);
    test_flow_close(&flow);
}

enum {
    RACE_END = 60000
};

static bool write_with_gaps(const char *domain)
{
    struct test_flow flow = test_flow_open(domain, SMALL_VIDEO);
    unsigned seed = 1;

    for (uint64_t index = 1; index < RACE_END; index += 1 + rand_r(&seed) % 4 / 3 * 7)
        test_write_grain(flow.writer, index, WHOLE);
    test_write_grain(flow.writer, RACE_END, WHOLE);
    return true;
}

static void test_racing_reader_never_takes_a_wrong_grain_as_good(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    const pid_t writer = start_child(write_with_gaps, flow.domain);
    struct progress progress = {0};

    for (uint64_t head = 0, turn = 0; head < RACE_END; turn++) {
        head = test_flow_head(&flow);
        const uint64_t index = head - MIN(head, turn % RING);

        expect_progress(&progress, head);
        if (mxlFlowReaderGetGrainNonBlocking(flow.reader, index, &grain, &payload) == 0 &&
            grain.flags == 0 && !test_grain_is_right(&grain, payload))
            assert_int_not_equal(try_grain(flow.reader, index), MXL_STATUS_OK);
    }
    finish_child(writer);
    expect_good(flow.reader, RACE_END);
    test_flow_close(&flow);
}

TEST_MAIN(cmocka_unit_test(test_reader_sees_what_was_committed),
          cmocka_unit_test(test_slices_show_as_they_are_committed),
          cmocka_unit_test(test_skipped_indices_are_gaps),
          cmocka_unit_test(test_grain_0_is_skipped_only_if_unwritten),
          cmocka_unit_test(test_skipped_grain_can_be_filled_late),
          cmocka_unit_test(test_open_resets_only_a_recycled_slot),
          cmocka_unit_test(test_slot_being_filled_is_too_late),
          cmocka_unit_test(test_cancelled_grain_is_not_shown),
          cmocka_unit_test(test_head_goes_back_only_for_a_writer_that_is_alone),
          cmocka_unit_test(test_writer_with_a_lock_of_its_own_may_step_back),
          cmocka_unit_test(test_new_sole_writer_may_step_back),
          cmocka_unit_test(test_commit_takes_only_flags_and_count),
          cmocka_unit_test(test_commit_fails_once_another_writer_has_the_slot),
          cmocka_unit_test(test_wait_outlasts_signals_and_partial_commits),
          cmocka_unit_test(test_wait_ends_when_the_flow_is_removed),
          cmocka_unit_test(test_racing_reader_never_takes_a_wrong_grain_as_good))
