/* Suggests what a user can do about a fault, for the `remedy` field of a report. */
#pragma once

#include "diagnose/trial/trial.h"
#include "libfabric/library.h"

/* Returns a constant string. */
const char *remedy_for(const struct ofi_library *ofi, const char *provider, enum trial_op op,
                       const struct trial_outcome *outcome);
