/* Allocates large buffers of which most may never be used. */
#pragma once

#include <sys/mman.h>

#include "base/error.h"

/*
 * Returns zeroed pages that take no memory until they are touched, or NULL with a last error. The
 * caller frees them with munmap.
 */
static inline void *memory_reserve(size_t size)
{
    void *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (base == MAP_FAILED)
        return FAIL(NULL, "cannot allocate %zu bytes: %m", size);
    madvise(base, size, MADV_NOHUGEPAGE); /* or one touch would cost 2 MiB */
    return base;
}
