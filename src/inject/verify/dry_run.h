/*
 * A dry run starts the stack's real loader with the audit module (helpers/audit.c), which makes a
 * generation that is not installed look live. This module sets a dry run up, and compares what a
 * process loaded with the plan. Failures are added to the plan's findings.
 */
#pragma once

#include "inject/plan/plan.h"

struct dry_run {
    struct plan *plan;
    const char *staged;  /* the generation to test, or NULL to test what is installed */
    const char *scratch; /* a directory for temporary files */
    unsigned timeout_s;
    bool require_use;  /* it is an error, and not a warning, if an injected library is passed by */
    const char *audit; /* the audit module's path, set by dry_run_prepare */
};

enum dry_run_scope {
    DRY_RUN_ALL,      /* every process sees the staged generation */
    DRY_RUN_APPS,     /* only the plan's programs see it, and those of its environment */
    DRY_RUN_BASELINE, /* every process sees the stack with no injection at all */
};

/* Finds the helper libraries, and writes the audit module's settings for each scope. */
bool dry_run_prepare(struct dry_run *dry_run);

/* Returns a new private directory in $TMPDIR, for the caller to remove; or NULL. */
const char *dry_run_temporary_folder(struct list *findings);

/* Adds the NAME=VALUE strings that put a process under the dry run. */
void dry_run_environment(const struct dry_run *dry_run, enum dry_run_scope scope,
                         struct list *variables);

/* The LD_PRELOAD=... string that makes the preloaded probe run in place of the program's main. */
const char *dry_run_preload(const struct program *program);

/* Whether any process has loaded one of the plan's programs under DRY_RUN_APPS. */
bool dry_run_was_used(const struct dry_run *dry_run);

/* Whether such a process has loaded the library that was chosen. */
bool dry_run_has_loaded(const struct dry_run *dry_run, const struct choice *choice);

/* The struct elf_file for each path that a process reported as loaded. */
struct list dry_run_files(const struct dry_run *dry_run, const struct list *paths);

/*
 * Says what is wrong with a process that loaded `elf_files`, or returns NULL. Under a staged
 * generation it must have loaded all that `step` does, and with `exactly` nothing else.
 */
const char *dry_run_compare(const struct dry_run *dry_run, const struct load_step *step,
                            const struct list *elf_files, bool exactly);

/* ---- load_check.c: checks that programs and plugins load as the plan says ---- */

/* Binds every symbol of one program, as `ldd -r` does. Runs none of its code. */
bool load_check_program(const struct dry_run *dry_run, const struct program *program);

/* Does that for each program, and opens each plugin, which runs the libraries' constructors. */
bool load_check_all(const struct dry_run *dry_run);

/* ---- usage.c: tells whether a run made use of the injection ---- */

/* Each struct choice that the user asked for and a run passed by, given those that it `used`. */
struct list usage_passed_by(const struct plan *plan, const struct list *used);

/* ---- mpi_job.c: checks an injection in a real MPI job, for --verify ---- */

/* Runs a job of each program or module that loads an MPI, and adds its report to `jobs`. */
bool mpi_job_verify(const struct dry_run *dry_run, const char *launcher, json_t *jobs);
