/* The order in which a follower returns media and gaps, and the times that the pacer chooses. */
#include "client/fixture.h"
#include "client/pacer.h"

/* A sample index at a multiple of PACER_GRID_NS. */
#define START UINT64_C(48000000)

static struct fixture f;

static struct flow_range expect(enum follow_event event, uint64_t index, uint64_t count)
{
    struct flow_range range;

    assert_int_equal(follower_next(&f.follower, 0, &range), event);
    assert_int_equal(range.index, index);
    assert_int_equal(range.count, count);
    return range;
}

static void expect_slices(uint64_t index, uint16_t from, uint16_t to)
{
    const struct flow_range range = expect(FOLLOW_MEDIA, index, 1);

    assert_int_equal(range.from_slice, from);
    assert_int_equal(range.to_slice, to);
}

static void expect_only(enum follow_event event)
{
    struct flow_range range;

    assert_int_equal(follower_next(&f.follower, 0, &range), event);
}

static void test_each_slice_range_comes_once(void **state)
{
    fixture_open(&f, VIDEO);
    expect_only(FOLLOW_NOTHING);
    put_slices(&f, 100, 1, 0);
    expect_slices(100, 0, 1);
    expect_only(FOLLOW_NOTHING);
    put_slices(&f, 100, 2, 0);
    put_slices(&f, 100, 4, 0);
    put_grain(&f, 101);
    expect_slices(100, 1, 4);
    expect_slices(101, 0, 4);
    expect_only(FOLLOW_NOTHING);
    fixture_close(&f);
}

static void test_a_new_flow_is_followed_from_its_first_grain(void **state)
{
    fixture_open(&f, VIDEO);
    for (uint64_t index = 100; index < 108; index++)
        put_grain(&f, index);
    expect_slices(100, 0, LINES);
    assert_false(f.follower.lost_start);
    fixture_close(&f);
}

static void test_a_flow_may_start_at_index_0(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 0);
    put_grain(&f, 1);
    expect_slices(0, 0, LINES);
    expect_slices(1, 0, LINES);
    fixture_close(&f);
}

static void test_a_start_that_left_the_ring_is_known_to_be_lost(void **state)
{
    fixture_open(&f, VIDEO);
    for (uint64_t index = 100; index < 115; index++)
        put_grain(&f, index);
    expect_only(FOLLOW_MEDIA);
    assert_true(f.follower.lost_start);
    fixture_close(&f);
}

static void test_a_running_flow_is_joined_at_its_next_whole_grain(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 100);
    follower_start(&f.follower, &f.read, false);
    expect_only(FOLLOW_NOTHING);
    put_slices(&f, 101, 2, 0);
    follower_start(&f.follower, &f.read, false);
    expect_slices(101, 0, 2);
    fixture_close(&f);
}

static void test_flagged_skipped_and_unfinished_grains_do_not_block_a_follower(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 100);
    put_slices(&f, 101, LINES, MXL_GRAIN_FLAG_INVALID);
    put_slices(&f, 103, 2, 0);
    put_grain(&f, 104);
    expect_slices(100, 0, LINES);
    expect(FOLLOW_INVALID, 101, 1);
    expect(FOLLOW_INVALID, 102, 1);
    expect_slices(103, 0, 2);
    expect(FOLLOW_GAP, 103, 1);
    expect_slices(104, 0, LINES);
    fixture_close(&f);
}

static void test_a_lapped_follower_counts_what_it_missed(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 100);
    const struct flow_range first = expect(FOLLOW_MEDIA, 100, 1);
    assert_true(follower_still_holds(&f.follower, &first));
    for (uint64_t index = 101; index <= 130; index++)
        put_grain(&f, index);
    assert_false(follower_still_holds(&f.follower, &first));
    expect(FOLLOW_GAP, 101, 25);
    expect_slices(126, 0, LINES);
    fixture_close(&f);
}

static void test_an_index_that_goes_back_is_a_discontinuity(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 1000);
    expect_slices(1000, 0, LINES);
    fixture_change_writer(&f);
    put_grain(&f, 500);
    put_grain(&f, 501);
    expect(FOLLOW_DISCONTINUITY, 500, 0);
    expect_slices(500, 0, LINES);
    fixture_close(&f);
}

static void test_a_removed_flow_is_read_to_its_end(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 100);
    put_grain(&f, 101);
    flow_release(&f.written);
    expect_slices(100, 0, LINES);
    expect_slices(101, 0, LINES);
    expect_only(FOLLOW_ENDED);
    fixture_close(&f);
}

static void test_audio_starts_at_its_first_sample_even_if_that_is_silent(void **state)
{
    fixture_open(&f, MONO);
    put_samples(&f, START + 9001, 960, 0);
    put_samples(&f, START + 9961, 7, 0.5f);
    expect(FOLLOW_MEDIA, START + 9001, 480);
    expect(FOLLOW_MEDIA, START + 9481, 480);
    expect(FOLLOW_MEDIA, START + 9961, 7);
    expect_only(FOLLOW_NOTHING);
    assert_false(f.follower.lost_start);
    fixture_close(&f);
}

static void test_skipped_samples_are_told_from_silence(void **state)
{
    fixture_open(&f, MONO);
    put_samples(&f, START, 100, 0);
    put_samples(&f, START + 130, 100, 0);
    expect(FOLLOW_MEDIA, START, 100);
    expect(FOLLOW_INVALID, START + 100, 30);
    expect(FOLLOW_MEDIA, START + 130, 100);
    fixture_close(&f);
}

static void test_a_step_back_is_seen_though_the_head_has_caught_up(void **state)
{
    fixture_open(&f, MONO);
    put_samples(&f, START + 48000, 480, 0.5f);
    const struct flow_range before = expect(FOLLOW_MEDIA, START + 48000, 480);
    fixture_change_writer(&f);
    for (uint64_t first = START; first <= START + 48000; first += 480)
        put_samples(&f, first, 480, 0.25f);
    assert_false(follower_still_holds(&f.follower, &before));
    expect_only(FOLLOW_DISCONTINUITY);
    fixture_close(&f);
}

static void test_a_writer_that_takes_over_and_goes_on_is_no_discontinuity(void **state)
{
    fixture_open(&f, VIDEO);
    put_grain(&f, 100);
    expect_slices(100, 0, LINES);
    fixture_change_writer(&f);
    put_grain(&f, 101);
    expect_slices(101, 0, LINES);
    fixture_close(&f);
}

static void test_lapped_audio_goes_on_where_its_gap_ends(void **state)
{
    struct flow_range gap;

    fixture_open(&f, MONO);
    put_samples(&f, START, 480, 0.5f);
    expect(FOLLOW_MEDIA, START, 480);
    for (uint64_t first = START + 480; first < START + 48000; first += 480)
        put_samples(&f, first, 480, 0.5f);
    assert_int_equal(follower_next(&f.follower, 0, &gap), FOLLOW_GAP);
    assert_int_equal(gap.index, START + 480);
    expect(FOLLOW_MEDIA, gap.index + gap.count, 480);
    fixture_close(&f);
}

static void test_a_late_player_catches_up_at_twice_the_speed(void **state)
{
    const uint64_t period = 20 * NS_PER_MS, start = 1000 * NS_PER_S;
    struct pacer pacer = {0};

    assert_int_equal(pacer_release_time(&pacer, start, start - period), start);
    uint64_t now = pacer_release_time(&pacer, start + period, start + 6 * period);
    for (uint64_t frame = 2; frame < 20; frame++) {
        const uint64_t due = start + frame * period;
        const uint64_t release = pacer_release_time(&pacer, due, now);
        assert_int_equal(release, MAX(due, now + period / 2));
        now = release;
    }
    assert_int_equal(now, start + 19 * period);
}

TEST_MAIN(cmocka_unit_test(test_each_slice_range_comes_once),
          cmocka_unit_test(test_a_new_flow_is_followed_from_its_first_grain),
          cmocka_unit_test(test_a_flow_may_start_at_index_0),
          cmocka_unit_test(test_a_start_that_left_the_ring_is_known_to_be_lost),
          cmocka_unit_test(test_a_running_flow_is_joined_at_its_next_whole_grain),
          cmocka_unit_test(test_flagged_skipped_and_unfinished_grains_do_not_block_a_follower),
          cmocka_unit_test(test_a_lapped_follower_counts_what_it_missed),
          cmocka_unit_test(test_an_index_that_goes_back_is_a_discontinuity),
          cmocka_unit_test(test_a_removed_flow_is_read_to_its_end),
          cmocka_unit_test(test_audio_starts_at_its_first_sample_even_if_that_is_silent),
          cmocka_unit_test(test_skipped_samples_are_told_from_silence),
          cmocka_unit_test(test_a_step_back_is_seen_though_the_head_has_caught_up),
          cmocka_unit_test(test_a_writer_that_takes_over_and_goes_on_is_no_discontinuity),
          cmocka_unit_test(test_lapped_audio_goes_on_where_its_gap_ends),
          cmocka_unit_test(test_a_late_player_catches_up_at_twice_the_speed))
