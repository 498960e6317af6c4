/* What each call makes of NULL, and of a handle of the wrong kind. */
#include <mxl/version.h>

#include "checks.h"

#define BAD(call) assert_status(call, MXL_ERR_INVALID_ARG)
#define BAD_READER(call) assert_status(call, MXL_ERR_INVALID_FLOW_READER)
#define BAD_WRITER(call) assert_status(call, MXL_ERR_INVALID_FLOW_WRITER)

static mxlGrainInfo grain;
static uint8_t *payload;
static size_t size;
static bool answer;

static void test_version_names_the_api_and_weft(void **state)
{
    mxlVersionType version;

    BAD(mxlGetVersion(NULL));
    assert_ok(mxlGetVersion(&version));
    assert_int_equal(version.major, MXL_VERSION_MAJOR);
    assert_int_equal(version.minor, MXL_VERSION_MINOR);
    assert_contains(version.full, "weft." WEFT_VERSION);
}

static void test_tmpfs_is_told_from_the_rest(void **state)
{
    assert_ok(mxlIsTmpFs(test_folder(), &answer));
    assert_true(answer);
    assert_ok(mxlIsTmpFs("/proc", &answer));
    assert_false(answer);
    assert_refused(mxlIsTmpFs("/no/such", &answer), MXL_ERR_UNKNOWN, "/no/such");
    BAD(mxlIsTmpFs(NULL, &answer));
    BAD(mxlIsTmpFs("/", NULL));
}

static void test_domain_must_be_a_folder(void **state)
{
    assert_null(mxlCreateInstance(NULL, NULL));
    assert_null(mxlCreateInstance("/no/such", NULL));
    assert_contains(weft_last_error(), "/no/such: No such file");
    assert_null(mxlCreateInstance("/dev/null", NULL));
    assert_contains(weft_last_error(), "not a folder");
    BAD(mxlDestroyInstance(NULL));
    BAD(mxlGarbageCollectFlows(NULL));
}

static void test_calls_on_a_domain(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    const char *absent = "ffffffff-4455-4677-8899-aabbccddeeff";
    mxlInstance instance = flow.instance;

    BAD(mxlCreateFlowWriter(NULL, SMALL_VIDEO, NULL, &flow.writer, NULL, NULL));
    BAD(mxlCreateFlowWriter(instance, NULL, NULL, &flow.writer, NULL, NULL));
    BAD(mxlCreateFlowWriter(instance, SMALL_VIDEO, NULL, NULL, NULL, NULL));
    BAD(mxlCreateFlowReader(NULL, flow.id, NULL, &flow.reader));
    BAD(mxlCreateFlowReader(instance, NULL, NULL, &flow.reader));
    BAD(mxlCreateFlowReader(instance, "../" TEST_FLOW_ID, NULL, &flow.reader));
    BAD(mxlCreateFlowReader(instance, flow.id, NULL, NULL));
    BAD(mxlReleaseFlowReader(NULL, flow.reader));
    BAD(mxlReleaseFlowReader(instance, NULL));
    BAD(mxlReleaseFlowWriter(NULL, flow.writer));
    BAD(mxlReleaseFlowWriter(instance, NULL));
    BAD(mxlIsFlowActive(instance, "", &answer));
    BAD(mxlIsFlowActive(instance, flow.id, NULL));
    BAD(mxlGetFlowDef(instance, flow.id, NULL, NULL));

    assert_refused(mxlCreateFlowReader(instance, absent, NULL, &flow.reader),
                   MXL_ERR_FLOW_NOT_FOUND, absent);
    assert_status(mxlIsFlowActive(instance, absent, &answer), MXL_ERR_FLOW_NOT_FOUND);
    assert_status(mxlGetFlowDef(instance, absent, NULL, &size), MXL_ERR_FLOW_NOT_FOUND);
    test_flow_close(&flow);
}

static void test_calls_on_grains(void **state)
{
    struct test_flow video = test_flow_open(NULL, SMALL_VIDEO);
    struct test_flow audio = test_flow_open(NULL, test_audio_def(1));
    const struct test_flow wrong[] = {audio, {0}};

    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        BAD_READER(try_grain(wrong[i].reader, 0));
        BAD_WRITER(mxlFlowWriterGetGrainInfo(wrong[i].writer, 0, &grain));
        BAD_WRITER(mxlFlowWriterOpenGrain(wrong[i].writer, 0, &grain, &payload));
        BAD_WRITER(mxlFlowWriterCommitGrain(wrong[i].writer, &grain));
        BAD_WRITER(mxlFlowWriterCancelGrain(wrong[i].writer));
    }
    BAD(mxlFlowReaderGetGrain(video.reader, 0, 0, NULL, &payload));
    BAD(mxlFlowReaderGetGrain(video.reader, 0, 0, &grain, NULL));
    BAD(mxlFlowWriterGetGrainInfo(video.writer, 0, NULL));
    BAD(mxlFlowWriterOpenGrain(video.writer, 0, NULL, &payload));
    BAD(mxlFlowWriterOpenGrain(video.writer, 0, &grain, NULL));
    BAD(mxlFlowWriterOpenGrain(video.writer, MXL_UNDEFINED_INDEX, &grain, &payload));
    BAD(mxlFlowWriterCommitGrain(video.writer, NULL));
    BAD(mxlFlowWriterCommitGrain(video.writer, &(mxlGrainInfo){.index = MXL_UNDEFINED_INDEX}));
    test_flow_close(&video);
    test_flow_close(&audio);
}

static void test_calls_on_samples(void **state)
{
    struct test_flow video = test_flow_open(NULL, SMALL_VIDEO);
    struct test_flow audio = test_flow_open(NULL, test_audio_def(1));
    const struct test_flow wrong[] = {video, {0}};
    mxlMutableWrappedMultiBufferSlice window;

    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        BAD_READER(try_samples(wrong[i].reader, 0, 0));
        BAD_READER(mxlFlowReaderGetMaxReadLengthSamples(wrong[i].reader, &size));
        BAD_WRITER(mxlFlowWriterGetMaxWriteLengthSamples(wrong[i].writer, &size));
        BAD_WRITER(mxlFlowWriterOpenSamples(wrong[i].writer, 1, 1, &window));
        BAD_WRITER(mxlFlowWriterCommitSamples(wrong[i].writer));
        BAD_WRITER(mxlFlowWriterCancelSamples(wrong[i].writer));
    }
    BAD(mxlFlowReaderGetSamples(audio.reader, 0, 0, 0, NULL));
    BAD(mxlFlowReaderGetMaxReadLengthSamples(audio.reader, NULL));
    BAD(mxlFlowWriterGetMaxWriteLengthSamples(audio.writer, NULL));
    BAD(mxlFlowWriterOpenSamples(audio.writer, 1, 1, NULL));
    BAD(mxlFlowWriterOpenSamples(audio.writer, MXL_UNDEFINED_INDEX, 1, &window));
    test_flow_close(&video);
    test_flow_close(&audio);
}

static void test_calls_for_info_and_groups(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    mxlFlowSynchronizationGroup group;
    mxlFlowInfo info;

    BAD_READER(mxlFlowReaderGetInfo(NULL, &info));
    BAD_READER(mxlFlowReaderGetConfigInfo(NULL, &info.config));
    BAD_READER(mxlFlowReaderGetRuntimeInfo(NULL, &info.runtime));
    BAD(mxlFlowReaderGetInfo(flow.reader, NULL));
    BAD(mxlFlowReaderGetConfigInfo(flow.reader, NULL));
    BAD(mxlFlowReaderGetRuntimeInfo(flow.reader, NULL));

    BAD(mxlCreateFlowSynchronizationGroup(NULL, &group));
    BAD(mxlCreateFlowSynchronizationGroup(flow.instance, NULL));
    assert_ok(mxlCreateFlowSynchronizationGroup(flow.instance, &group));
    BAD(mxlFlowSynchronizationGroupAddReader(NULL, flow.reader));
    BAD_READER(mxlFlowSynchronizationGroupAddReader(group, NULL));
    BAD(mxlFlowSynchronizationGroupRemoveReader(group, NULL));
    BAD(mxlFlowSynchronizationGroupWaitForDataAt(NULL, 0, 0));
    BAD(mxlReleaseFlowSynchronizationGroup(NULL, group));
    BAD(mxlReleaseFlowSynchronizationGroup(flow.instance, NULL));
    assert_ok(mxlFlowSynchronizationGroupAddReader(group, flow.reader));
    test_flow_close(&flow);
}

TEST_MAIN(cmocka_unit_test(test_version_names_the_api_and_weft),
          cmocka_unit_test(test_tmpfs_is_told_from_the_rest),
          cmocka_unit_test(test_domain_must_be_a_folder), cmocka_unit_test(test_calls_on_a_domain),
          cmocka_unit_test(test_calls_on_grains), cmocka_unit_test(test_calls_on_samples),
          cmocka_unit_test(test_calls_for_info_and_groups))
