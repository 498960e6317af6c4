/* Runs the cases of one test program, and cleans up after them. */
#include "support/test.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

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

    const int failures = _cmocka_run_group_tests(argv[0], cases, count, NULL, NULL);
    if (at_end)
        at_end();
    if (folder_count > 0)
        tree_remove(root);
    if (failures > 0)
        return EXIT_FAILURE;
    return skipped && count == 1 ? EXIT_SKIPPED : EXIT_SUCCESS;
}
