/* Mappings that huge pages can serve. */
#include "support/test.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/pages.h"

enum {
    HUGE_PAGE = 2 << 20,
    FRAME = 8192 + 5529600,
};

static int file_of(size_t size)
{
    const int fd = memfd_create("pages", 0);

    assert_int_equal(ftruncate(fd, size), 0);
    return fd;
}

static bool is_mapped(uint8_t *address)
{
    const size_t page = sysconf(_SC_PAGESIZE);

    return msync(address - (uintptr_t)address % page, 1, MS_ASYNC) == 0;
}

static void test_a_large_one_is_aligned_and_leaves_nothing_reserved(void **state)
{
    const int fd = file_of(FRAME);
    uint8_t *mapping = pages_map(fd, FRAME, PROT_READ, 0);

    assert_int_equal((uintptr_t)mapping % HUGE_PAGE, 0);
    assert_true(is_mapped(mapping + FRAME - 1));
    assert_false(is_mapped(mapping + FRAME + sysconf(_SC_PAGESIZE) - 1));
    close(fd);
    assert_ptr_equal(pages_map(fd, FRAME, PROT_READ, 0), MAP_FAILED);
    assert_int_equal(errno, EBADF);
}

static void test_enlarging_changes_nothing_that_others_see(void **state)
{
    const int fd = file_of(FRAME);
    uint8_t *writer = pages_map(fd, FRAME, PROT_READ | PROT_WRITE, MAP_POPULATE);
    const uint8_t *reader = mmap(NULL, FRAME, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);

    memset(writer, 1, FRAME);
    pages_enlarge(writer, FRAME);
    writer[HUGE_PAGE] = 2;
    assert_int_equal(reader[0] + reader[HUGE_PAGE] + reader[FRAME - 1], 4);
    assert_int_equal(lseek(fd, 0, SEEK_END), FRAME);
}

TEST_MAIN(cmocka_unit_test(test_a_large_one_is_aligned_and_leaves_nothing_reserved),
          cmocka_unit_test(test_enlarging_changes_nothing_that_others_see))
