/* The libraries that `weft` has other programs load, in a build tree or an installed one. */
#ifndef WEFT_BASE_COMPANION_H
#define WEFT_BASE_COMPANION_H

#include <limits.h>
#include <stdbool.h>

#define COMPANION_SHIM "libweft-shim.so"
#define COMPANION_AUDIT "weft/inject-audit.so"
#define COMPANION_PRELOAD_PROBE "weft/inject-witness.so"

#define COMPANION_REMEDY "Run the `weft` of a whole build or installation, not a copy of it alone."

/* Finds one from the running program's own file. Sets the last error on failure. */
bool companion_find(const char *name, char path[PATH_MAX]);

#endif
