/* Planning, pass 4: adds files until the model of the stack's loader loads what was chosen. */
#pragma once

#include "inject/plan/plan.h"

/* Fills in the plan's files, and each program's `after`. */
void solve_plan(struct plan *plan);

/* The first miss of a step, or NULL. A miss is a lookup that does not get the chosen copy. */
const struct lookup *solve_first_miss(const struct plan *plan, const struct program *program,
                                      const struct load_step *step);
