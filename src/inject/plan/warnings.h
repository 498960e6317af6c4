/* Planning, pass 6: reports risks outside the named programs, such as the wrong launcher. */
#ifndef WEFT_INJECT_PLAN_WARNINGS_H
#define WEFT_INJECT_PLAN_WARNINGS_H

#include "inject/plan/plan.h"

void warnings_add(struct plan *plan);

#endif
