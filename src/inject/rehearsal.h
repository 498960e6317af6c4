/* Runs the stack's programs as they are, or would be, under an injection. */
#ifndef WEFT_INJECT_REHEARSAL_H
#define WEFT_INJECT_REHEARSAL_H

#include "inject/child.h"
#include "inject/plan.h"

struct rehearsal {
    struct plan *plan;
    const char *stage;   /* a generation to be seen as the live one; NULL for what is installed */
    const char *scratch; /* a directory for our files */
    unsigned timeout_s;
    const char *audit; /* the module; set by rehearsal_prepare */
};

enum audience {
    AUDIENCE_ALL,  /* every process sees the stage */
    AUDIENCE_APPS, /* only those that load one of the plan's programs do */
    AUDIENCE_NONE, /* every process sees the stack with no injection */
};

/* Failures of all these go to the plan's findings. */
bool rehearsal_prepare(struct rehearsal *rehearsal);

/* A new private directory in $TMPDIR, for the caller to remove; or NULL. */
const char *rehearsal_temporary_folder(struct list *findings);

/* Adds the variables that give a process that view. */
void rehearsal_show(const struct rehearsal *rehearsal, enum audience audience,
                    struct list *variables);

/* The variable that has the witness take `program` over. */
const char *rehearsal_witness(const struct program *program);

/* Whether a process of AUDIENCE_APPS has seen the stage. */
bool rehearsal_was_seen(const struct rehearsal *rehearsal);

/* The files behind the paths that a process reported. */
struct list rehearsal_images(const struct rehearsal *rehearsal, const struct list *paths);

/*
 * What is wrong with a process that has these images loaded, or NULL. With a stage, it must have
 * all that `step` has; and if `exactly`, no more.
 */
const char *rehearsal_compare(const struct rehearsal *rehearsal, const struct step *step,
                              const struct list *images, bool exactly);

/* trial.c: has the real loader bind each program and plugin. The first runs none of their code. */
bool trial_start(const struct rehearsal *rehearsal, const struct program *program);
bool trial_all(const struct rehearsal *rehearsal);

/* job.c: runs an MPI job of each program that has an MPI. Adds their sizes to `jobs`. */
bool job_verify(const struct rehearsal *rehearsal, const char *launcher, json_t *jobs);

#endif
