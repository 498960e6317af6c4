/*
 * Finds a loader's trusted directories and its cache among the strings of its file, without running
 * it. These paths are compiled in, and in a stack such as EESSI they differ from the host's.
 */
#include "inject/loader/loader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "inject/common/path.h"

enum {
    PRELOAD_SIZE_LIMIT = 1 << 16
};

const char *loader_locate(const struct loader *loader, const char *path)
{
    return *loader->root && path[0] == '/' ? arena_format("%s%s", loader->root, path) : path;
}

/* Returns NULL for anything but a regular file, since reading a pipe would wait for ever. */
static char *read_own_file(const struct loader *loader, const char *path, size_t limit,
                           size_t *size)
{
    const char *file = path_to_open(loader_locate(loader, path));
    struct stat status;

    return stat(file, &status) == 0 && S_ISREG(status.st_mode) ? file_read(file, limit, size)
                                                               : NULL;
}

/* An absent or unreadable cache is ignored, as the loader ignores it. */
static void read_cache(struct loader *loader, const char *path)
{
    size_t size;
    char *file = read_own_file(loader, path, CACHE_SIZE_LIMIT, &size);

    if (file)
        cache_index(&loader->cache, memcpy(arena_alloc(size + 1), file, size), size);
    free(file);
}

static void read_preloads(struct loader *loader, const char *path)
{
    char *text = read_own_file(loader, path, PRELOAD_SIZE_LIMIT, NULL);
    const struct list lines = list_split(text ? text : "", "\n");

    free(text);
    FOR_EACH (char, line, &lines) {
        *strchrnul(line, '#') = '\0';
        const struct list names = list_split(line, ": \t");
        list_append(&loader->preloads, &names);
    }
}

/* The absolute path that the string from `start` to `end` ends with, or NULL. */
static const char *path_in(const char *start, const char *end)
{
    const char *text = end;

    while (text > start && isprint((unsigned char)text[-1]))
        text--;
    return end - text > 2 ? memchr(text, '/', (size_t)(end - text - 2)) : NULL;
}

/* The trusted directories are the longest series of strings that start and end with a slash. */
static void scan_strings(struct loader *loader)
{
    const char *start = loader->elf->bytes, *limit = start + loader->elf->size;
    struct list run = {0};
    size_t run_size = 0, best_size = 0;

    for (const char *end; (end = memchr(start, 0, (size_t)(limit - start))); start = end + 1) {
        const char *path = path_in(start, end);
        if (path == start && strcmp(basename(path), "ld.so.cache") == 0)
            read_cache(loader, path);
        if (path == start && strcmp(basename(path), "ld.so.preload") == 0)
            read_preloads(loader, path);
        if (!path || end[-1] != '/') {
            run = (struct list){0};
            run_size = 0;
            continue;
        }
        list_add(&run, path_absolute(loader_locate(loader, path)));
        run_size += (size_t)(end - path);
        if (run_size > best_size) {
            best_size = run_size;
            loader->folders = run;
        }
    }
}

/* $LIB is the end of the directory that libc was built for: lib64, or lib/x86_64-linux-gnu. */
static const char *lib_of(const char *folder)
{
    const char *lib = "lib";

    for (const char *at = folder; (at = strstr(at, "/lib"));)
        lib = ++at;
    return lib;
}

const struct loader *loader_open(const char *path)
{
    static struct map known;
    struct loader *loader = map_get(&known, path);

    if (loader)
        return loader;
    loader = ARENA_NEW(struct loader);
    loader->path = path;
    loader->root = path_image(path);
    loader->elf = elf_file_open(path, NULL);
    if (!loader->elf)
        return NULL;
    if (!list_has_text(&loader->elf->versions, "GLIBC_PRIVATE") || loader->elf->needed.count)
        return FAIL(NULL, "%s is not glibc's loader, the only one that Weft knows", path);
    scan_strings(loader);
    const char *first = loader->folders.count ? loader->folders.items[0] : loader->root;
    loader->lib = lib_of(first + strlen(loader->root));
    map_put(&known, path, loader);
    return loader;
}

const struct loader *loader_of_host(void)
{
    /* /bin/sh comes first, because `weft` itself may have been built for the stack's loader. */
    const struct elf_file *program = elf_file_open("/bin/sh", NULL);

    if (!program || !program->interpreter)
        program = elf_file_open("/proc/self/exe", NULL);
    if (!program || !program->interpreter)
        return FAIL(NULL, "/bin/sh does not name the host's loader");
    return loader_open(program->interpreter);
}
