/* Timestamps and indices. */
#include "checks.h"

static const mxlRational ntsc = {30000, 1001}, pal = {50, 1}, audio = {48000, 1};

static void test_conversions_round_to_the_nearest(void **state)
{
    assert_int_equal(mxlIndexToTimestamp(&ntsc, 0), 0);
    assert_int_equal(mxlIndexToTimestamp(&ntsc, 1), 33366667);
    assert_int_equal(mxlIndexToTimestamp(&ntsc, 2), 66733333);
    assert_int_equal(mxlTimestampToIndex(&pal, 9999999), 0);
    assert_int_equal(mxlTimestampToIndex(&pal, 10000000), 1);
    assert_int_equal(mxlTimestampToIndex(&audio, 1800000000 * NS_PER_S), 86400000000000);
}

static void test_index_survives_a_round_trip(void **state)
{
    const mxlRational rates[] = {ntsc, pal, audio, {60000, 1001}, {1, 10}, {192000, 1}};
    unsigned seed = 1;

    for (size_t i = 0; i < 60000; i++) {
        const mxlRational *rate = &rates[i % COUNT_OF(rates)];
        const uint64_t index = mxlTimestampToIndex(rate, (uint64_t)rand_r(&seed) * 1999999999);

        assert_int_equal(mxlTimestampToIndex(rate, mxlIndexToTimestamp(rate, index)), index);
    }
}

static void test_bad_rates_and_overflows_are_undefined(void **state)
{
    const mxlRational *bad[] = {NULL, &(mxlRational){0, 1}, &(mxlRational){1, 0},
                                &(mxlRational){-50, 1}};

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(mxlTimestampToIndex(bad[i], 1), MXL_UNDEFINED_INDEX);
        assert_int_equal(mxlIndexToTimestamp(bad[i], 0), MXL_UNDEFINED_INDEX);
        assert_int_equal(mxlGetCurrentIndex(bad[i]), MXL_UNDEFINED_INDEX);
        assert_int_equal(mxlGetNsUntilIndex(1, bad[i]), MXL_UNDEFINED_INDEX);
    }
    assert_int_equal(mxlIndexToTimestamp(&pal, UINT64_MAX / 2), MXL_UNDEFINED_INDEX);
    assert_int_equal(mxlIndexToTimestamp(&(mxlRational){1, INT64_MAX}, UINT64_MAX),
                     MXL_UNDEFINED_INDEX);
}

static void test_now_is_tai(void **state)
{
    const uint64_t before = clock_read_ns(CLOCK_TAI);
    const uint64_t now = mxlGetTime(), index = mxlGetCurrentIndex(&audio);
    const uint64_t until = mxlGetNsUntilIndex(index + 48000000, &audio);
    const uint64_t after = clock_read_ns(CLOCK_TAI);
    const uint64_t due = mxlIndexToTimestamp(&audio, index + 48000000);

    assert_in_range(now, before, after);
    assert_in_range(index, mxlTimestampToIndex(&audio, before), mxlTimestampToIndex(&audio, after));
    assert_in_range(until, due - after, due - before);
    assert_int_equal(mxlGetNsUntilIndex(index - 1, &audio), 0);
}

static void test_sleeps_last_long_enough(void **state)
{
    const uint64_t start = clock_now_ns();
    mxlSleepForNs(2 * NS_PER_MS);
    assert_true(clock_now_ns() - start >= 2 * NS_PER_MS);

    const uint64_t due = mxlGetTime() + 2 * NS_PER_MS;
    mxlSleepUntil(due);
    assert_true(mxlGetTime() >= due);
}

TEST_MAIN(cmocka_unit_test(test_conversions_round_to_the_nearest),
          cmocka_unit_test(test_index_survives_a_round_trip),
          cmocka_unit_test(test_bad_rates_and_overflows_are_undefined),
          cmocka_unit_test(test_now_is_tai), cmocka_unit_test(test_sleeps_last_long_enough))
