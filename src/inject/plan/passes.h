/* The planning passes, in the order in which planner.c runs them. */
#pragma once

#include "inject/plan/plan.h"

/*
 * 1. Finds the override directory and a writable trusted directory. Sets `into`, `trusted` and
 * `current`; and `audited`, if there is no override directory.
 */
bool directories_find(struct plan *plan);

/* 2. Makes the choices that the user asked for. */
bool sources_read(struct plan *plan);

/* 3. Chooses a side for all that the host's libraries and their plugins need. */
bool choose_the_rest(struct plan *plan);

/* 4. Fills in the plan's files and each program's `after`, so that what was chosen is loaded. */
void solve_plan(struct plan *plan);

/* 5. Reports what would fail to load in the named programs. */
void validate_plan(struct plan *plan);

/* 6. Reports risks outside the named programs, such as the wrong launcher. */
void warnings_add(struct plan *plan);

/* ---- With --env ---- */

/* Finds a program as a shell would in which `env` is activated. `env` may be NULL. */
const char *environment_find_program(const char *env, const char *name);

/* Before the passes: finds the environment's apps, if none was named. */
void environment_read(struct plan *plan);

/* After pass 5: fills in the plan's activation. */
void environment_plan_activation(struct plan *plan);

/* ---- What one pass offers to the others ---- */

/* Takes `name` from the host, unless --from-stack names it. `why` is shown in the report. */
struct choice *choose_host(struct plan *plan, const char *name, const struct object *host,
                           const char *why);

/* Keeps the stack's `name`, unless it has a choice already. Returns NULL if there is neither. */
struct choice *choose_stack(struct plan *plan, const char *name, const char *why);

/* The first miss of a step, or NULL. A miss is a lookup that does not get the chosen copy. */
const struct lookup *solve_first_miss(const struct plan *plan, const struct program *program,
                                      const struct load_step *step);

/* Replaces the plan's files with those that its choices now call for. */
void layout_files(struct plan *plan);

/* What the loader of `program` would see with those files installed. */
const struct model_env *layout_env(const struct plan *plan, const struct program *program);

/* Why a load step fails. */
struct load_problem {
    const char *code, *cause, *remedy;
    enum inject_level level; /* set only for the host's own plugins */
    struct list plugins;     /* char: the plugins that fail for this reason */
};

/* Adds the plugin of `step` to the problem with this cause, so that each is reported once. */
void validate_group(struct list *problems, struct load_problem found, const struct load_step *step);
