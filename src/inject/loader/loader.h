/* Where one copy of ld.so searches: its own settings, its cache, and the RPATH of each file. */
#pragma once

#include "inject/elf/elf_file.h"

struct loader {
    const char *path;
    const struct elf_file *elf;
    const char *root;     /* the image that it is in, or "" */
    struct list folders;  /* char: the trusted directories, searched last */
    struct list preloads; /* char: from its ld.so.preload */
    struct map cache;     /* from its ld.so.cache: a name's struct list of paths, as written */
    const char *lib;      /* what $LIB stands for */
};

/* Returns NULL, with a last error, if `path` is not a glibc loader. */
const struct loader *loader_open(const char *path);

/* The loader of the host's own programs. */
const struct loader *loader_of_host(void);

/* Where an absolute `path` that the loader is given lies, seen from outside its image. */
const char *loader_locate(const struct loader *loader, const char *path);

/* ---- cache.c: the loader's cache, ld.so.cache ---- */

enum {
    CACHE_SIZE_LIMIT = 64 << 20
};

/*
 * Maps each library name in the cache `file` to a struct list of paths, best first. Unusable
 * entries are skipped, as the loader does. The strings point into `file`, which a NUL must follow.
 */
void cache_index(struct map *cache, const char *file, size_t size);

/* ---- rpath.c: expands RPATH and RUNPATH entries, and caches their listings ---- */

struct folder_listing {
    const char *resolved; /* the directory's path, with links resolved */
    bool listed;          /* false if the directory can be searched but not read */
    struct map names;
};

/* Replaces $ORIGIN, $LIB and $PLATFORM in `text`, for the file `elf` that was found at `path`. */
const char *rpath_expand(const struct loader *loader, const struct elf_file *elf, const char *path,
                         const char *text);

/* That file's RUNPATH or RPATH, expanded, without entries relative to the working directory. */
const struct list *rpath_folders(const struct loader *loader, const struct elf_file *elf,
                                 const char *path);

const struct folder_listing *rpath_folder(const char *path);
