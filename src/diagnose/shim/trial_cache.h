/* Which writes with remote data a provider lacks: found by trial, once for a node's settings. */
#ifndef WEFT_DIAGNOSE_SHIM_TRIAL_CACHE_H
#define WEFT_DIAGNOSE_SHIM_TRIAL_CACHE_H

#include "diagnose/trial/trial.h"

/* Returns a subset of TRIAL_DATA_WRITES; none if the trial could not tell. Thread-safe. */
uint32_t trial_cache_lacking(const struct fi_info *info);

#endif
