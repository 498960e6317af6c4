/*
 * The commands of the injector, which makes the programs of a portable software stack, such as
 * EESSI, load the host's libraries. docs/injection.md is the manual.
 *
 * Each command returns a new JSON report, in which "ok" says whether it worked and "findings" why
 * not. Files are cached and memory is never freed, so a process should run only one command.
 */
#pragma once

#include <jansson.h>

#include "inject/plan/request.h"

/* How an injection is tested with the stack's real loader. */
struct inject_verification {
    const char *launcher; /* --verify: also run an MPI job with this; or NULL */
    unsigned timeout_s;   /* for each program that is run */
    bool require_use;     /* --require-use: fail if an injected library is passed by */
    bool skip_trial;      /* --skip-trial: run nothing */
};

struct inject_command {
    char **argv;
    unsigned compare_runs;  /* runs with the plan, and as many without; 0 for one run */
    bool keep_stdout_clear; /* send its output to stderr */
    /* Called with the report so far, just before the command first runs. */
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

/*
 * `plan`, for a request with a `root`. Its CDI spec has one device, INJECT_CDI_KIND=`cdi_name`,
 * or "image" if that is NULL.
 */
#define INJECT_CDI_KIND "weft/host"
json_t *inject_plan_container(const struct inject_request *request, const char *cdi_name);
