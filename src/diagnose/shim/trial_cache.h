/*
 * Tells which writes with remote data a provider lacks. A trial finds that out once for each node
 * and set of libfabric settings, and its result is cached.
 */
#pragma once

#include "diagnose/trial/trial.h"

/* Returns a subset of TRIAL_DATA_WRITES, or 0 if the trial was inconclusive. Thread-safe. */
uint32_t trial_cache_lacking(const struct fi_info *info);
