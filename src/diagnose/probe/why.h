/*
 * `weft why`: finds, for each provider, the least change to a program's hints that would make
 * fi_getinfo return it.
 */
#pragma once

#include <jansson.h>

#include "diagnose/hints/hints.h"
#include "libfabric/library.h"

/* Returns an array with an object for each provider, or NULL with a last error. */
json_t *why_explain(const struct ofi_library *ofi, const struct hints *hints);
