/* Planning, pass 5: reports what would fail to load in the named programs. */
#ifndef WEFT_INJECT_PLAN_VALIDATE_H
#define WEFT_INJECT_PLAN_VALIDATE_H

#include "inject/plan/plan.h"

void validate_plan(struct plan *plan);

#endif
