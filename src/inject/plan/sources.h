/* Planning, pass 2: makes the choices that the user asked for. */
#pragma once

#include "inject/plan/plan.h"

bool sources_read(struct plan *plan);
