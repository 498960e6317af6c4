/* The search settings of one copy of ld.so, read from its file. */
#pragma once

#include "inject/elf/elf_file.h"

struct loader {
    const char *path;
    const struct elf_file *elf;
    struct list folders;  /* char: the trusted directories, searched last */
    struct list preloads; /* char: from its ld.so.preload */
    struct map cache;     /* from its ld.so.cache: a name's struct list of paths */
    const char *lib;      /* what $LIB stands for */
};

/* Returns NULL, with a last error, if `path` is not a glibc loader. */
const struct loader *loader_open(const char *path);

/* The loader of the host's own programs. */
const struct loader *loader_of_host(void);
