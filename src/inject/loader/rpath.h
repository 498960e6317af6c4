/* Expands RPATH and RUNPATH entries, and caches the listings of their directories. */
#pragma once

#include "inject/loader/loader.h"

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
bool rpath_may_hold(const struct folder_listing *folder, const char *name);
