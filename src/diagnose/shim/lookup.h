/* Looks up symbols as if the shim did not wrap dlsym and dlvsym. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

/* Return the dlsym and dlvsym that the shim's own hide, normally the C library's. */
__typeof__(dlsym) *lookup_dlsym(void);
__typeof__(dlvsym) *lookup_dlvsym(void);

/* Calls that dlsym, or that dlvsym if `version` is not NULL. */
void *lookup_unwrapped(void *handle, const char *name, const char *version);

/* exports.c: the shim's replacement for `found`, or else `found`. `version` may be NULL. */
void *exports_replace(const char *name, const char *version, void *found);

/* strcmp may not be callable yet. */
static inline bool lookup_equal(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}
