/* Loads libfabric and finds its exported functions. */
#include "libfabric/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

static struct ofi_library library;
static char failure[512];

/*
 * Debian's libfabric links the PSM libraries. As they load, they install handlers that turn these
 * signals into exit(1). This puts the program's own handlers back.
 */
static void *open_keeping_signals(const char *path)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    struct sigaction saved[COUNT_OF(signals)];

    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], NULL, &saved[i]);
    void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &saved[i], NULL);
    return handle;
}

static bool load(const char *path)
{
    struct link_map *map;
    void *handle = open_keeping_signals(path);
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return FAIL(false, "cannot load libfabric: %s", dlerror());

    uint32_t (*version)(void) = dlsym(handle, "fi_version");
    library.getinfo = dlsym(RTLD_DEFAULT, "fi_getinfo");
    library.freeinfo = dlsym(RTLD_DEFAULT, "fi_freeinfo");
    library.dupinfo = dlsym(RTLD_DEFAULT, "fi_dupinfo");
    library.fabric = dlsym(RTLD_DEFAULT, "fi_fabric");
    library.tostr_r = dlsym(RTLD_DEFAULT, "fi_tostr_r");
    library.strerror = dlsym(RTLD_DEFAULT, "fi_strerror");
    library.path = map->l_name;
    if (!version || !library.getinfo || !library.freeinfo || !library.dupinfo || !library.fabric ||
        !library.tostr_r || !library.strerror)
        return FAIL(false, "%s is not libfabric 1.15 or later", library.path);

    library.version = version();
    library.api = ofi_api_for(library.version);
    return true;
}

static void load_once(void)
{
    const char *path = secure_getenv("WEFT_LIBFABRIC");

    if (!load(path && *path ? path : "libfabric.so.1"))
        text_copy(failure, sizeof failure, weft_last_error());
}

static const struct ofi_library *library_since(uint32_t oldest, const char *user)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_once);
    if (failure[0])
        return FAIL(NULL, "%s", failure);
    if (library.version < oldest)
        return FAIL(NULL, "%s is libfabric %u.%u; %s needs %u.%u or later", library.path,
                    FI_MAJOR(library.version), FI_MINOR(library.version), user, FI_MAJOR(oldest),
                    FI_MINOR(oldest));
    return &library;
}

const struct ofi_library *ofi_library(void)
{
    return library_since(FI_VERSION(1, 15), "Weft");
}

const struct ofi_library *ofi_library_for_media(void)
{
    return library_since(FI_VERSION(1, 17), "moving media");
}
