#include "base/imports.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"

bool imports_load(const char *soname, const char *package, const struct imported_symbol *imports,
                  size_t count)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return FAIL(false, "%s; install the package %s", dlerror(), package);
    for (size_t i = 0; i < count; i++) {
        const void *call = dlsym(library, imports[i].name);
        if (!call)
            return FAIL(false, "%s is too old: it lacks %s", soname, imports[i].name);
        memcpy(imports[i].place, &call, sizeof call);
    }
    return true;
}
