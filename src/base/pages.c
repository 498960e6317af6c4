#include "base/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* The size with 4 KiB base pages. With larger base pages, a huge page exceeds any grain. */
#define HUGE_PAGE ((size_t)2 << 20)

void *pages_map(int fd, size_t size, int protection, int flags)
{
    if (size < HUGE_PAGE)
        return mmap(NULL, size, protection, MAP_SHARED | flags, fd, 0);

    const size_t page = (size_t)sysconf(_SC_PAGESIZE), length = howmany(size, page) * page;
    uint8_t *room = mmap(NULL, length + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return MAP_FAILED;

    const size_t lead = -(uintptr_t)room % HUGE_PAGE;
    void *mapping = mmap(room + lead, size, protection, MAP_SHARED | MAP_FIXED | flags, fd, 0);
    const int error = errno;
    if (mapping == MAP_FAILED) {
        munmap(room, length + HUGE_PAGE);
    } else {
        munmap(room, lead);
        munmap(room + lead + length, HUGE_PAGE - lead);
    }
    errno = error;
    return mapping;
}

void pages_enlarge(void *mapping, size_t size)
{
    if (size >= HUGE_PAGE)
        madvise(mapping, size, MADV_COLLAPSE);
}

/* The kernel passes over a huge page's worth that has no page at all. */
void pages_allocate_huge(int fd, size_t size)
{
    void *mapping = size < HUGE_PAGE ? MAP_FAILED : pages_map(fd, size, PROT_READ | PROT_WRITE, 0);

    if (mapping == MAP_FAILED)
        return;
    for (size_t at = 0; at + HUGE_PAGE <= size; at += HUGE_PAGE)
        fallocate(fd, 0, (off_t)at, 1);
    pages_enlarge(mapping, size);
    munmap(mapping, size);
}
