/* Opens ELF files and looks up their symbols. Reading a file runs none of its code. */
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "inject/common/arena.h"

enum {
    ELF_FILE_NEEDED_LIMIT = 4096,  /* libraries that one file needs */
    ELF_FILE_VERSION_LIMIT = 4096, /* versions that it defines or needs */
    ELF_FILE_SEGMENT_LIMIT = 256,
    ELF_FILE_NAME_LIMIT = 1 << 20,  /* bytes in one name or search path */
    ELF_FILE_TEXT_LIMIT = 256 << 20 /* bytes in all its names, which may overlap in the file */
};

struct symbol {
    const char *name;
    const char *version; /* or NULL */
    const char *library; /* of an import: where its version should be defined, or NULL */
    uint64_t size;
    uint32_t hash;
    bool weak;
    bool hidden; /* neither the default nor the oldest version, so it must be asked for */
    bool copied; /* data that a program copies out of a library as it starts */
};

struct version_need {
    const char *library, *version;
    bool weak;
};

struct elf_file {
    const char *path; /* with links resolved */
    uint16_t machine;
    uint32_t flags; /* e_flags */
    const char *interpreter, *soname;
    const char *runpath;
    const char *rpath;         /* NULL if there is a RUNPATH, because the loader then ignores it */
    const char *filtee;        /* DT_FILTER: searched for symbols before this file */
    bool no_default_folders;   /* DF_1_NODEFLIB */
    struct list needed;        /* char */
    struct list versions;      /* char: those that it defines */
    struct list version_needs; /* struct version_need */
    struct list imports;       /* struct symbol */
    struct list exports;       /* struct symbol, by hash */
    const char *bytes;         /* the whole file */
    size_t size;
    const void *owner; /* NULL in a file that was read; a plan marks its own files with it */
};

enum elf_file_failure {
    ELF_FILE_ABSENT,  /* it cannot be opened: the loader searches on */
    ELF_FILE_FOREIGN, /* it is 32-bit or big-endian: the loader searches on */
    ELF_FILE_BROKEN,  /* it is damaged: the loader stops with an error */
};

/*
 * dynamic.c: fills in all of `elf` but its path. Its strings point into `handle`, which must stay
 * open. A NULL `handle` counts as damaged. On failure the last error has the cause, but no path.
 */
bool dynamic_read(Elf *handle, struct elf_file *elf, enum elf_file_failure *failure);

/*
 * Reads a dynamically linked, 64-bit, little-endian file. Results are cached, and all paths to one
 * file give the same pointer, so files can be compared by address. On failure it returns NULL, sets
 * a last error that names the file, and sets `failure` unless that is NULL.
 */
const struct elf_file *elf_file_open(const char *path, enum elf_file_failure *failure);

/* The export that the loader would bind `wanted` to, or NULL. */
const struct symbol *elf_file_find(const struct elf_file *elf, const struct symbol *wanted);

/* Whether the file exports `name` to a reference that asks for no version. */
bool elf_file_defines(const struct elf_file *elf, const char *name);

const char *elf_file_machine_name(uint16_t machine);
