/* Reads the format that glibc has had since 2.2, as sysdeps/generic/dl-cache.h lays it out. */
#include "inject/loader/loader.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

/* An older format may come first. Offsets count from this header. */
static const char magic[] = "glibc-ld.so.cache1.1";

struct cache_header {
    char magic[sizeof magic - 1];
    uint32_t count;
    uint32_t unread[6];
};

struct cache_entry {
    uint32_t flags, name, path, unread;
    uint64_t hwcaps;
};

static bool is_path(const char *start, size_t size, uint32_t offset)
{
    return offset < size && strnlen(start + offset, PATH_MAX) < PATH_MAX;
}

void cache_index(struct map *cache, const char *file, size_t size)
{
    const char *start = memmem(file, size, magic, strlen(magic));
    struct cache_header header;
    struct cache_entry entry;

    size = start ? size - (size_t)(start - file) : 0;
    if (size < sizeof header)
        return;
    memcpy(&header, start, sizeof header);
    for (size_t i = 0; i < MIN(header.count, (size - sizeof header) / sizeof entry); i++) {
        memcpy(&entry, start + sizeof header + i * sizeof entry, sizeof entry);
        if (entry.hwcaps || !is_path(start, size, entry.name) || !is_path(start, size, entry.path))
            continue;
        struct list *paths = map_get(cache, start + entry.name);
        if (!paths) {
            paths = ARENA_NEW(struct list);
            map_put(cache, start + entry.name, paths);
        }
        list_add(paths, start + entry.path);
    }
}
