/* Which writes with remote data a provider lacks: found by trial, once for a node and its settings.
 */
#ifndef WEFT_SHIM_FINDINGS_H
#define WEFT_SHIM_FINDINGS_H

#include "shim/trial/trial.h"

/* Returns a subset of TRIAL_DATA_WRITES; none if the trial could not tell. Thread-safe. */
uint32_t findings_lacking(const struct fi_info *info);

/* What the examiner found. */
struct finding {
    uint32_t lacking;
    bool certain;
    char reason[300];
};

/* examiner.c: runs the trial in a new process, which shares no state with this one. */
struct finding examiner_run(const struct trial_subject *subject);

#endif
