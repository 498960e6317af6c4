/*
 * The files that put an activated environment under its injection: a copy of the audit module that
 * has its settings inside, and the scripts and modulefile that name it in LD_AUDIT.
 */
#pragma once

#include "inject/plan/plan.h"

#define ACTIVATION_MODULE "inject-audit.so"
#define ACTIVATION_SCRIPT "etc/conda/activate.d/zz-weft-activate"   /* runs after packages' own */
#define ACTIVATION_UNDO "etc/conda/deactivate.d/zz-weft-deactivate" /* and so before them */
#define ACTIVATION_LMOD_NAME "weft-inject"
#define ACTIVATION_MODULEFILE "etc/modulefiles/" ACTIVATION_LMOD_NAME ".lua"

struct activation_file {
    const char *name;
    const char *folder; /* where a link to it goes, or NULL */
    const char *text;   /* NULL for the audit module */
};

/* The plan's struct activation_file: none, unless it is for an environment. */
struct list activation_files(const struct plan *plan);

/* Writes one of them at `path`. Failures become findings. */
bool activation_write(struct plan *plan, const struct activation_file *file, const char *path);

/* Adds the NAME=VALUE strings that activation sets, were `generation` the live one. */
void activation_environment(const struct plan *plan, const char *generation,
                            struct list *variables);

/* Adds a PATH that starts with the environment's programs, unless it is active and has them. */
void activation_add_path(const struct plan *plan, struct list *variables);

/* The variables' names and the launchers, by which `check` tells that activation is out of date. */
struct list activation_summary(const struct plan *plan);
