/* Builds the reports that inject.h promises. */
#ifndef WEFT_INJECT_REPORT_H
#define WEFT_INJECT_REPORT_H

#include "inject/plan/plan.h"

/* Just "ok", "into" and "findings". */
json_t *report_findings(const char *into, const struct list *findings);

/* The same, with what comes from where and the files that bring it. */
json_t *report_plan(const struct plan *plan);

#endif
