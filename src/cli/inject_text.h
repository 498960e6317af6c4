/* The reports of `weft inject`, as text. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Prints each program's tree and the files to stdout. `all` includes untouched libraries. */
void inject_print_plan(const json_t *report, bool all);

/* Prints each job that was verified to stdout, with what its ranks opened. */
void inject_print_jobs(const json_t *report);

/* Says where an injection was applied, and for an environment how it takes effect. */
void inject_print_applied(const json_t *report);

/* Prints findings and remedies to stderr, except those in the report `printed`, if not NULL. */
void inject_print_findings(const json_t *report, const json_t *printed);
