/* When a flow ends, a follower that is behind returns each unread index as media or as a gap. */
#include "client/fixture.h"

enum {
    FIRST_SAMPLE = 96000,
    BLOCK = 480
};

static struct fixture f;
static uint64_t yielded, missed;

static void follow_until(enum follow_event last)
{
    enum follow_event event;
    struct flow_range range;

    for (unsigned steps = 0; (event = follower_next(&f.follower, 0, &range)) != last; steps++) {
        assert_true(steps < 100);
        assert_int_not_equal(event, FOLLOW_FAILED);
        if (event == FOLLOW_MEDIA)
            yielded += range.count;
        if (event == FOLLOW_GAP || event == FOLLOW_INVALID)
            missed += range.count;
    }
}

/* Writes `count` blocks, of which the follower reads only the first. */
static void write_blocks(unsigned count)
{
    fixture_open(&f, MONO);
    yielded = missed = 0;
    for (unsigned i = 0; i < count; i++) {
        put_samples(&f, FIRST_SAMPLE + i * BLOCK, BLOCK, 0.5f);
        if (i == 0)
            follow_until(FOLLOW_NOTHING);
    }
}

static void write_grains(uint64_t last)
{
    fixture_open(&f, VIDEO);
    yielded = missed = 0;
    put_grain(&f, 100);
    follow_until(FOLLOW_NOTHING);
    put_grain(&f, last);
}

/* A reader checks only now and then whether its flow was replaced, so force that check. */
static void replace_flow(void)
{
    mxlWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    flow_release(&f.written);
    assert_true(flow_create(&f.written, f.domain.instance, f.definition, NULL));
    assert_int_equal(
        format_storage(&f.read.info.format) == STORAGE_CONTINUOUS
            ? mxlFlowReaderGetSamplesNonBlocking(f.read.reader, INT64_MAX, 1, &window)
            : mxlFlowReaderGetGrainNonBlocking(f.read.reader, INT64_MAX, &grain, &payload),
        MXL_ERR_FLOW_INVALID);
}

static void expect_in_all(uint64_t units)
{
    follow_until(FOLLOW_ENDED);
    assert_int_equal(yielded + missed, units);
    fixture_close(&f);
}

static void test_samples_that_left_a_removed_ring_are_a_gap(void **state)
{
    write_blocks(100);
    flow_release(&f.written);
    expect_in_all(100L * BLOCK);
    assert_true(missed > 0 && yielded > BLOCK);
}

static void test_the_unread_samples_of_a_replaced_flow_are_a_gap(void **state)
{
    write_blocks(3);
    replace_flow();
    expect_in_all(3L * BLOCK);
}

static void test_the_unread_last_grain_of_a_replaced_flow_is_a_gap(void **state)
{
    write_grains(101);
    replace_flow();
    expect_in_all(2);
}

static void test_a_jump_in_a_removed_flow_is_skipped_in_one_step(void **state)
{
    write_grains(1000000099);
    flow_release(&f.written);
    expect_in_all(1000000000);
    assert_int_equal(yielded, 2);
}

TEST_MAIN(cmocka_unit_test(test_samples_that_left_a_removed_ring_are_a_gap),
          cmocka_unit_test(test_the_unread_samples_of_a_replaced_flow_are_a_gap),
          cmocka_unit_test(test_the_unread_last_grain_of_a_replaced_flow_is_a_gap),
          cmocka_unit_test(test_a_jump_in_a_removed_flow_is_skipped_in_one_step))
