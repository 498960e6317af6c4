/* ld.so.cache. Each name and path that is taken lies in the file, and can be a file's name. */
#include <limits.h>
#include <search.h>

#include "fuzz/harness/fuzz.h"
#include "inject/loader/loader.h"

enum {
    HEADER_SIZE = 48,
    ENTRY_SIZE = 24,
};

static void keep(void *node)
{
}

bool fuzz_one(const char *data, size_t size)
{
    struct map cache = {0};
    bool taken = false;

    cache_index(&cache, data, size);
    for (const char *name = data; name < data + size; name++) {
        const struct list *paths = map_get(&cache, name);
        if (!paths)
            continue;
        REQUIRE(strlen(name) < PATH_MAX && paths->count > 0);
        FOR_EACH (const char, path, paths)
            REQUIRE(path >= data && path < data + size && strlen(path) < PATH_MAX);
        taken = true;
    }
    tdestroy(cache.root, keep);
    arena_clear();
    return taken;
}

/* Two builds of one library, of which the first is for some processors only. */
static void seed_after(const char *older_format)
{
    static const char strings[] = "/lib/v3/liba.so\0/lib/liba.so";
    const uint32_t at = HEADER_SIZE + 2 * ENTRY_SIZE;
    const uint32_t rest[] = {2, sizeof strings, 2,     0,       0,       0, 0, 0x303, at + 8, at, 0,
                             0, 1 << 30,        0x303, at + 21, at + 16, 0, 0, 0};
    struct fuzz_draft draft = {0};

    fuzz_put_bytes(&draft, older_format, strlen(older_format));
    fuzz_put_bytes(&draft, "glibc-ld.so.cache1.1", 20);
    fuzz_put_bytes(&draft, rest, sizeof rest);
    fuzz_put_bytes(&draft, strings, sizeof strings);
    fuzz_seed(draft.data, draft.size);
}

void fuzz_seeds(void)
{
    seed_after("");
    seed_after("ld.so-1.7.0");
}
