#include "diagnose/shim/real.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

#include "diagnose/shim/lookup.h"

_Thread_local bool real_entered;

static _Atomic(void *) chosen; /* a handle, never closed */

static struct link_map *object_at(const void *address)
{
    struct link_map *object = NULL;
    Dl_info unused;

    return address && dladdr1(address, &unused, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

void real_choose(const void *function)
{
    const struct link_map *object = object_at(function);
    void *none = NULL;

    if (object && object != object_at(&chosen))
        atomic_compare_exchange_strong(&chosen, &none,
                                       dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD));
}

static void *library(void)
{
    if (!chosen)
        real_choose(lookup_unwrapped(RTLD_NEXT, "fi_getinfo", NULL));

    /* RTLD_NEXT does not see the libfabric of a plugin that was opened with RTLD_LOCAL. */
    void *loaded = chosen ? NULL : dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (loaded)
        real_choose(lookup_unwrapped(loaded, "fi_getinfo", NULL));
    return chosen;
}

static const struct link_map *library_object(void)
{
    struct link_map *object = NULL;

    return library() && dlinfo(chosen, RTLD_DI_LINKMAP, &object) == 0 ? object : NULL;
}

void *real_symbol(const char *name, const char *version)
{
    void *handle = library();
    if (!handle)
        return NULL;

    /* What comes next may be another interposer, with only some of the functions. */
    void *function = lookup_unwrapped(handle, name, version);
    if (!function)
        function = lookup_unwrapped(RTLD_NEXT, name, version);
    if (!function)
        function = lookup_unwrapped(handle, name, NULL);
    if (!function)
        function = lookup_unwrapped(RTLD_NEXT, name, NULL);
    return function;
}

const char *real_path(void)
{
    const struct link_map *object = library_object();

    return object ? object->l_name : NULL;
}

bool real_owns(const void *address)
{
    return library_object() && object_at(address) == library_object();
}
