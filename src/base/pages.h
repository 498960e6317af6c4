/* Maps files as shared memory, in huge pages where the kernel can provide them. */
#pragma once

#include <stddef.h>

/* Like mmap with MAP_SHARED and an offset of 0, but aligns the address for huge pages. */
void *pages_map(int fd, size_t size, int protection, int flags);

/*
 * Moves as much as possible of a mapped tmpfs file into huge pages, which benefits every process
 * that maps it and takes no extra memory. It does nothing before Linux 6.1, on other file systems,
 * or when no huge page is free.
 */
void pages_enlarge(void *mapping, size_t size);

/*
 * Fills as much as possible of a sparse tmpfs file with huge pages. That takes a fraction of the
 * time of allocating small ones and enlarging them. It may leave any part unallocated.
 */
void pages_allocate_huge(int fd, size_t size);
