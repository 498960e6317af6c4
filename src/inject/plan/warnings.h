/* Planning, pass 6: reports risks outside the named programs, such as the wrong launcher. */
#pragma once

#include "inject/plan/plan.h"

void warnings_add(struct plan *plan);
