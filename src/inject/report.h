/* Builds the JSON reports of the commands. docs/injection.md lists their fields. */
#pragma once

#include "inject/plan/plan.h"

/* A report with only "ok", "into" and "findings". */
json_t *report_findings(const char *into, const struct list *findings);

/* A report that also says where each library comes from, and which files are made. */
json_t *report_plan(const struct plan *plan);
