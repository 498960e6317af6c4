/* Planning, pass 2: makes the choices that the user asked for. */
#ifndef WEFT_INJECT_PLAN_SOURCES_H
#define WEFT_INJECT_PLAN_SOURCES_H

#include "inject/plan/plan.h"

bool sources_read(struct plan *plan);

#endif
