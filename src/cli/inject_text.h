/* The reports of `weft inject`, as text. */
#ifndef WEFT_CLI_INJECT_TEXT_H
#define WEFT_CLI_INJECT_TEXT_H

#include <jansson.h>
#include <stdbool.h>

/* To stdout: each program's tree, less what the injection does not touch unless `all`; the files.
 */
void inject_print_plan(const json_t *report, bool all);

/* To stderr, each with its remedy: those that `told`, an earlier report or NULL, does not have. */
void inject_print_findings(const json_t *report, const json_t *printed);

#endif
