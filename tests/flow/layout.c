/* A domain's files, byte for byte as the MXL SDK has them, and what is made of damaged ones. */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include <weft/flow.h>

#include "checks.h"

enum {
    DATA_SIZE = 2064,
    GRAIN_SIZE = 256 * LINES,
    AT_HEAD = 200,
    AT_FUTEX = 2056,
};

static void put(uint8_t *bytes, size_t offset, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        bytes[offset + i] = (uint8_t)(value >> 8 * i);
}

static struct stat stat_of(const char *domain, const char *name)
{
    struct stat status;

    assert_int_equal(stat(flow_path(domain, name), &status), 0);
    return status;
}

static void expect_file(const char *domain, const char *name, const void *wanted, size_t size)
{
    size_t found;
    char *bytes = file_read(flow_path(domain, name), 1 << 20, &found);

    assert_non_null(bytes);
    assert_int_equal(found, size);
    assert_memory_equal(bytes, wanted, size);
    free(bytes);
}

static uint64_t epoch_of(const struct test_flow *flow, uint64_t index, size_t count)
{
    weft_flow_view view;

    assert_ok(weft_flow_read_begin(flow->reader, index, count, &view));
    return view.epoch;
}

/* Adds what all flows have to `data`, after one commit, and compares. */
static void expect_data(const struct test_flow *flow, uint8_t *data, uint32_t format, uint64_t rate,
                        uint32_t batch, uint64_t head)
{
    mxlFlowInfo info;

    assert_ok(mxlFlowReaderGetInfo(flow->reader, &info));
    put(data, 0, 4, 1);
    put(data, 4, 4, 2048);
    put(data, 8, 8, 0x7746554433221100);
    put(data, 16, 8, 0xffeeddccbbaa9988);
    put(data, 24, 4, format);
    put(data, 32, 8, rate);
    put(data, 40, 8, 1);
    put(data, 48, 4, batch);
    put(data, 52, 4, batch);
    put(data, 60, 4, UINT32_MAX);
    put(data, AT_HEAD, 8, head);
    put(data, 208, 8, info.runtime.lastWriteTime);
    put(data, 216, 8, info.runtime.lastReadTime);
    put(data, 2048, 8, stat_of(flow->domain, "data").st_ino);
    put(data, AT_FUTEX, 4, 1);
    assert_memory_equal(&info, data, sizeof info);
    put(data, 992, 8, epoch_of(flow, head, format == MXL_DATA_FORMAT_AUDIO));
    if (format == MXL_DATA_FORMAT_AUDIO) {
        /* The second list of gaps is in use, and has all that came before the first sample. */
        put(data, 1004, 4, 1);
        put(data, 1528, 4, 1);
        put(data, 1544, 8, SAMPLES - 1);
    }
    expect_file(flow->domain, "data", data, DATA_SIZE);
    assert_true(info.runtime.lastWriteTime > info.runtime.lastReadTime);
}

static void test_video_flow(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    uint8_t data[DATA_SIZE] = {0}, file[8192 + GRAIN_SIZE] = {0}, *payload;
    mxlGrainInfo grain;

    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 90000000003, &grain, &payload));
    memset(payload, 0xab, GRAIN_SIZE);
    grain.validSlices = 7;
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &grain));

    assert_int_equal(count_entries(flow.domain), 1);
    assert_int_equal(count_entries(flow_path(flow.domain, "")), 4);
    assert_int_equal(count_entries(flow_path(flow.domain, "grains")), RING);
    expect_file(flow.domain, "flow_def.json", SMALL_VIDEO, strlen(SMALL_VIDEO));
    expect_file(flow.domain, "access", "", 0);
    put(data, 136, 4, 256);
    put(data, 152, 4, RING);
    expect_data(&flow, data, 1, 50, LINES, 90000000003);

    put(file, 0, 4, 1);
    put(file, 4, 4, 4096);
    put(file, 8, 8, 90000000002);
    put(file, 20, 4, GRAIN_SIZE);
    put(file, 24, 2, LINES);
    put(file, 4096, 8, epoch_of(&flow, 90000000003, 0));
    put(file, 4104, 8, 90000000002);
    put(file, 4112, 4, 1);
    put(file, 4116, 4, 0x10000);
    expect_file(flow.domain, "grains/data.2", file, sizeof file);
    put(file, 8, 8, 90000000003);
    put(file, 4104, 8, 90000000003);
    put(file, 4116, 4, 0);
    put(file, 26, 2, 7);
    memset(file + 8192, 0xab, GRAIN_SIZE);
    expect_file(flow.domain, "grains/data.3", file, sizeof file);
    test_flow_close(&flow);
}

static void test_audio_flow(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(2));
    static uint8_t channels[2 * SAMPLES * 4];
    uint8_t data[DATA_SIZE] = {0};

    test_write_samples(flow.writer, SAMPLES + 1, 2);
    assert_int_equal(count_entries(flow_path(flow.domain, "")), 3);
    put(data, 136, 4, 2);
    put(data, 140, 4, SAMPLES);
    expect_data(&flow, data, 2, 48000, 480, SAMPLES + 1);

    for (size_t channel = 0; channel < 2; channel++)
        for (size_t index = SAMPLES - 1; index <= SAMPLES; index++)
            put(channels, (channel * SAMPLES + index % SAMPLES) * 4, 4,
                test_sample(index, channel));
    expect_file(flow.domain, "channels", channels, sizeof channels);
    test_flow_close(&flow);
}

static void test_modes_and_the_writers_lock(void **state)
{
    umask(0);
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    const int fd = open(flow_path(flow.domain, "data"), O_RDONLY);

    assert_int_equal(stat_of(flow.domain, "").st_mode & 0777, 0755);
    assert_int_equal(stat_of(flow.domain, "data").st_mode & 0777, 0664);
    assert_int_equal(stat_of(flow.domain, "access").st_mode & 0777, 0666);
    assert_int_equal(stat_of(flow.domain, "grains/data.9").st_mode & 0777, 0664);
    assert_int_equal(flock(fd, LOCK_EX | LOCK_NB), -1);

    /* This is all that makes a process on the SDK a writer. */
    assert_int_equal(flock(fd, LOCK_SH | LOCK_NB), 0);
    test_flow_close(&flow);
    assert_int_equal(count_entries(flow.domain), 1);
    close(fd);
}

static mxlStatus sleep_as_the_sdk(void *futex)
{
    return syscall(SYS_futex, futex, FUTEX_WAIT, 0, NULL, NULL, 0) ? MXL_ERR_UNKNOWN
                                                                   : MXL_STATUS_OK;
}

static void test_commit_wakes_the_futex_word(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    const int fd = open(flow_path(flow.domain, "data"), O_RDONLY);
    uint8_t *data = mmap(NULL, DATA_SIZE, PROT_READ, MAP_SHARED, fd, 0);
    struct waiter waiter;

    waiter_start(&waiter, sleep_as_the_sdk, data + AT_FUTEX);
    write_grains(flow.writer, 1, 1);
    assert_ok(waiter_finish(&waiter));
    munmap(data, DATA_SIZE);
    close(fd);
    test_flow_close(&flow);
}

static uint64_t last_read_time(const struct test_flow *flow)
{
    mxlFlowRuntimeInfo runtime;

    assert_ok(mxlFlowReaderGetRuntimeInfo(flow->reader, &runtime));
    return runtime.lastReadTime;
}

static void test_last_read_time_follows_the_access_file(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    struct test_flow second = test_flow_open(flow.domain, SMALL_VIDEO);
    const struct timespec as_the_sdk[] = {{0, UTIME_NOW}, {0, UTIME_OMIT}};

    test_flow_close(&second);
    write_grains(flow.writer, 1, 1);
    uint64_t before = mxlGetTime();
    expect_good(flow.reader, 1);
    EVENTUALLY(last_read_time(&flow) >= before);

    before = mxlGetTime();
    assert_int_equal(utimensat(AT_FDCWD, flow_path(flow.domain, "access"), as_the_sdk, 0), 0);
    EVENTUALLY(last_read_time(&flow) >= before);
    test_flow_close(&flow);
}

static void test_what_an_sdk_writer_leaves_is_not_taken_as_good(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    mxlGrainInfo grain;
    uint8_t *payload;

    /* It skips to 55, and opens 56, with no change to any count. */
    write_grains(flow.writer, 37, 46);
    patch_file(flow.domain, "data", AT_HEAD, &(uint64_t){55}, 8);
    patch_file(flow.domain, "grains/data.6", 8, &(uint64_t){56}, 8);
    expect_skipped(flow.reader, 52);
    assert_status(try_grain(flow.reader, 46), TOO_LATE);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 56, &grain, &payload));
    assert_int_equal(grain.validSlices, 0);
    test_flow_close(&flow);
}

/* Nobody may open it while it has a writer, and the next writer after that replaces it. */
static void expect_damaged(const char *domain, const char *definition, const char *name)
{
    const int writer = open(flow_path(domain, "data"), O_RDONLY);

    assert_int_equal(flock(writer, LOCK_SH), 0);
    assert_refused(try_reader(domain), MXL_ERR_FLOW_INVALID, flow_path(domain, name));
    assert_status(try_writer(domain, definition, NULL), MXL_ERR_FLOW_INVALID);
    close(writer);
    assert_ok(try_writer(domain, definition, NULL));
    assert_int_equal(count_entries(domain), 0);
}

static void test_files_cut_short_are_refused(void **state)
{
    const char *video = SMALL_VIDEO, *audio = test_audio_def(1), *domain = test_folder();
    const struct {
        const char *definition, *name;
        off_t size;
    } cases[] = {
        {video, "data", 0},
        {video, "data", DATA_SIZE - 1},
        {video, "grains/data.0", 0},
        {video, "grains/data.0", 8192},
        {video, "grains/data.9", 8192 + GRAIN_SIZE - 1},
        {audio, "channels", 0},
        {audio, "channels", SAMPLES * 4 - 1},
        {test_def_with(audio, "bit_depth", "64"), "channels", (off_t)SAMPLES * 4},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        crash_writer(domain, cases[i].definition, 1000);
        assert_int_equal(truncate(flow_path(domain, cases[i].name), cases[i].size), 0);
        expect_damaged(domain, cases[i].definition, cases[i].name);
    }
}

static void test_impossible_headers_are_refused(void **state)
{
    const char *video = SMALL_VIDEO, *audio = test_audio_def(1), *domain = test_folder();
    const struct {
        const char *definition, *name;
        off_t offset;
        uint32_t value;
    } cases[] = {
        {video, "data", 0, 2},
        {video, "data", 24, 9},
        {video, "data", 32, 0},
        {video, "data", 40, 0},
        {video, "data", 56, 1},
        {video, "data", 152, 0},
        {video, "data", 152, 1u << 31},
        {audio, "data", 136, 0},
        {audio, "data", 136, 1u << 31},
        {audio, "data", 140, 0},
        {video, "grains/data.0", 20, 1u << 31},
        {video, "grains/data.0", 24, 0},
        {video, "grains/data.5", 0, 7},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        crash_writer(domain, cases[i].definition, 1000);
        patch_file(domain, cases[i].name, cases[i].offset, &cases[i].value, 4);
        expect_damaged(domain, cases[i].definition, cases[i].name);
    }
}

static void test_missing_grain_or_a_pipe_is_refused(void **state)
{
    const char *domain = test_folder();

    for (int as_pipe = 0; as_pipe < 2; as_pipe++) {
        crash_writer(domain, SMALL_VIDEO, 1000);
        assert_int_equal(unlink(flow_path(domain, "grains/data.4")), 0);
        assert_true(!as_pipe || mkfifo(flow_path(domain, "grains/data.4"), 0666) == 0);
        expect_damaged(domain, SMALL_VIDEO, "grains/data.4");
    }
}

static void test_flow_reads_without_its_definition(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    assert_int_equal(truncate(flow_path(flow.domain, "flow_def.json"), 10), 0);
    assert_ok(try_reader(flow.domain));
    assert_ok(try_writer(flow.domain, SMALL_VIDEO, NULL));
    test_flow_close(&flow);
}

TEST_MAIN(cmocka_unit_test(test_video_flow), cmocka_unit_test(test_audio_flow),
          cmocka_unit_test(test_modes_and_the_writers_lock),
          cmocka_unit_test(test_commit_wakes_the_futex_word),
          cmocka_unit_test(test_last_read_time_follows_the_access_file),
          cmocka_unit_test(test_what_an_sdk_writer_leaves_is_not_taken_as_good),
          cmocka_unit_test(test_files_cut_short_are_refused),
          cmocka_unit_test(test_impossible_headers_are_refused),
          cmocka_unit_test(test_missing_grain_or_a_pipe_is_refused),
          cmocka_unit_test(test_flow_reads_without_its_definition))
