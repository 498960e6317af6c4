/* Planning, pass 3: chooses a side for all that the host's libraries and their plugins need. */
#pragma once

#include "inject/plan/plan.h"

bool choose_the_rest(struct plan *plan);

/* Takes `name` from the host, unless --from-stack names it. `why` is shown in the report. */
struct choice *choose_host(struct plan *plan, const char *name, const struct object *host,
                           const char *why);

/* Keeps the stack's `name`, unless it has a choice already. Returns NULL if there is neither. */
struct choice *choose_stack(struct plan *plan, const char *name, const char *why);
