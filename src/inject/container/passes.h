/*
 * The passes that plan for a container's image, in place of plan/directories.c and plan/solve.c.
 *
 * The image is a directory of the host, and all of a plan's paths are the host's: the image's
 * /usr/lib is IMAGE/usr/lib. Nothing is written. The runtime mounts the host's files instead.
 */
#pragma once

#include "inject/plan/plan.h"

/* Checks the image, and finds in it the paths that `given` has for the inside. */
bool image_enter(struct plan *plan, const struct inject_request *given);

/* Fills in the plan's mounts and each program's `after`, so that what was chosen is loaded. */
void mounts_solve(struct plan *plan);

/* Reports what the mounts would break in the image, or miss, that no named program shows. */
void image_check_mounts(struct plan *plan);
