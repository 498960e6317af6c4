/* Explains what fi_getinfo answers: the least that must change for each provider to be eligible. */
#ifndef WEFT_PROBE_WHY_H
#define WEFT_PROBE_WHY_H

#include <jansson.h>

#include "hints/hints.h"
#include "link/ofi/library.h"

/* Returns an array with an object for each provider, or NULL with a last error. */
json_t *why_explain(const struct ofi_library *ofi, const struct hints *hints);

#endif
