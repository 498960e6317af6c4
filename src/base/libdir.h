/*
 * Finds the libraries that `weft` makes other programs load, such as the shim. They are in the
 * library folder of the build tree or installation that the running `weft` belongs to.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define LIBDIR_SHIM "libweft-shim.so"
#define LIBDIR_AUDIT "weft/inject-audit.so"
#define LIBDIR_PRELOAD_PROBE "weft/inject-witness.so"

#define LIBDIR_REMEDY "Run the `weft` of a whole build or installation, not a copy of it alone."

/* Stores the library's absolute path in `path`. Sets the last error on failure. */
bool libdir_find(const char *name, char path[PATH_MAX]);
