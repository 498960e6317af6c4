#include "playout/module.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"
#include "base/libdir.h"

#define REMEDY "Install the package weft-ffmpeg, or build Weft with FFmpeg's libraries"

const struct ffmpeg_module *ffmpeg_module_load(void)
{
    char path[PATH_MAX];

    if (!libdir_find(LIBDIR_FFMPEG, path))
        return FAIL(NULL, "%s. " REMEDY, weft_last_error());
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    const struct ffmpeg_module *module = handle ? dlsym(handle, "weft_ffmpeg_module") : NULL;
    if (!module)
        return FAIL(NULL, "%s. " REMEDY, dlerror());
    if (strcmp(module->version, WEFT_VERSION) != 0)
        return FAIL(NULL, "%s is of Weft %s, and not of " WEFT_VERSION ". " REMEDY, path,
                    module->version);
    return module;
}
