/* The loader's cache, ld.so.cache. */
#pragma once

#include "inject/common/arena.h"

enum {
    CACHE_SIZE_LIMIT = 64 << 20
};

/*
 * Maps each library name in the cache `file` to a struct list of paths, best first. Unusable
 * entries are skipped, as the loader does. The strings point into `file`, which a NUL must follow.
 */
void cache_index(struct map *cache, const char *file, size_t size);
