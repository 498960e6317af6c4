/*
 * Finds the libraries that `weft` loads or makes others load, such as the shim. They are in the
 * library folder of the build tree or installation that the running `weft` belongs to. The
 * portable build links libdir_carried.c in place of libdir.c.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define LIBDIR_SHIM "libweft-shim.so"
#define LIBDIR_AUDIT "weft/inject-audit.so"
#define LIBDIR_PRELOAD_PROBE "weft/inject-witness.so"
#define LIBDIR_FFMPEG "weft/ffmpeg.so"

/* Stores the library's absolute path in `path`. Sets the last error on failure. */
bool libdir_find(const char *name, char path[PATH_MAX]);

/* What the user can do about such a failure. */
const char *libdir_remedy(void);
