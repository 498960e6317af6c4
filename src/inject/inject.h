/*
 * Puts a host's libraries under the programs of a portable software stack. docs/injection.md is the
 * manual, and lists the fields of the reports.
 *
 * Each call returns a new report, whose "ok" says whether it worked and whose "findings" say why
 * not. Files are read once and memory is kept (see arena.h), so a process makes one call.
 */
#ifndef WEFT_INJECT_H
#define WEFT_INJECT_H

#include <jansson.h>

#include "inject/plan/request.h"

/* How to make sure of an injection. */
struct inject_verification {
    const char *launcher; /* also run an MPI job under these words; or NULL */
    unsigned timeout_s;   /* for each thing that is run */
    bool skip_trial;      /* do not even run the stack's loader */
};

struct inject_command {
    char **argv;
    unsigned compare_runs;  /* with and without the plan, this often each; 0 to run it just once */
    bool keep_stdout_clear; /* send its output to stderr */
    /* Given the report so far, just before the command first runs. */
    void (*starting)(const json_t *report);
};

json_t *inject_plan(const struct inject_request *request);
json_t *inject_apply(const struct inject_request *request,
                     const struct inject_verification *verification);
json_t *inject_try(const struct inject_request *request,
                   const struct inject_verification *verification,
                   const struct inject_command *command);
json_t *inject_check(const char *folder, const struct inject_verification *verification);

/* Removes the injection; or, with `last`, goes back to the one before it. */
json_t *inject_undo(const char *folder, bool last);

#endif
