/*
 * A plan: which library comes from where, and the files that make the stack's loader agree.
 *
 * plan.c runs the stages below in order. None writes or runs anything. Each reports in the plan's
 * findings, and returns whether the next can go on.
 */
#ifndef WEFT_INJECT_PLAN_H
#define WEFT_INJECT_PLAN_H

#include "inject/families.h"
#include "inject/findings.h"
#include "inject/inject.h"
#include "inject/process.h"

/* One of the stack's programs. */
struct program {
    const char *path; /* with links resolved, as $ORIGIN needs */
    const struct image *image;
    const struct loader *loader;
    struct map *copies;        /* what plan_stack_copy has found */
    struct list before, after; /* struct step: the start, then each plugin */
};

enum side {
    FROM_STACK,
    FROM_HOST,
};

/* Where one library comes from. Libraries that the injection does not touch have no choice. */
struct choice {
    const char *name; /* as in DT_NEEDED */
    enum side side;
    const char *why;
    const struct family *family;
    const struct object *host;  /* the host's copy, as its own loader would load it; or NULL */
    const struct object *stack; /* the copy of the first program that has one; or NULL */
    bool asked;                 /* it was named, or found in a prefix */
    bool named;                 /* it must be of use */
    bool overruled;             /* by --from-host or --from-stack */
    bool shimmed;
    const struct object *rival; /* a library whose symbols it overrides; once `rival_known` */
    bool rival_known;

    /* How it gets there. deliver.c raises these until the model comes out right. */
    bool in_into, in_trusted; /* it has a file in that directory */
    bool pinned;              /* the stack's copy is named by its path, not left to each RPATH */
    struct list passengers;   /* struct choice: loaded with it, since nothing later can find them */
};

enum piece_kind {
    PIECE_STUB,    /* has the name, and needs the real library */
    PIECE_CARRIER, /* a stub for a library that stays, there for its passengers */
    PIECE_COPY,    /* the host's library, patched to need what a stub would */
    PIECE_SHIM,
};

/* A file that the injection makes. */
struct piece {
    const char *name;
    enum piece_kind kind;
    struct choice *choice;
    const struct object *source; /* what it stands for, or is a copy of */
    bool in_into, in_trusted;
    struct image image; /* as the loader will see it */
    struct list added;  /* char: what a copy needs beyond its source */
};

struct plan {
    struct inject_request request; /* with absolute paths */
    struct list programs;          /* struct program */
    const char *into, *trusted;    /* with links resolved; either may be NULL */
    bool audited;                  /* LD_AUDIT delivers it, rather than those directories */
    const char *current;           /* the path under which pieces name each other */

    struct step *host;        /* the sources, in a process of the host's */
    struct map offered;       /* the sources' struct object, by name */
    struct map host_plugins;  /* each one's struct step in such a process, by its real path */
    const struct family *mpi; /* if the host's replaces the stack's */
    const struct object *shim;

    struct list choices; /* struct choice */
    struct list pieces;  /* struct piece */
    struct list findings;
};

/* Never fails, but the plan is of no use unless its findings are ok. */
struct plan *plan_make(const struct inject_request *request, bool audited);

struct choice *plan_choice(const struct plan *plan, const char *name);

/* The copy that was chosen. */
const struct object *plan_chosen(const struct choice *choice);

/* What `program` gets, or would get, for `name` without the injection; or NULL. */
const struct object *plan_stack_copy(const struct program *program, const char *name);

/* The directory that the stack's mpirun may put in LD_LIBRARY_PATH for `program`, or NULL. */
const char *plan_exported_folder(const struct program *program);

/* The MPI that a step loads, or NULL. */
const struct family *plan_mpi_in(const struct step *step);

/* The file that `object` is, or was copied from; NULL for a stub. */
const struct object *plan_real(const struct object *object);

/* If `step` opens a plugin of the host's, the step that does so on the host; else NULL. */
struct step *plan_on_host(const struct plan *plan, const struct step *step);

/* The trusted directory if a piece goes there, else NULL. */
const char *plan_trusted_in_use(const struct plan *plan);

/* Opens each plugin of each library in `steps`, from index `first` on, and adds those steps. */
void plan_open_plugins(struct list *steps, size_t first);

/* places.c: the override and trusted directories. */
bool places_find(struct plan *plan);

/* sources.c: the host's libraries that were asked for. */
bool sources_read(struct plan *plan);

/* choose.c: what else must come from the host. */
struct choice *choose_host(struct plan *plan, const char *name, const struct object *host,
                           const char *why);
struct choice *choose_stack(struct plan *plan, const char *name, const char *why);
bool choose_the_rest(struct plan *plan);

/* layout.c: the pieces that follow from the choices as they stand, and a world that has them. */
void layout_pieces(struct plan *plan);
const struct world *layout_world(const struct plan *plan, const struct program *program);
const char *layout_path(const struct plan *plan, const struct piece *piece);

/* deliver.c: settles how each library gets there, and leaves the result in each `after`. */
void deliver(struct plan *plan);

/* The first lookup of a step that does not get what was chosen, or NULL. */
const struct lookup *deliver_first_miss(const struct plan *plan, const struct program *program,
                                        const struct step *step);

/* Whether a plugin loads without the injection, on its own side. */
bool deliver_worked_before(const struct plan *plan, const struct program *program,
                           const struct step *step);

/* judge.c: what would go wrong in the programs that were named. */
void judge(struct plan *plan);

/* advice.c: what may go wrong around them. */
void advise(struct plan *plan);

#endif
