/* Synchronization groups. */
#include "checks.h"

enum {
    SAMPLES_A_GRAIN = 960
};

static struct test_flow video, audio;
static mxlFlowSynchronizationGroup group;

static void begin(void)
{
    video = test_flow_open(NULL, SMALL_VIDEO);
    audio = test_flow_open(video.domain, test_def_numbered(test_audio_def(2), 1));
    assert_ok(mxlCreateFlowReader(video.instance, audio.id, NULL, &audio.reader));
    assert_ok(mxlCreateFlowSynchronizationGroup(video.instance, &group));
    assert_ok(mxlFlowSynchronizationGroupAddReader(group, video.reader));
    assert_ok(mxlFlowSynchronizationGroupAddReader(group, audio.reader));
}

static void end(void)
{
    assert_ok(mxlReleaseFlowSynchronizationGroup(video.instance, group));
    test_flow_close(&video);
    test_flow_close(&audio);
}

static mxlStatus wait_at(uint64_t grain, uint64_t timeout_ns)
{
    return mxlFlowSynchronizationGroupWaitForDataAt(group, grain * 20 * NS_PER_MS, timeout_ns);
}

static mxlStatus wait_without_end(void *grain)
{
    return wait_at(*(uint64_t *)grain, UINT64_MAX);
}

static void write_one(bool is_video, uint64_t grain)
{
    if (is_video)
        test_write_grain(video.writer, grain, WHOLE);
    else
        test_write_samples(audio.writer, grain * SAMPLES_A_GRAIN, SAMPLES_A_GRAIN);
}

static void test_every_wait_lasts_until_both_have_data(void **state)
{
    struct waiter waiter;

    begin();
    for (uint64_t grain = 100; grain < 110; grain++) {
        write_one(grain % 2 == 0, grain);
        assert_status(wait_at(grain, NS_PER_MS), TOO_EARLY);
        waiter_start(&waiter, wait_without_end, &grain);
        write_one(grain % 2 != 0, grain);
        assert_ok(waiter_finish(&waiter));
    }
    end();
}

static void test_last_addition_says_how_many_slices(void **state)
{
    begin();
    write_one(false, 100);
    test_write_grain(video.writer, 100, 5);
    assert_status(wait_at(100, 0), TOO_EARLY);
    assert_ok(mxlFlowSynchronizationGroupAddPartialGrainReader(group, video.reader, 5));
    assert_ok(wait_at(100, 0));
    assert_ok(mxlFlowSynchronizationGroupAddReader(group, video.reader));
    assert_status(wait_at(100, 0), TOO_EARLY);
    assert_status(mxlFlowSynchronizationGroupAddPartialGrainReader(group, audio.reader, 5),
                  MXL_ERR_INVALID_FLOW_READER);
    end();
}

static void test_removed_and_released_readers_leave(void **state)
{
    begin();
    assert_ok(mxlFlowSynchronizationGroupRemoveReader(group, video.reader));
    assert_ok(mxlFlowSynchronizationGroupRemoveReader(group, video.reader));
    assert_status(wait_at(100, 0), TOO_EARLY);
    assert_ok(mxlReleaseFlowReader(video.instance, audio.reader));
    assert_ok(wait_at(100, 0));
    end();
}

static void test_moment_long_past_is_there_until_a_flow_goes(void **state)
{
    begin();
    write_one(true, 500);
    write_one(false, 500);
    assert_ok(wait_at(100, 0));
    assert_ok(mxlReleaseFlowWriter(audio.instance, audio.writer));
    assert_refused(wait_at(501, UINT64_MAX), MXL_ERR_FLOW_INVALID, audio.id);
    end();
}

TEST_MAIN(cmocka_unit_test(test_every_wait_lasts_until_both_have_data),
          cmocka_unit_test(test_last_addition_says_how_many_slices),
          cmocka_unit_test(test_removed_and_released_readers_leave),
          cmocka_unit_test(test_moment_long_past_is_there_until_a_flow_goes))
