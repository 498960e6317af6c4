/* Looks up symbols as if the shim did not wrap dlsym and dlvsym. */
#ifndef WEFT_DIAGNOSE_SHIM_LOOKUP_H
#define WEFT_DIAGNOSE_SHIM_LOOKUP_H

#include <dlfcn.h>
#include <stdbool.h>

/* The functions that the shim's own stand in front of. */
__typeof__(dlsym) *lookup_dlsym(void);
__typeof__(dlvsym) *lookup_dlvsym(void);

/* Calls the first, or with a version the second. */
void *lookup_unwrapped(void *handle, const char *name, const char *version);

/* strcmp may not be callable yet. */
static inline bool lookup_equal(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

#endif
