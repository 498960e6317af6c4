/* Makes a plan from a request. Planning only reads files: it writes and runs nothing. */
#pragma once

#include "inject/plan/plan.h"

/* `audited` plans for LD_AUDIT, as `try` does. The plan is usable only if its findings are ok. */
struct plan *plan_make(const struct inject_request *request, bool audited);
