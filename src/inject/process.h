/* A model of glibc's loader: which files a program gets, as it starts and with each plugin. */
#ifndef WEFT_INJECT_PROCESS_H
#define WEFT_INJECT_PROCESS_H

#include "inject/loader.h"

/* The files as the loader would find them. Only `loader` must be set. */
struct world {
    const struct loader *loader;
    struct list library_path;   /* char: searched where LD_LIBRARY_PATH would be */
    const char *into, *trusted; /* directories to watch, with links resolved */
    const char *hidden;         /* files that lie in this directory do not exist */
    struct map planned;         /* images that do not exist yet, by path */
    struct map shadows;         /* paths that plugins find through a LD_LIBRARY_PATH, by name */
    struct map redirected;      /* paths that stand for bare names, as with LD_AUDIT */
};

/* One loaded file. */
struct object {
    const struct image *image;
    const char *path;            /* as found: its directory is $ORIGIN */
    const char *name;            /* as first asked for */
    struct step *step;           /* which loaded it */
    const struct object *parent; /* which needed or opened it; NULL for the program */
    bool opened;                 /* by dlopen, so that it inherits no RPATH from its parent */
    bool passed_into;            /* the search for it looked in the override directory */
    struct list lookups;         /* struct lookup: one for each library that it needs */
    const struct list *folders;  /* char: its RPATH or RUNPATH, expanded */
};

struct lookup {
    const char *name;
    const struct object *requester;
    const struct object *found; /* or NULL */
    const char *problem;        /* why not, if a file was in the way */
    bool passed_into, passed_trusted;
};

/* The start of a process, or one dlopen on top of earlier steps. */
struct step {
    const struct world *world;
    const struct step *parent; /* NULL for the start */
    const char *path;          /* of the program or plugin */
    struct list objects;       /* struct object: those that are new, in the order loaded */
    struct list lookups;       /* struct lookup, in the order made */
    bool spare;                /* no plugin: it stands for programs that were not named */
    struct list *folders;      /* kept by process_search */
    struct list *faults;       /* kept by bind.c */
};

/* `program` may be a library, which then stands for any program that opens it. */
struct step *process_start(const struct world *world, const struct image *program,
                           const char *path);

/* Leaves `parent` as it was, so that each plugin can be seen as if it were the only one. */
struct step *process_open(const struct step *parent, const struct object *opener, const char *path);

/* What is loaded under this name or SONAME at this step, or NULL. */
const struct object *process_find(const struct step *step, const char *name);

/* What the program would get for `name`, or else any of its libraries; or NULL. Loads nothing. */
const struct object *process_search(struct step *start, const char *name);

#endif
