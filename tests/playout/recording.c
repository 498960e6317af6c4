/* What a recording holds when its flow has gaps. */
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "client/fixture.h"
#include "playout/recorder.h"

static struct fixture f;
static struct record_track track;

static void (*after_first_unit)(void);

/* The recorder's stop check. It runs between reads of the flow, so the test writes here. */
static bool finish_flow(void)
{
    if (track.totals.units > 0 && f.written.writer) {
        if (after_first_unit)
            after_first_unit();
        after_first_unit = NULL;
        flow_release(&f.written);
    }
    return false;
}

static void record_to(const char *path, const struct record_options *options, enum record_end end)
{
    struct media_output output;

    assert_true(output_open(&output, path, never_stopping));
    struct media_sink *sink = raw_sink_create(&output, &f.read.info, false);
    track.follower = f.follower;
    assert_int_equal(record(&track, 1, sink, options), end);
    assert_true(sink->close(sink) && output_close(&output));
    fixture_close(&f);
}

/* Returns a letter for each line recorded: '.' for black, and 'a' for index 100, and so on. */
static const char *record_lines(enum gap_policy gaps, enum record_end expected_end)
{
    static char lines[256];
    const struct record_options options = {.count = UINT64_MAX,
                                           .timeout_ns = UINT64_MAX,
                                           .buffer_ns = 1000000000,
                                           .gaps = gaps,
                                           .stopping = finish_flow};
    const uint8_t black[] = {0x00, 0x02, 0x01, 0x20, 0x40, 0x00, 0x08, 0x04};
    char path[PATH_MAX];
    size_t size, count = 0;

    snprintf(path, sizeof path, "%s/recording", f.domain.path);
    record_to(path, &options, expected_end);

    char *data = file_read(path, (sizeof lines - 1) * LINE_SIZE, &size);
    assert_non_null(data);
    for (const char *line = data; line < data + size; line += LINE_SIZE)
        lines[count++] =
            (char)(memcmp(line, black, sizeof black) ? 'a' + (uint8_t)*line - 100 : '.');
    lines[count] = '\0';
    free(data);
    return lines;
}

static void write_flow_with_gaps(void)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 100);
    put_slices(&f, 101, LINES, MXL_GRAIN_FLAG_INVALID);
    put_grain(&f, 102);
    put_slices(&f, 104, LINES - 1, 0);
    put_grain(&f, 105);
    put_slices(&f, 106, 1, 0);
}

static void test_gaps_are_filled_with_black(void **state)
{
    write_flow_with_gaps();
    assert_string_equal(record_lines(GAPS_FILL, RECORD_FLOW_ENDED), "aaaa....cccc........ffff....");
    assert_int_equal(track.totals.units, 7);
    assert_int_equal(track.totals.missing, 4);
    assert_int_equal(track.totals.filled, 4);
    assert_int_equal(track.totals.gaps, 3);
}

static void test_gaps_that_are_skipped_are_still_counted(void **state)
{
    write_flow_with_gaps();
    assert_string_equal(record_lines(GAPS_SKIP, RECORD_FLOW_ENDED), "aaaaccccffff");
    assert_int_equal(track.totals.missing, 4);
    assert_int_equal(track.totals.filled, 0);
}

static void test_the_first_gap_can_stop_it(void **state)
{
    write_flow_with_gaps();
    assert_string_equal(record_lines(GAPS_STOP, RECORD_FAILED), "aaaa");
}

static void write_fields(const char *interlace_mode)
{
    struct flow_params params = VIDEO;

    params.interlace_mode = interlace_mode;
    fixture_open(&f, params);
    for (uint64_t index = 101; index <= 107; index++)
        put_slices(&f, index, LINES / 2, index == 104 ? MXL_GRAIN_FLAG_INVALID : 0);
}

static void test_fields_are_woven_from_an_even_index_and_only_in_pairs(void **state)
{
    write_fields("interlaced_tff");
    assert_string_equal(record_lines(GAPS_FILL, RECORD_FLOW_ENDED), "cdcd....ghgh");
    assert_int_equal(track.totals.first_index, 102);
    assert_int_equal(track.totals.missing, 1);
}

static void test_a_bottom_field_that_is_first_has_the_odd_lines(void **state)
{
    write_fields("interlaced_bff");
    assert_string_equal(record_lines(GAPS_SKIP, RECORD_FLOW_ENDED), "dcdchghg");
}

static void pause_for_an_hour(void)
{
    put_grain(&f, 101 + 256 * 700);
}

static void test_a_long_pause_is_counted_but_not_filled(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 100);
    after_first_unit = pause_for_an_hour;
    assert_string_equal(record_lines(GAPS_FILL, RECORD_FLOW_ENDED), "aaaabbbb");
    assert_int_equal(track.totals.missing, 256 * 700);
}

static void step_back(void)
{
    fixture_change_writer(&f);
    put_grain(&f, 101);
}

static void test_an_index_that_goes_back_is_counted(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 120);
    after_first_unit = step_back;
    assert_string_equal(record_lines(GAPS_FILL, RECORD_FLOW_ENDED), "uuuubbbb");
    assert_int_equal(track.totals.discontinuities, 1);
}

static void test_only_a_data_grain_may_be_short(void **state)
{
    fixture_open(&f, (struct flow_params){.kind = MXL_DATA_FORMAT_DATA});
    assert_true(flow_check_grain(&f.read.info, 40, MXL_DATA_FORMAT_GRAIN_SIZE));
    assert_false(flow_check_grain(&f.read.info, 4097, MXL_DATA_FORMAT_GRAIN_SIZE));
    fixture_close(&f);

    fixture_open(&f, VIDEO);
    assert_false(flow_check_grain(&f.read.info, FRAME_SIZE - 1, LINES));
    fixture_close(&f);
}

static void test_a_short_data_grain_is_recorded_with_zeros_after_it(void **state)
{
    const struct record_options options = {
        .count = 1, .timeout_ns = UINT64_MAX, .gaps = GAPS_STOP, .stopping = never_stopping};
    uint8_t wanted[MXL_DATA_FORMAT_GRAIN_SIZE] = {0}, *payload;
    char path[PATH_MAX];
    mxlGrainInfo grain;
    size_t size;

    fixture_open(&f, (struct flow_params){.kind = MXL_DATA_FORMAT_DATA});
    assert_int_equal(mxlFlowWriterOpenGrain(f.written.writer, 100, &grain, &payload), 0);
    memset(payload, 7, grain.grainSize);
    grain.grainSize = 40;
    grain.validSlices = grain.totalSlices;
    assert_int_equal(mxlFlowWriterCommitGrain(f.written.writer, &grain), 0);

    snprintf(path, sizeof path, "%s/recording", f.domain.path);
    record_to(path, &options, RECORD_COUNT_REACHED);

    char *data = file_read(path, sizeof wanted, &size);
    memset(wanted, 7, 40);
    assert_int_equal(size, sizeof wanted);
    assert_memory_equal(data, wanted, sizeof wanted);
    free(data);
}

TEST_MAIN(cmocka_unit_test(test_a_short_data_grain_is_recorded_with_zeros_after_it),
          cmocka_unit_test(test_only_a_data_grain_may_be_short),
          cmocka_unit_test(test_gaps_are_filled_with_black),
          cmocka_unit_test(test_gaps_that_are_skipped_are_still_counted),
          cmocka_unit_test(test_the_first_gap_can_stop_it),
          cmocka_unit_test(test_fields_are_woven_from_an_even_index_and_only_in_pairs),
          cmocka_unit_test(test_a_bottom_field_that_is_first_has_the_odd_lines),
          cmocka_unit_test(test_a_long_pause_is_counted_but_not_filled),
          cmocka_unit_test(test_an_index_that_goes_back_is_counted))
