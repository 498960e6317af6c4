/*
 * A model of glibc's loader. It works out which files a program would load, and runs nothing.
 *
 * model_start() gives a load step with all that the program loads as it starts. model_dlopen()
 * gives a further step, with what one plugin adds to an earlier step. Steps therefore form a tree,
 * in which each plugin is seen as if it were the only one opened.
 */
#pragma once

#include "inject/loader/loader.h"

/* A file or directory of the host that a container's runtime mounts in the image. */
struct bind_mount {
    const char *source;
    const char *target; /* starts with the image's directory; its links are resolved */
};

/* The loader, and how the files that it sees differ from those on disk. Only `loader` is needed. */
struct model_env {
    const struct loader *loader;
    struct list library_path;   /* char: searched where LD_LIBRARY_PATH would be */
    const char *into, *trusted; /* the override and trusted directories, with links resolved */
    const char *hidden;         /* files in this directory count as absent */
    struct map planned;         /* struct elf_file by path: files that count as present */
    struct map launcher_paths;  /* path by name: what plugins find in mpirun's LD_LIBRARY_PATH */
    struct map redirected;      /* path by name: used with no search, as under LD_AUDIT */
    struct list mounts;         /* struct bind_mount */
};

/* A loaded program or library. */
struct object {
    const struct elf_file *elf;
    const char *path;            /* where it was found, or the source of a mount there */
    const char *found_at;        /* where it was found; this directory is its $ORIGIN */
    const char *name;            /* the name by which it was first requested */
    struct load_step *step;      /* the step that loaded it */
    const struct object *parent; /* the object that needed or opened it; NULL for the program */
    bool opened;                 /* by dlopen, so that it inherits no RPATH from its parent */
    bool searched_override;      /* the search for it looked in the override directory */
    struct list lookups;         /* struct lookup: one for each library that it needs */
    const struct list *folders;  /* char: its RPATH or RUNPATH, expanded */
};

/* One request for a library, from DT_NEEDED or dlopen, and its result. */
struct lookup {
    const char *name;
    const struct object *requester;
    const struct object *found; /* or NULL */
    const char *problem;        /* why a file of that name could not be used, or NULL */
    bool searched_override, searched_trusted;
};

/* The start of a program, or one dlopen after earlier steps. */
struct load_step {
    const struct model_env *env;
    const struct load_step *parent; /* NULL for the start */
    const char *path;               /* of the program or plugin */
    struct list objects;            /* struct object: those that this step loads, in order */
    struct list lookups;            /* struct lookup, in order */
    bool hypothetical;              /* opens a stub that only programs not named would load */
    struct list *folders;           /* the cache of model_search */
    struct list *faults;            /* the cache of bind_step */
};

/* The host's path for what `mounts` put at `path` in the image, or NULL. */
const char *model_mounted_at(const struct list *mounts, const char *path);

/* `program` may be a library, which then stands for any program that opens it. */
struct load_step *model_start(const struct model_env *env, const struct elf_file *program,
                              const char *path);

/* Leaves `parent` unchanged. */
struct load_step *model_dlopen(const struct load_step *parent, const struct object *opener,
                               const char *path);

/* The object with this name or SONAME that `step` or an earlier step has loaded, or NULL. */
const struct object *model_find(const struct load_step *step, const char *name);

/* Looks for `name` in the program's search path, then in its libraries'. Loads nothing. */
const struct object *model_search(struct load_step *start, const char *name);
