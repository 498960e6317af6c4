/* Shorthands for reading, for looking at a domain's files, and for other processes and threads. */
#include "checks.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

mxlStatus try_grain(mxlFlowReader reader, uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    return mxlFlowReaderGetGrainNonBlocking(reader, index, &grain, &payload);
}

mxlStatus try_samples(mxlFlowReader reader, uint64_t index, size_t count)
{
    mxlWrappedMultiBufferSlice window;

    return mxlFlowReaderGetSamplesNonBlocking(reader, index, count, &window);
}

mxlStatus try_writer(const char *domain, const char *definition, const char *options)
{
    mxlInstance instance = mxlCreateInstance(domain, NULL);
    mxlFlowWriter writer;

    const mxlStatus status =
        mxlCreateFlowWriter(instance, definition, options, &writer, NULL, NULL);
    assert_ok(mxlDestroyInstance(instance));
    return status;
}

mxlStatus try_reader(const char *domain)
{
    mxlInstance instance = mxlCreateInstance(domain, NULL);
    mxlFlowReader reader;

    const mxlStatus status = mxlCreateFlowReader(instance, TEST_FLOW_ID, NULL, &reader);
    assert_ok(mxlDestroyInstance(instance));
    return status;
}

void expect_good(mxlFlowReader reader, uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_ok(mxlFlowReaderGetGrainNonBlocking(reader, index, &grain, &payload));
    assert_int_equal(grain.index, index);
    assert_int_equal(grain.flags, 0);
    assert_int_equal(grain.validSlices, grain.totalSlices);
    assert_true(test_grain_is_right(&grain, payload));
}

void expect_skipped(mxlFlowReader reader, uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_status(mxlFlowReaderGetGrainNonBlocking(reader, index, &grain, &payload), TOO_LATE);
    assert_ok(mxlFlowReaderGetGrainSliceNonBlocking(reader, index, 1, &grain, &payload));
    assert_int_equal(grain.index, index);
    assert_int_equal(grain.flags, MXL_GRAIN_FLAG_INVALID);
    assert_int_equal(grain.validSlices, 0);
}

void write_grains(mxlFlowWriter writer, uint64_t first, uint64_t last)
{
    for (uint64_t index = first; index <= last; index++)
        test_write_grain(writer, index, WHOLE);
}

const char *flow_path(const char *domain, const char *name)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" TEST_FLOW_ID ".mxl-flow/%s", domain, name);
    return path;
}

void patch_file(const char *domain, const char *name, off_t offset, const void *bytes, size_t size)
{
    const int fd = open(flow_path(domain, name), O_WRONLY);

    assert_int_equal(pwrite(fd, bytes, size, offset), size);
    close(fd);
}

void set_domain_options(const char *domain, const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/options.json", domain);
    assert_true(file_replace(path, text, strlen(text), 0644));
}

size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    size_t count = 0;

    assert_non_null(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2;
}

/* A failed assertion must end the child, not go on with the parent's cases in it. */
static pid_t fork_checked(void)
{
    fflush(NULL);
    const pid_t child = fork();

    assert_true(child >= 0);
    if (child == 0)
        setenv("CMOCKA_TEST_ABORT", "1", 1);
    return child;
}

void expect_progress(struct progress *progress, uint64_t head)
{
    if (progress->deadline == 0 || head != progress->head)
        *progress = (struct progress){head, clock_deadline(PATIENCE_NS)};
    assert_true(clock_now_ns() < progress->deadline);
}

void crash_writer(const char *domain, const char *definition, uint64_t index)
{
    const pid_t child = fork_checked();
    int status;

    if (child == 0) {
        const struct test_flow flow = test_flow_open(domain, definition);

        if (flow.config.common.format == MXL_DATA_FORMAT_AUDIO)
            test_write_samples(flow.writer, index, 480);
        else
            test_write_grain(flow.writer, index, WHOLE);
        raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

pid_t start_child(bool (*body)(const char *domain), const char *domain)
{
    const pid_t child = fork_checked();

    if (child == 0)
        _exit(body(domain) ? EXIT_SUCCESS : EXIT_FAILURE);
    return child;
}

void finish_child(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void *run_waiter(void *argument)
{
    struct waiter *waiter = argument;

    waiter->id = gettid();
    waiter->status = waiter->call(waiter->argument);
    waiter->done = true;
    return NULL;
}

static bool is_asleep(pid_t thread)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    char *text = file_read(path, 4096, NULL);
    const bool asleep = text && strstr(text, ") S ");
    free(text);
    return asleep;
}

void waiter_expect_asleep(struct waiter *waiter)
{
    EVENTUALLY(waiter->done || is_asleep(waiter->id));
    assert_false(waiter->done);
}

void waiter_start(struct waiter *waiter, mxlStatus (*call)(void *argument), void *argument)
{
    *waiter = (struct waiter){.call = call, .argument = argument};
    assert_int_equal(pthread_create(&waiter->thread, NULL, run_waiter, waiter), 0);
    waiter_expect_asleep(waiter);
}

mxlStatus waiter_finish(struct waiter *waiter)
{
    EVENTUALLY(waiter->done);
    assert_int_equal(pthread_join(waiter->thread, NULL), 0);
    return waiter->status;
}
