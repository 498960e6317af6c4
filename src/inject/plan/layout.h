/* Derives the planned files from the choices, for each round of solve.c. */
#pragma once

#include "inject/plan/plan.h"

/* Replaces the plan's files with those that its choices now call for. */
void layout_files(struct plan *plan);

/* What the loader of `program` would see with those files installed. */
const struct model_env *layout_env(const struct plan *plan, const struct program *program);
