/* Files that are cut short under a flow's readers and writers, with and without a handler. */
#include "flow/checks.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/flow.h>

#include "cli/faults.h"

#define assert_damaged(call) assert_refused(call, MXL_ERR_FLOW_INVALID, "cut short")

static void cut(const struct test_flow *flow, const char *name, off_t size)
{
    assert_int_equal(truncate(flow_path(flow->domain, name), size), 0);
}

static void test_the_libraries_install_no_handler(void **state)
{
    struct sigaction action;

    signal(SIGBUS, SIG_DFL);
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    write_grains(flow.writer, 1, 3);
    sigaction(SIGBUS, NULL, &action);
    assert_ptr_equal(action.sa_handler, SIG_DFL);
    test_flow_close(&flow);
}

static void test_a_check_finds_a_cut_without_touching_it(void **state)
{
    static const char *const names[] = {"data", "grains/data.0", "grains/data.9"};

    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
        struct stat file;

        write_grains(flow.writer, 1, RING);
        assert_ok(weft_flow_reader_check(flow.reader));
        assert_int_equal(stat(flow_path(flow.domain, names[i / 2]), &file), 0);
        cut(&flow, names[i / 2], i % 2 ? file.st_size - 1 : 1);
        assert_damaged(weft_flow_reader_check(flow.reader));
        assert_damaged(try_grain(flow.reader, RING));
        assert_damaged(weft_flow_writer_check(flow.writer));
        test_flow_close(&flow);
    }
}

static void test_a_missing_grain_is_damage_only_to_a_writer(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    write_grains(flow.writer, 1, 3);
    assert_int_equal(unlink(flow_path(flow.domain, "grains/data.3")), 0);
    assert_ok(weft_flow_reader_check(flow.reader));
    assert_damaged(weft_flow_writer_check(flow.writer));
    expect_good(flow.reader, 3);
    test_flow_close(&flow);
}

static void test_a_copy_of_a_grain_that_was_cut_is_not_valid(void **state)
{
    cli_contain_faults();
    struct test_flow other = test_flow_open(NULL, SMALL_VIDEO);

    /* The cut is met by the copy, or lies beyond all that the copy reads. */
    for (int reads_cut = 0; reads_cut < 2; reads_cut++) {
        struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
        weft_flow_view view;
        mxlGrainInfo grain;
        uint8_t *payload;

        write_grains(flow.writer, 1, 3);
        assert_ok(mxlFlowReaderGetGrain(flow.reader, 3, 0, &grain, &payload));
        assert_ok(weft_flow_read_begin(flow.reader, 3, 0, &view));
        cut(&flow, "grains/data.3", 8192);
        if (reads_cut)
            assert_false(test_grain_is_right(&grain, payload));
        assert_damaged(weft_flow_read_validate(flow.reader, &view));
        assert_damaged(try_grain(flow.reader, 2));
        test_flow_close(&flow);
    }
    write_grains(other.writer, 1, 3);
    expect_good(other.reader, 3);
    test_flow_close(&other);
}

/* The file grows back, so its reader would take zeros for samples if the head moved. */
static void test_samples_that_missed_their_file_are_not_published(void **state)
{
    mxlMutableWrappedMultiBufferSlice window;

    cli_contain_faults();
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));
    test_write_samples(flow.writer, 100, 100);
    assert_ok(mxlFlowWriterOpenSamples(flow.writer, 200, 100, &window));
    cut(&flow, "channels", 0);
    test_fill_samples(&window, 200);
    cut(&flow, "channels", 2 * SAMPLES * sizeof(float));
    assert_damaged(mxlFlowWriterCommitSamples(flow.writer));
    assert_int_equal(test_flow_head(&flow), 100);
    test_flow_close(&flow);
}

static void test_a_flow_that_was_cut_can_be_made_again_in_its_instance(void **state)
{
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlGrainInfo grain;
    uint8_t *payload;

    cli_contain_faults();
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    cut(&flow, "data", 0);
    assert_damaged(try_grain(flow.reader, 1));
    assert_damaged(mxlFlowWriterOpenGrain(flow.writer, 1, &grain, &payload));
    assert_damaged(mxlCreateFlowReader(flow.instance, flow.id, NULL, &reader));

    assert_ok(mxlReleaseFlowWriter(flow.instance, flow.writer));
    assert_ok(mxlCreateFlowWriter(flow.instance, SMALL_VIDEO, NULL, &writer, NULL, NULL));
    assert_ok(mxlCreateFlowReader(flow.instance, flow.id, NULL, &reader));
    write_grains(writer, 1, 2);
    expect_good(reader, 2);
    assert_ok(mxlDestroyInstance(flow.instance));
}

static void test_an_event_flow_that_was_cut_fails_its_reader_and_writer(void **state)
{
    mxlEventInfo event;
    uint8_t *payload;

    cli_contain_faults();
    struct test_flow flow = test_flow_open(NULL, test_event_def(10));
    assert_ok(weft_flow_writer_check(flow.writer));
    assert_ok(mxlFlowWriterOpenEvent(flow.writer, &event, &payload));
    cut(&flow, "events", 0);
    assert_damaged(mxlFlowWriterCommitEvent(flow.writer, &event));
    assert_damaged(mxlFlowReaderGetEventNonBlocking(flow.reader, &event, &payload));
    test_flow_close(&flow);
}

/* Adding a flow makes the set's thread look at every flow that it has. */
static void test_the_thread_of_a_set_outlives_a_cut(void **state)
{
    weft_flow_set set;
    size_t count;
    void *tag;

    cli_contain_faults();
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO),
                     other = test_flow_open(NULL, SMALL_VIDEO);
    assert_ok(weft_flow_set_create(&set));
    assert_ok(weft_flow_set_add(set, flow.reader, &flow));
    cut(&flow, "data", 0);
    assert_ok(weft_flow_set_add(set, other.reader, &other));
    write_grains(other.writer, 1, 1);
    assert_ok(weft_flow_set_wait(set, PATIENCE_NS, &tag, 1, &count));
    assert_ptr_equal(tag, &other);
    weft_flow_set_destroy(set);
    test_flow_close(&flow);
    test_flow_close(&other);
}

static void test_a_fault_outside_any_flow_still_ends_the_process(void **state)
{
    int status;

    const pid_t child = fork();
    if (child == 0) {
        signal(SIGBUS, SIG_DFL);
        cli_contain_faults();
        _exit(*(volatile char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS);
}

TEST_MAIN(cmocka_unit_test(test_the_libraries_install_no_handler),
          cmocka_unit_test(test_a_check_finds_a_cut_without_touching_it),
          cmocka_unit_test(test_a_missing_grain_is_damage_only_to_a_writer),
          cmocka_unit_test(test_a_copy_of_a_grain_that_was_cut_is_not_valid),
          cmocka_unit_test(test_samples_that_missed_their_file_are_not_published),
          cmocka_unit_test(test_a_flow_that_was_cut_can_be_made_again_in_its_instance),
          cmocka_unit_test(test_an_event_flow_that_was_cut_fails_its_reader_and_writer),
          cmocka_unit_test(test_the_thread_of_a_set_outlives_a_cut),
          cmocka_unit_test(test_a_fault_outside_any_flow_still_ends_the_process))
