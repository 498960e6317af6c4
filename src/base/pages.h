/* Shared mappings of files, in huge pages where the kernel has them. */
#ifndef WEFT_BASE_PAGES_H
#define WEFT_BASE_PAGES_H

#include <stddef.h>

/* As mmap(2) with MAP_SHARED, from the file's start, at an address that huge pages can serve. */
void *pages_map(int fd, size_t size, int protection, int flags);

/*
 * Moves what fits of a tmpfs file's mapping into huge pages, for all who use the file. It takes no
 * more memory, and does nothing before Linux 6.1, on other file systems, or with no such page free.
 */
void pages_enlarge(void *mapping, size_t size);

#endif
