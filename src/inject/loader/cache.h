/* The loader's cache, ld.so.cache. */
#ifndef WEFT_INJECT_LOADER_CACHE_H
#define WEFT_INJECT_LOADER_CACHE_H

#include "inject/common/arena.h"

enum {
    CACHE_SIZE_LIMIT = 64 << 20
};

/*
 * Adds each name's struct list of paths, best first, to `cache`. Like the loader, it passes over
 * what it cannot use. The strings stay in `file`, which must have a NUL after its end.
 */
void cache_index(struct map *cache, const char *file, size_t size);

#endif
