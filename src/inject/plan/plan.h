/*
 * A plan says whether each library comes from the host or from the stack (its choices), and which
 * files make the stack's loader load it from there (its planned files).
 *
 * This header has the data and the queries on it. The passes that planner.c runs fill it in.
 */
#pragma once

#include "inject/common/findings.h"
#include "inject/loader/model.h"
#include "inject/plan/families.h"
#include "inject/plan/request.h"

/* One of the stack's programs. */
struct program {
    const char *path; /* with links resolved, as $ORIGIN needs */
    const struct elf_file *elf;
    const struct loader *loader;
    struct map *copies; /* the cache of plan_stack_copy */
    /* struct load_step, without and with the injection: the start, then one for each plugin */
    struct list before, after;
};

enum origin {
    FROM_STACK,
    FROM_HOST,
};

/* Where one library comes from. Libraries that the injection does not touch have no choice. */
struct choice {
    const char *name; /* as in DT_NEEDED */
    enum origin side;
    const char *why;
    const struct family *family;
    const struct object *host;  /* the host's copy, as the host's loader would load it; or NULL */
    const struct object *stack; /* the copy of the first program that has one; or NULL */
    bool asked;                 /* the user named it, or a prefix that holds it */
    bool named;                 /* the user named it, so it is an error if nothing loads it */
    bool overruled;             /* by --from-host or --from-stack */
    bool shimmed;               /* libweft-shim is loaded ahead of it */
    const struct object *interposed; /* a library whose symbols this one overrides, or NULL */
    bool interposed_known;

    /* solve.c adds to these until the model loads the chosen copy. */
    bool in_override, in_trusted; /* it has a file in that directory */
    bool pinned;                  /* the stack's copy is named by path, not found through RPATH */
    struct list preloads; /* struct choice: loaded with it, since no later search would find them */
};

enum planned_kind {
    PLANNED_STUB,    /* has the library's name, no code, and a DT_NEEDED for the real library */
    PLANNED_WRAPPER, /* a stub for a library that stays in the stack, made to load its preloads */
    PLANNED_COPY,    /* the host's library, patched to need what a stub would */
    PLANNED_SHIM,    /* a copy of libweft-shim */
};

/* A file that the injection makes. */
struct planned_file {
    const char *name;
    enum planned_kind kind;
    struct choice *choice;
    const struct object *source; /* the library that it leads to, or is a copy of */
    bool in_override, in_trusted;
    struct elf_file elf; /* what the loader will see in it */
    struct list added;   /* char: the DT_NEEDED entries that a copy has beyond its source's */
};

/* What activating an environment does, besides having the loader load the audit module. */
struct activation {
    const struct mpi_launcher *launcher;        /* the kind that will start its jobs, or NULL */
    const char *stack_launcher, *host_launcher; /* the second runs in place of the first; or NULL */
    const struct choice *misled; /* would load the stack's plugins, unless told where its own are */
};

struct plan {
    struct inject_request request; /* with absolute paths */
    struct list programs;          /* struct program */
    const char *into, *trusted;    /* the override and trusted directories, resolved; or NULL */
    bool audited;                  /* it takes effect through LD_AUDIT, not those directories */
    bool temporary;                /* it is for `try` */
    const char *current;           /* the directory by which planned files refer to each other */

    struct load_step *host;   /* the sources, as the host's loader would load them */
    struct map offered;       /* struct object by name: the sources */
    struct map host_plugins;  /* struct load_step by real path: their plugins, opened on the host */
    const struct family *mpi; /* the host's MPI, if that replaces the stack's */
    const struct object *shim;

    struct list choices; /* struct choice */
    struct list files;   /* struct planned_file */
    struct list mounts;  /* struct bind_mount: for an image, these take the place of files */
    struct activation activation; /* with --env */
    struct list findings;
};

/*
 * Makes a plan, which is usable only if its findings are ok. Planning only reads files: it writes
 * and runs nothing. A `temporary` plan takes effect through LD_AUDIT.
 */
struct plan *plan_make(const struct inject_request *request, bool temporary);

/* Whether `apply` could install it: in an override directory, or in an environment. */
bool plan_is_installable(const struct plan *plan);

/* The choice for the library `name`, or NULL. */
struct choice *plan_choice(const struct plan *plan, const char *name);

/* The host's copy or the stack's, whichever was chosen. */
const struct object *plan_chosen(const struct choice *choice);

/* Whether the stack has a copy of its own, and the host's takes its place. */
bool plan_replaces_a_copy(const struct choice *choice);

/* What `program` loads, or would load, for `name` without the injection; or NULL. */
const struct object *plan_stack_copy(const struct program *program, const char *name);

/* Whether any program or plugin looks for `name` without the injection, found or not. */
bool plan_is_requested(const struct plan *plan, const char *name);

/* Whether any member of `family` comes from the host. */
bool plan_has_moved(const struct plan *plan, const struct family *family);

/* Whether this may be the interpreter of a module: a program that has no MPI of its own. */
bool plan_is_opener(const struct program *program);

/* Whether it is, and has `symbol` for the module to use. */
bool plan_opener_defines(const struct program *opener, const char *symbol);

/* The directory that the stack's mpirun may put in LD_LIBRARY_PATH for `program`, or NULL. */
const char *plan_exported_folder(const struct program *program);

/* The MPI that a step loads, or NULL. */
const struct family *plan_mpi_in(const struct load_step *step);

/* The planned file that `object` was loaded from, or NULL for a file that exists already. */
const struct planned_file *plan_file_of(const struct object *object);

/* Whether it is a copy of its source, and not a stub that leads there. */
bool plan_file_has_code(const struct planned_file *file);

/* The library whose code `object` has: itself, or the source of a copy. NULL for a stub. */
const struct object *plan_real(const struct object *object);

/* If `step` opens one of the host's plugins, the step that opens it on the host; else NULL. */
struct load_step *plan_on_host(const struct plan *plan, const struct load_step *step);

/* Whether the plugin that `step` opens loads without the injection, on the side that it is from. */
bool plan_plugin_loaded_before(const struct plan *plan, const struct program *program,
                               const struct load_step *step);

/* The trusted directory if a planned file goes there, else NULL. */
const char *plan_trusted_in_use(const struct plan *plan);

/* Adds a step for all that each library in `steps` may open, from index `first` on. */
void plan_open_plugins(struct list *steps, size_t first);
