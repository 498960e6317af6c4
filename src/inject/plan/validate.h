/* Planning, pass 5: reports what would fail to load in the named programs. */
#pragma once

#include "inject/plan/plan.h"

void validate_plan(struct plan *plan);
