/* Writing and reading audio. */
#include <fcntl.h>
#include <unistd.h>

#include <weft/flow.h>

#include "checks.h"

static mxlMutableWrappedMultiBufferSlice window;

static void test_windows_end_at_their_index_and_wrap(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(3));
    const uint64_t lap = UINT64_C(5000000) * SAMPLES;

    assert_ok(mxlFlowWriterOpenSamples(flow.writer, lap + 30, 100, &window));
    assert_int_equal(window.count, 3);
    assert_int_equal(window.stride, SAMPLES * 4);
    assert_int_equal(window.base.fragments[0].size, 70 * 4);
    assert_int_equal(window.base.fragments[1].size, 30 * 4);
    test_fill_samples(&window, lap + 30);
    assert_int_equal(test_flow_head(&flow), 0);
    assert_ok(mxlFlowWriterCommitSamples(flow.writer));

    assert_int_equal(test_flow_head(&flow), lap + 30);
    test_expect_samples(flow.reader, lap + 30, 100);
    test_expect_samples(flow.reader, lap, 70);
    test_expect_samples(flow.reader, lap + 30, 0);
    assert_status(try_samples(flow.reader, lap + 31, 1), TOO_EARLY);
    test_flow_close(&flow);
}

static void test_half_the_ring_is_in_reach(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));
    size_t most;

    assert_ok(mxlFlowReaderGetMaxReadLengthSamples(flow.reader, &most));
    assert_int_equal(most, REACH);
    assert_ok(mxlFlowWriterGetMaxWriteLengthSamples(flow.writer, &most));
    assert_int_equal(most, REACH);
    assert_refused(mxlFlowWriterOpenSamples(flow.writer, 100000, REACH + 1, &window),
                   MXL_ERR_INVALID_ARG, "9728");

    test_write_samples(flow.writer, 100, 100);
    assert_status(try_samples(flow.reader, 100, 101), TOO_LATE);
    test_write_samples(flow.writer, 100000, REACH);
    test_expect_samples(flow.reader, 100000, REACH);
    assert_status(try_samples(flow.reader, 99999, REACH), TOO_LATE);
    assert_status(try_samples(flow.reader, 100000, SIZE_MAX), TOO_LATE);
    test_flow_close(&flow);
}

/* Leaves media in every sample of the ring. Returns the head. */
static uint64_t fill_ring(const struct test_flow *flow, uint64_t start)
{
    test_write_samples(flow->writer, start + REACH, REACH);
    test_write_samples(flow->writer, start + SAMPLES, REACH);
    return start + SAMPLES;
}

static void test_skipped_samples_are_silence(void **state)
{
    const uint64_t gaps[] = {1, 480, REACH - 48, REACH, SAMPLES - 1, SAMPLES, 30000, 1ul << 40};
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));
    uint64_t head = 0;

    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        const uint64_t before = fill_ring(&flow, head);

        head = before + gaps[i] + 48;
        test_write_samples(flow.writer, head, 48);
        test_expect_samples(flow.reader, head, 48);
        test_expect_silence(flow.reader, head - 48, MIN(gaps[i], REACH - 48));
        if (gaps[i] < REACH - 48)
            test_expect_samples(flow.reader, before, REACH - 48 - gaps[i]);
    }
    test_flow_close(&flow);
}

static void test_open_window_never_overlaps_what_readers_reach(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));
    const uint64_t before = fill_ring(&flow, 0);

    assert_ok(mxlFlowWriterOpenSamples(flow.writer, before + REACH + 100, 480, &window));
    test_fill_samples(&window, before + REACH + 100);
    assert_int_equal(test_flow_head(&flow), before + 100);
    test_expect_silence(flow.reader, before + 100, 100);
    test_expect_samples(flow.reader, before, REACH - 100);
    test_flow_close(&flow);
}

static void test_cancelled_samples_become_silence(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));

    test_write_samples(flow.writer, 1000, 100);
    assert_ok(mxlFlowWriterOpenSamples(flow.writer, 1100, 100, &window));
    test_fill_samples(&window, 1100);
    assert_ok(mxlFlowWriterCancelSamples(flow.writer));
    assert_refused(mxlFlowWriterCommitSamples(flow.writer), MXL_ERR_INVALID_ARG, "open");
    assert_int_equal(test_flow_head(&flow), 1000);
    test_write_samples(flow.writer, 1200, 100);
    test_expect_silence(flow.reader, 1100, 100);
    test_flow_close(&flow);
}

/* Returns how many of the samples [end - count, end) are lost. */
static size_t count_lost(mxlFlowReader reader, uint64_t end, size_t count)
{
    size_t lost = 0;

    for (weft_flow_view view; count > 0; count -= view.count) {
        assert_ok(weft_flow_read_begin(reader, end, count, &view));
        lost += view.lost ? view.count : 0;
    }
    return lost;
}

static void test_readers_can_tell_lost_samples_from_silence(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));

    test_write_samples(flow.writer, SAMPLES + 100, 100);
    assert_ok(mxlFlowWriterOpenSamples(flow.writer, SAMPLES + 200, 100, &window));
    assert_ok(mxlFlowWriterCommitSamples(flow.writer)); /* zeros, as written */
    test_write_samples(flow.writer, SAMPLES + 400, 100);
    assert_int_equal(count_lost(flow.reader, SAMPLES + 200, 200), 0);
    assert_int_equal(count_lost(flow.reader, SAMPLES + 400, 400), 100);
    assert_int_equal(count_lost(flow.reader, SAMPLES + 100, 150), 50);

    test_write_samples(flow.writer, SAMPLES + 260, 20);
    assert_int_equal(count_lost(flow.reader, SAMPLES + 400, 400), 80);
    test_flow_close(&flow);
}

static void test_past_the_limit_of_gaps_no_lost_sample_looks_good(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));

    for (uint64_t i = 1; i <= 100; i++)
        test_write_samples(flow.writer, SAMPLES + 50 * i, 40);
    for (uint64_t i = 1; i <= 100; i++)
        assert_int_equal(count_lost(flow.reader, SAMPLES + 50 * i - 40, 10), 10);
    assert_int_equal(count_lost(flow.reader, SAMPLES + 5000, 5000), 5000 - 32 * 40);
    test_flow_close(&flow);
}

static void test_head_goes_back_only_for_a_writer_that_is_alone(void **state)
{
    const char *domain = test_folder();

    crash_writer(domain, test_audio_def(2), 10 * SAMPLES + 1000);
    struct test_flow flow = test_flow_open(domain, test_audio_def(2));
    test_write_samples(flow.writer, 5 * SAMPLES + 2000, 480);
    assert_int_equal(test_flow_head(&flow), 5 * SAMPLES + 2000);
    test_expect_silence(flow.reader, 5 * SAMPLES + 1520, 5000);

    struct test_flow rival = test_flow_open(domain, test_audio_def(2));
    assert_status(mxlFlowWriterOpenSamples(rival.writer, 2000, 480, &window), TOO_LATE);
    test_flow_close(&rival);
    test_write_samples(flow.writer, 5 * SAMPLES + 1000, 480);
    assert_int_equal(test_flow_head(&flow), 5 * SAMPLES + 2000);
    test_expect_samples(flow.reader, 5 * SAMPLES + 1000, 480);
    test_flow_close(&flow);
}

static mxlStatus wait_for_samples(void *reader)
{
    mxlWrappedMultiBufferSlice found;

    return mxlFlowReaderGetSamples(reader, 1096, 96, UINT64_MAX, &found);
}

static void test_wait_lasts_until_the_head_arrives(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));
    struct waiter waiter;

    test_write_samples(flow.writer, 1048, 48);
    waiter_start(&waiter, wait_for_samples, flow.reader);
    test_write_samples(flow.writer, 1096, 48);
    assert_ok(waiter_finish(&waiter));
    test_flow_close(&flow);
}

static uint32_t wakes_in_20_blocks(const char *options)
{
    const char *domain = test_folder();
    mxlInstance instance = mxlCreateInstance(domain, NULL);
    mxlFlowWriter writer;
    uint32_t futex;

    assert_ok(mxlCreateFlowWriter(instance, test_audio_def(1), options, &writer, NULL, NULL));
    for (uint64_t block = 1; block <= 20; block++)
        test_write_samples(writer, block * 48, 48);
    const int fd = open(flow_path(domain, "data"), O_RDONLY);
    assert_int_equal(pread(fd, &futex, sizeof futex, 2056), sizeof futex);
    close(fd);
    assert_ok(mxlDestroyInstance(instance));
    return futex;
}

static void test_each_commit_wakes_unless_asked_to_gather(void **state)
{
    assert_int_equal(wakes_in_20_blocks(NULL), 20);
    assert_int_equal(wakes_in_20_blocks("{\"maxCommitBatchSizeHint\": 48}"), 20);
    assert_int_equal(
        wakes_in_20_blocks("{\"maxCommitBatchSizeHint\": 48, \"maxSyncBatchSizeHint\": 240}"), 4);
}

TEST_MAIN(cmocka_unit_test(test_windows_end_at_their_index_and_wrap),
          cmocka_unit_test(test_half_the_ring_is_in_reach),
          cmocka_unit_test(test_skipped_samples_are_silence),
          cmocka_unit_test(test_open_window_never_overlaps_what_readers_reach),
          cmocka_unit_test(test_cancelled_samples_become_silence),
          cmocka_unit_test(test_readers_can_tell_lost_samples_from_silence),
          cmocka_unit_test(test_past_the_limit_of_gaps_no_lost_sample_looks_good),
          cmocka_unit_test(test_head_goes_back_only_for_a_writer_that_is_alone),
          cmocka_unit_test(test_wait_lasts_until_the_head_arrives),
          cmocka_unit_test(test_each_commit_wakes_unless_asked_to_gather))
