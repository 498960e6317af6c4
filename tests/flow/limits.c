/* Domains that are read-only or full, and processes that are short of something. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks.h"

static bool write_text(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY);
    const bool written = write(fd, text, strlen(text)) > 0;

    close(fd);
    return written;
}

/* A tmpfs that only this process sees. */
static const char *own_tmpfs(const char *options)
{
    const char *folder = test_folder();
    char user[32], group[32];

    snprintf(user, sizeof user, "0 %u 1", geteuid());
    snprintf(group, sizeof group, "0 %u 1", getegid());
    if ((unshare(CLONE_NEWNS) != 0 &&
         (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
          !write_text("/proc/self/setgroups", "deny") || !write_text("/proc/self/uid_map", user) ||
          !write_text("/proc/self/gid_map", group))) ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", folder, "tmpfs", 0, options) != 0)
        test_skip("cannot mount a tmpfs in a namespace: %s", strerror(errno));
    return folder;
}

static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;

    assert_int_equal(getrlimit(resource, &limit), 0);
    const rlim_t before = limit.rlim_cur;
    limit.rlim_cur = value;
    assert_int_equal(setrlimit(resource, &limit), 0);
    return before;
}

static void test_read_only_mount_can_be_read(void **state)
{
    const char *domain = own_tmpfs(""), *view = test_folder();
    struct test_flow flow = test_flow_open(domain, SMALL_VIDEO);
    mxlFlowReader reader;
    bool active;

    crash_writer(domain, test_def_numbered(SMALL_VIDEO, 1), 1);
    assert_int_equal(mount(domain, view, NULL, MS_BIND, NULL), 0);
    assert_int_equal(mount(NULL, view, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL), 0);
    mxlInstance instance = mxlCreateInstance(view, NULL);
    assert_ok(mxlCreateFlowReader(instance, flow.id, NULL, &reader));
    write_grains(flow.writer, 5, 5);
    expect_good(reader, 5);
    assert_ok(mxlIsFlowActive(instance, flow.id, &active));
    assert_true(active);

    assert_refused(try_writer(view, SMALL_VIDEO, NULL), MXL_ERR_PERMISSION_DENIED, "Read-only");
    assert_status(try_writer(view, test_def_numbered(SMALL_VIDEO, 2), NULL),
                  MXL_ERR_PERMISSION_DENIED);
    assert_ok(mxlGarbageCollectFlows(instance));
    assert_int_equal(count_entries(domain), 2);
    assert_ok(mxlDestroyInstance(instance));
    test_flow_close(&flow);
    assert_int_equal(umount(view) | umount(domain), 0);
}

static bool read_but_fail_to_write(const char *domain)
{
    if (geteuid() == 0)
        assert_int_equal(setuid(65534), 0);
    assert_ok(try_reader(domain));
    assert_refused(try_writer(domain, test_def_numbered(SMALL_VIDEO, 1), NULL),
                   MXL_ERR_PERMISSION_DENIED, domain);
    return true;
}

static void test_unwritable_domain_can_be_read(void **state)
{
    umask(022);
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);

    assert_int_equal(chmod(flow.domain, 0555), 0);
    finish_child(start_child(read_but_fail_to_write, flow.domain));
    assert_int_equal(chmod(flow.domain, 0755), 0);
    test_flow_close(&flow);
}

/* Whatever runs out, and wherever, the flow is whole or not there. */
static void expect_whole_or_nothing(const char *option, unsigned first, unsigned step)
{
    const char *domain = own_tmpfs("size=1m,nr_inodes=100");
    unsigned refusals = 0;

    for (;; refusals++) {
        char options[64];

        snprintf(options, sizeof options, "%s=%u", option, first + refusals * step);
        assert_int_equal(mount(NULL, domain, NULL, MS_REMOUNT, options), 0);
        if (try_writer(domain, SMALL_VIDEO, NULL) == MXL_STATUS_OK)
            break;
        assert_contains(weft_last_error(), "o space");
        assert_int_equal(count_entries(domain), 0);
    }
    assert_true(refusals > 2);

    struct test_flow flow = test_flow_open(domain, SMALL_VIDEO);
    write_grains(flow.writer, 1, RING);
    test_flow_close(&flow);
    assert_int_equal(count_entries(domain), 0);
    assert_int_equal(umount(domain), 0);
}

static void test_domain_short_of_bytes(void **state)
{
    expect_whole_or_nothing("size", 4096, 4096);
}

static void test_domain_short_of_inodes(void **state)
{
    expect_whole_or_nothing("nr_inodes", 1, 1);
}

static void test_flow_is_allocated_up_front(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_audio_def(16));
    struct stat file;

    assert_int_equal(stat(flow_path(flow.domain, "channels"), &file), 0);
    assert_true(file.st_blocks * 512 >= file.st_size);
    test_flow_close(&flow);
}

static void test_200_flows_fit_in_1024_descriptors(void **state)
{
    const char *domain = test_folder();
    static struct test_flow flows[200];

    set_limit(RLIMIT_NOFILE, 1024);
    const size_t descriptors = count_entries("/proc/self/fd");
    for (unsigned i = 0; i < COUNT_OF(flows); i++)
        flows[i] = test_flow_open(domain, test_def_numbered(test_data_def(), i));
    assert_true(count_entries("/proc/self/fd") <= descriptors + 2 * COUNT_OF(flows) + 2);

    /* That is more instances than a user may have of inotify, and the last is watched too. */
    struct test_flow *last = &flows[COUNT_OF(flows) - 1];
    const uint64_t before = mxlGetTime();
    mxlFlowRuntimeInfo runtime;
    write_grains(last->writer, 1, 1);
    expect_good(last->reader, 1);
    EVENTUALLY(mxlFlowReaderGetRuntimeInfo(last->reader, &runtime) == MXL_STATUS_OK &&
               runtime.lastReadTime >= before);

    for (size_t i = 0; i < COUNT_OF(flows); i++)
        test_flow_close(&flows[i]);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    assert_int_equal(count_entries(domain), 0);
}

static void test_lack_of_descriptors_is_named(void **state)
{
    const char *domain = test_folder(), *definition = SMALL_VIDEO;
    const int lowest_free = dup(STDERR_FILENO);

    close(lowest_free);
    for (int spare = 0; spare < 2; spare++) {
        const rlim_t before = set_limit(RLIMIT_NOFILE, lowest_free + spare);
        const mxlStatus status = try_writer(domain, definition, NULL);

        set_limit(RLIMIT_NOFILE, before);
        assert_refused(status, MXL_ERR_UNKNOWN, "ulimit -n");
        assert_int_equal(count_entries(domain), 0);
    }
}

static void test_limit_on_file_size_is_named(void **state)
{
    const char *domain = test_folder(), *definition = SMALL_VIDEO;
    const rlim_t before = set_limit(RLIMIT_FSIZE, 8192);
    const mxlStatus status = try_writer(domain, definition, NULL);

    set_limit(RLIMIT_FSIZE, before);
    assert_refused(status, MXL_ERR_UNKNOWN, "ulimit -f");
    assert_int_equal(count_entries(domain), 0);
}

TEST_MAIN(cmocka_unit_test(test_read_only_mount_can_be_read),
          cmocka_unit_test(test_unwritable_domain_can_be_read),
          cmocka_unit_test(test_domain_short_of_bytes),
          cmocka_unit_test(test_domain_short_of_inodes),
          cmocka_unit_test(test_flow_is_allocated_up_front),
          cmocka_unit_test(test_200_flows_fit_in_1024_descriptors),
          cmocka_unit_test(test_lack_of_descriptors_is_named),
          cmocka_unit_test(test_limit_on_file_size_is_named))
