/*
 * The shim tries a provider in a new process, which shares no state with the program. That process
 * runs libweft-shim.so itself as an executable.
 */
#pragma once

#include <limits.h>

#include "diagnose/trial/trial.h"

/* The process reads this from its standard input, a socket, and writes a summary back to it. */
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

/* trial_main.c: the entry point of libweft-shim.so when it is run as an executable. */
_Noreturn void trial_main(void);

/* trial_spawn.c: starts that process, and waits for its summary. */
struct trial_summary trial_spawn(const struct trial_subject *subject);

/*
 * trial_cache.c: returns the subset of TRIAL_DATA_WRITES that a provider lacks, or 0 if the trial
 * was inconclusive. It runs one trial for each node and set of libfabric settings. Thread-safe.
 */
uint32_t trial_cache_lacking(const struct fi_info *info);
