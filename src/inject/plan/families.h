/*
 * All that Weft knows about particular libraries, such as Open MPI and UCX. Names are shell
 * patterns, and lists end with NULL.
 */
#pragma once

#include "inject/elf/elf_file.h"

/* Libraries that share private interfaces, and so must all come from the same side. */
struct family {
    const char *name;
    const char *const *public;    /* SONAMEs that programs link to */
    const char *const *internal;  /* the other SONAMEs */
    const char *const *api;       /* the symbols that are meant for programs */
    const char *const *variables; /* environment variables that say where it is installed */
    bool libc;                    /* never leaves the stack */
    bool wanted;                  /* taken from a source prefix, and along with the host's MPI */
    bool exports_folder;          /* its mpirun may put its directory in LD_LIBRARY_PATH */
    bool transport;               /* an MPI may load it, and yet not send through it */
    const char *const *tools;     /* its own programs, which need more of it than its ABI */
    const char *world;            /* an MPI's MPI_COMM_WORLD, as a symbol or a number */
    const char *selection;        /* how a user makes that MPI choose libfabric or UCX */
};

/* The family of a SONAME, or NULL. */
const struct family *family_of(const char *soname);
bool family_matches(const char *const *patterns, const char *name);

/* The libraries in `folder` whose names match. A pattern may start with directories. */
struct list family_files(const char *const *patterns, const char *folder);

/* The names under which vendors ship one ABI, `soname` first. */
struct list family_aliases(const char *soname);

/* The plugins that the library at `path` may open. `soname` is NULL if it has none. */
struct list family_plugins(const char *soname, const char *path);

/* The directory in which that library usually has them, even if it has none; or NULL. */
const char *family_plugin_folder(const char *soname, const char *path);

/* The libraries that `elf` opens by name alone, as Intel MPI does libfabric. */
struct list family_opened_by_name(const struct elf_file *elf);

/*
 * Plugins beside the library at `path` that any other copy of it would load too, since it looks for
 * them in the program's search path, or in a variable that the library's vendor sets.
 */
struct list family_stray_plugins(const char *soname, const char *path);

/* With this set to another directory, those are not loaded. */
#define FAMILY_PLUGIN_VARIABLE "FI_PROVIDER_PATH"

/* Ranks find each other only under a launcher of the kind that their MPI was built for. */
struct mpi_launcher {
    const char *name;
    const char *library; /* an MPI that loads this library needs this launcher */
    const char *program; /* what its mpirun is a link to, or else has beside it */
    /* To pass variables to other nodes, it needs them listed in this one; NULL if it passes all. */
    const char *forwarding;
    const char *forwarded; /* the start of that list; NULL if it is a file of -x options */
};

/* The first entry that matches is used. The list ends with an empty entry. */
extern const struct mpi_launcher family_launchers[];

/* The library that libweft-shim stands in front of. */
#define FAMILY_SHIMMED "libfabric.so.1"
