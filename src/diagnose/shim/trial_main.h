/* A provider's trial, made in a new process that shares no state with the program. */
#ifndef WEFT_DIAGNOSE_SHIM_TRIAL_MAIN_H
#define WEFT_DIAGNOSE_SHIM_TRIAL_MAIN_H

#include <limits.h>

#include "diagnose/trial/trial.h"

/* Comes on standard input, which is a socket; the finding goes back on it. */
struct trial_request {
    struct trial_subject subject;
    char libfabric[PATH_MAX];
    char next[PATH_MAX]; /* the same file, unless something else is interposed too */
};

struct trial_summary {
    uint32_t lacking;
    bool certain;
    char reason[300];
};

/* examiner.c: the file's entry point. */
_Noreturn void trial_main(void);

/* consult.c: starts the examiner, and waits for its finding. */
struct trial_summary trial_spawn(const struct trial_subject *subject);

#endif
