/* How flows come and go: handles, several writers, crashes and garbage collection. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks.h"

static bool is_active(mxlInstance instance)
{
    bool active;

    assert_ok(mxlIsFlowActive(instance, TEST_FLOW_ID, &active));
    return active;
}

static void test_instance_counts_one_handle_a_flow(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    struct test_flow other = test_flow_open(NULL, SMALL_VIDEO);
    mxlFlowReader reader;
    mxlFlowWriter writer;

    assert_true(flow.created);
    assert_ok(mxlCreateFlowWriter(flow.instance, SMALL_VIDEO, "", &writer, NULL, &flow.created));
    assert_ok(mxlCreateFlowReader(flow.instance, flow.id, "", &reader));
    assert_true(writer == flow.writer && reader == flow.reader && !flow.created);
    assert_status(mxlReleaseFlowWriter(other.instance, writer), MXL_ERR_INVALID_ARG);

    assert_ok(mxlReleaseFlowWriter(flow.instance, writer));
    assert_ok(mxlReleaseFlowReader(flow.instance, reader));
    write_grains(writer, 1, 1);
    expect_good(reader, 1);
    assert_ok(mxlReleaseFlowWriter(flow.instance, writer));
    assert_ok(mxlReleaseFlowReader(flow.instance, reader));
    assert_status(mxlReleaseFlowReader(flow.instance, reader), MXL_ERR_INVALID_ARG);
    assert_int_equal(count_entries(flow.domain), 0);
    test_flow_close(&flow);
    test_flow_close(&other);
}

static void test_more_writers_leave_nothing(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));

    for (int i = 0; i < 4; i++) {
        assert_ok(try_writer(flow.domain, test_audio_def(2), NULL));
        assert_int_equal(count_entries(flow.domain), 1);
        assert_true(is_active(flow.instance));
    }
    test_flow_close(&flow);
    assert_int_equal(count_entries(flow.domain), 0);
}

static void test_removed_flow_can_be_read_to_its_end(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(flow.writer, 100, 101);
    assert_ok(mxlReleaseFlowWriter(flow.instance, flow.writer));
    expect_good(flow.reader, 101);
    assert_refused(try_grain(flow.reader, 102), MXL_ERR_FLOW_INVALID, "removed");
    assert_status(try_reader(flow.domain), MXL_ERR_FLOW_NOT_FOUND);
    test_flow_close(&flow);
}

static void test_replaced_flow_is_invalid_and_reopens(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    mxlFlowReader stale = flow.reader;

    write_grains(flow.writer, 100, 100);
    expect_good(stale, 100);
    assert_ok(mxlReleaseFlowWriter(flow.instance, flow.writer));
    assert_ok(mxlCreateFlowWriter(flow.instance, SMALL_VIDEO, NULL, &flow.writer, NULL, NULL));
    write_grains(flow.writer, 101, 101);

    EVENTUALLY(try_grain(stale, 100) == MXL_ERR_FLOW_INVALID);
    assert_refused(try_grain(stale, 101), MXL_ERR_FLOW_INVALID, "open it again");
    assert_status(try_grain(stale, 5), MXL_ERR_FLOW_INVALID);
    assert_ok(mxlCreateFlowReader(flow.instance, flow.id, NULL, &flow.reader));
    assert_ok(mxlReleaseFlowReader(flow.instance, stale));
    expect_good(flow.reader, 101);
    test_flow_close(&flow);
}

static void test_restarted_writer_carries_on_under_its_readers(void **state)
{
    const char *domain = test_folder();
    mxlInstance instance = mxlCreateInstance(domain, NULL);
    mxlFlowReader reader;

    crash_writer(domain, SMALL_VIDEO, 100);
    assert_ok(mxlCreateFlowReader(instance, TEST_FLOW_ID, NULL, &reader));
    assert_false(is_active(instance));
    struct test_flow flow = test_flow_open(domain, SMALL_VIDEO);
    assert_true(is_active(instance));
    write_grains(flow.writer, 101, 101);
    expect_good(reader, 100);
    expect_good(reader, 101);
    test_flow_close(&flow);
    assert_ok(mxlDestroyInstance(instance));
}

static void test_another_format_replaces_the_dead_and_conflicts_with_the_live(void **state)
{
    const char *domain = test_folder(), *video = SMALL_VIDEO;
    const char *pairs[][2] = {
        {video, test_video_def(96, 2 * LINES)},
        {video, test_video_def(90, LINES)},
        {video, test_def_with(video, "media_type", "\"video/v210a\"")},
        {video, test_def_with(video, "grain_rate", "{\"numerator\": 25}")},
        {video, test_audio_def(2)},
        {test_audio_def(2), test_audio_def(8)},
        {test_audio_def(2), test_def_with(test_audio_def(2), "bit_depth", "64")},
    };

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        crash_writer(domain, pairs[i][0], 1000);
        struct test_flow flow = test_flow_open(domain, pairs[i][1]);
        assert_true(flow.created);

        assert_status(try_writer(domain, pairs[i][0], NULL), MXL_ERR_CONFLICT);
        assert_status(mxlCreateFlowWriter(flow.instance, pairs[i][0], "", &flow.writer, NULL, NULL),
                      MXL_ERR_CONFLICT);
        if (i == 0)
            assert_contains(weft_last_error(), "96x40 progressive v210 at 50/1, not 96x20");
        assert_true(is_active(flow.instance));
        test_flow_close(&flow);
    }
}

static void test_writer_leaves_its_flows_successor_alone(void **state)
{
    struct test_flow old = test_flow_open(NULL, SMALL_VIDEO);

    assert_int_equal(rename(flow_path(old.domain, ""), test_folder()), 0);
    struct test_flow successor = test_flow_open(old.domain, SMALL_VIDEO);
    test_flow_close(&old);
    assert_true(is_active(successor.instance));
    test_flow_close(&successor);
}

static void age(const char *path)
{
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
}

static void test_half_removed_flow_is_made_anew(void **state)
{
    const char *domain = test_folder();

    crash_writer(domain, SMALL_VIDEO, 1);
    assert_int_equal(unlink(flow_path(domain, "data")), 0);
    age(flow_path(domain, ""));
    assert_status(try_reader(domain), MXL_ERR_FLOW_NOT_FOUND);
    assert_ok(try_writer(domain, SMALL_VIDEO, NULL));
    assert_int_equal(count_entries(domain), 0);
}

static mxlStatus wait_for_grain_2(void *reader)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    return mxlFlowReaderGetGrain(reader, 2, UINT64_MAX, &grain, &payload);
}

static void test_collection_removes_only_what_is_abandoned(void **state)
{
    struct test_flow live = test_flow_open(NULL, test_def_numbered(SMALL_VIDEO, 1));
    const char *elsewhere = test_folder();
    mxlFlowReader reader;
    struct waiter waiter;

    assert_int_equal(chdir(live.domain), 0);
    crash_writer(live.domain, SMALL_VIDEO, 1);
    crash_writer(elsewhere, SMALL_VIDEO, 1);
    assert_int_equal(symlink(flow_path(elsewhere, ""), "link.mxl-flow"), 0);
    assert_int_equal(mkdir(".mxl-tmp-old", 0700) | mkdir(".mxl-tmp-new", 0700), 0);
    assert_int_equal(mkdir("other", 0700), 0);
    age(".mxl-tmp-old");
    age("other");
    assert_ok(mxlCreateFlowReader(live.instance, TEST_FLOW_ID, NULL, &reader));
    waiter_start(&waiter, wait_for_grain_2, reader);

    assert_ok(mxlGarbageCollectFlows(live.instance));
    assert_status(waiter_finish(&waiter), MXL_ERR_FLOW_INVALID);
    assert_int_equal(access(".mxl-tmp-old", F_OK), -1);
    assert_int_equal(count_entries("."), 4);
    assert_ok(try_reader(elsewhere));
    test_flow_close(&live);
}

static bool come_and_go(const char *domain)
{
    for (int i = 0; i < 100; i++) {
        struct test_flow flow = test_flow_open(domain, SMALL_VIDEO);

        assert_ok(mxlGarbageCollectFlows(flow.instance));
        assert_true(is_active(flow.instance));
        assert_status(try_grain(flow.reader, 1), TOO_EARLY);
        test_flow_close(&flow);
    }
    return true;
}

static void test_racing_writers_always_hold_the_domains_flow(void **state)
{
    const char *domain = test_folder();
    pid_t children[3];

    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = start_child(come_and_go, domain);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        finish_child(children[i]);
    assert_int_equal(count_entries(domain), 0);
}

static bool ask_often(const char *domain)
{
    mxlInstance instance = mxlCreateInstance(domain, NULL);

    for (int i = 0; i < 3000; i++)
        assert_false(is_active(instance));
    return true;
}

static void test_askers_do_not_take_each_other_for_writers(void **state)
{
    const char *domain = test_folder();

    crash_writer(domain, SMALL_VIDEO, 1);
    const pid_t first = start_child(ask_often, domain), second = start_child(ask_often, domain);
    finish_child(first);
    finish_child(second);
}

/* Takes a lock on a file of the flow, as another process would, and keeps it. */
static int hold(const char *domain, const char *name, int kind)
{
    const int fd = open(flow_path(domain, name), O_RDONLY | O_CLOEXEC);

    assert_int_equal(flock(fd, kind | LOCK_NB), 0);
    return fd;
}

/* How often this thread has slept. Waiting for a lock sleeps many times. */
static long sleeps(void)
{
    struct rusage usage;

    assert_int_equal(getrusage(RUSAGE_THREAD, &usage), 0);
    return usage.ru_nvcsw;
}

static void expect_answers_without_waiting(mxlInstance instance, bool answer)
{
    const long before = sleeps();

    for (int i = 0; i < 50; i++)
        assert_int_equal(is_active(instance), answer);
    assert_in_range(sleeps() - before, 0, 9);
}

static void test_asking_about_our_writer_ignores_the_folders_lock(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(1));
    const int folder = hold(flow.domain, "", LOCK_EX);

    expect_answers_without_waiting(flow.instance, true);
    test_flow_close(&flow);
    assert_int_equal(count_entries(flow.domain), 0);
    close(folder);
}

static void test_a_stopped_asker_is_waited_for_once_and_is_no_writer(void **state)
{
    const char *domain = test_folder();
    mxlInstance instance = mxlCreateInstance(domain, NULL);

    crash_writer(domain, SMALL_VIDEO, 1);
    const int folder = hold(domain, "", LOCK_EX), data = hold(domain, "data", LOCK_EX);
    assert_false(is_active(instance));
    expect_answers_without_waiting(instance, false);
    /* A writer on the SDK has just this lock. */
    assert_int_equal(flock(data, LOCK_SH), 0);
    expect_answers_without_waiting(instance, true);
    close(data);
    assert_ok(mxlGarbageCollectFlows(instance));
    assert_int_equal(count_entries(domain), 0);
    close(folder);
    assert_ok(mxlDestroyInstance(instance));
}

TEST_MAIN(cmocka_unit_test(test_asking_about_our_writer_ignores_the_folders_lock),
          cmocka_unit_test(test_a_stopped_asker_is_waited_for_once_and_is_no_writer),
          cmocka_unit_test(test_instance_counts_one_handle_a_flow),
          cmocka_unit_test(test_more_writers_leave_nothing),
          cmocka_unit_test(test_removed_flow_can_be_read_to_its_end),
          cmocka_unit_test(test_replaced_flow_is_invalid_and_reopens),
          cmocka_unit_test(test_restarted_writer_carries_on_under_its_readers),
          cmocka_unit_test(test_another_format_replaces_the_dead_and_conflicts_with_the_live),
          cmocka_unit_test(test_writer_leaves_its_flows_successor_alone),
          cmocka_unit_test(test_half_removed_flow_is_made_anew),
          cmocka_unit_test(test_collection_removes_only_what_is_abandoned),
          cmocka_unit_test(test_racing_writers_always_hold_the_domains_flow),
          cmocka_unit_test(test_askers_do_not_take_each_other_for_writers))
