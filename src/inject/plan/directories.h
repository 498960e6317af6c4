/* Planning, pass 1: finds the override directory and a writable trusted directory. */
#pragma once

#include "inject/plan/plan.h"

/* Sets `into`, `trusted` and `current`; and `audited`, if there is no override directory. */
bool directories_find(struct plan *plan);
