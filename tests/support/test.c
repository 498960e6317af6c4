/* Runs the cases of one test program, and cleans up after them. */
#include "support/test.h"

#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/tree.h"

enum {
    EXIT_SKIPPED = 77,
    MAX_FOLDERS = 1024,
};

static char root[] = "/dev/shm/weft-test.XXXXXX";
static char folders[MAX_FOLDERS][64];
static size_t folder_count;
static bool skipped;
static void (*at_end)(void);

void test_at_end(void (*cleanup)(void))
{
    at_end = cleanup;
}

void test_skip(const char *why, ...)
{
    va_list arguments;

    va_start(arguments, why);
    fputs("skipped: ", stdout);
    vprintf(why, arguments);
    putchar('\n');
    va_end(arguments);
    skipped = true;
    skip();
    abort();
}

void test_cap(void)
{
#ifndef WEFT_IS_SANITIZED
    assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){128 << 20, 128 << 20}), 0);
    assert_int_equal(setrlimit(RLIMIT_CPU, &(struct rlimit){10, 10}), 0);
#endif
}

const char *test_folder(void)
{
    assert_true(folder_count < MAX_FOLDERS);
    if (folder_count == 0) {
        assert_non_null(mkdtemp(root));
        assert_int_equal(chmod(root, 0755), 0);
    }
    char *folder = folders[folder_count++];
    snprintf(folder, sizeof folders[0], "%s/%zu", root, folder_count);
    assert_int_equal(mkdir(folder, 0755), 0);
    return folder;
}

/*
 * Gives the case a network with only loopback, if it may. There no other test can take a port while
 * its owner restarts. WEFT_TEST_NODE names a device of the host's, which would be out of reach.
 */
static bool isolate(void)
{
    if (getenv("WEFT_TEST_NODE") || unshare(CLONE_NEWNET) != 0)
        return true;

    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    const bool is_up =
        ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    if (!is_up)
        perror("cannot bring loopback up");
    close(fd);
    return is_up;
}

int test_main(int argc, char **argv, const struct CMUnitTest *cases, size_t count)
{
    if (argc > 1) {
        while (count > 0 && strcmp(cases->name + strlen("test_"), argv[1]) != 0) {
            cases++;
            count--;
        }
        if (count == 0) {
            fprintf(stderr, "%s has no case %s\n", argv[0], argv[1]);
            return EXIT_FAILURE;
        }
        count = 1;
    }

    if (!isolate())
        return EXIT_FAILURE;

    const int failures = _cmocka_run_group_tests(argv[0], cases, count, NULL, NULL);
    if (at_end)
        at_end();
    if (folder_count > 0)
        tree_remove(root);
    if (failures > 0)
        return EXIT_FAILURE;
    return skipped && count == 1 ? EXIT_SKIPPED : EXIT_SUCCESS;
}
