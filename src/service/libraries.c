/* Fills in the tables of functions with dlsym(). The libraries are never unloaded. */
#include "service/libraries.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"

struct curl_calls curl;
struct mhd_calls mhd;

struct imported_symbol {
    const char *name;
    void *place;
};

static bool load(const char *soname, const char *package, const struct imported_symbol *imports,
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

#define CURL_IMPORT(name) {"curl_" #name, &curl.name},
#define MHD_IMPORT(name) {"MHD_" #name, &mhd.name},

bool curl_load(void)
{
    static const struct imported_symbol imports[] = {CURL_CALLS(CURL_IMPORT)};
    static bool loaded;

    loaded = loaded || (load("libcurl.so.4", "libcurl4", imports, COUNT_OF(imports)) &&
                        (curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
                         FAIL(false, "libcurl cannot start")));
    return loaded;
}

bool mhd_load(void)
{
    static const struct imported_symbol imports[] = {MHD_CALLS(MHD_IMPORT)};
    static bool loaded;

    loaded = loaded || load("libmicrohttpd.so.12", "libmicrohttpd12", imports, COUNT_OF(imports));
    return loaded;
}
