/* Which writes with remote data a provider lacks: found by trial, once for a node's settings. */
#ifndef WEFT_DIAGNOSE_SHIM_FINDINGS_H
#define WEFT_DIAGNOSE_SHIM_FINDINGS_H

#include "diagnose/trial/trial.h"

/* Returns a subset of TRIAL_DATA_WRITES; none if the trial could not tell. Thread-safe. */
uint32_t findings_lacking(const struct fi_info *info);

#endif
