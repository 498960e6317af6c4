/* Wraps dlsym and dlvsym. Otherwise a program that dlopens libfabric would bypass the shim. */
#include <stddef.h>

#include "diagnose/shim/lookup.h"

static bool is_wanted(const void *handle, const char *name)
{
    return handle != RTLD_DEFAULT && handle != RTLD_NEXT &&
           (lookup_equal(name, "fi_getinfo") || lookup_equal(name, "fi_fabric") ||
            lookup_equal(name, "fi_fabric2"));
}

void *dlsym(void *handle, const char *name)
{
    if (is_wanted(handle, name))
        return exports_replace(name, NULL, lookup_unwrapped(handle, name, NULL));
    return lookup_dlsym()(handle, name);
}

void *dlvsym(void *handle, const char *name, const char *version)
{
    if (is_wanted(handle, name))
        return exports_replace(name, version, lookup_unwrapped(handle, name, version));
    return lookup_dlvsym()(handle, name, version);
}
