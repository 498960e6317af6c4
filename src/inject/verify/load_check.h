/* Checks with the stack's real loader that programs and plugins load as the plan says. */
#pragma once

#include "inject/verify/dry_run.h"

/* Binds every symbol of one program, as `ldd -r` does. Runs none of its code. */
bool load_check_program(const struct dry_run *dry_run, const struct program *program);

/* Does that for each program, and opens each plugin, which runs the libraries' constructors. */
bool load_check_all(const struct dry_run *dry_run);
