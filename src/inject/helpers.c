/* Finds helper libraries beside `weft`, in a build tree or an installed one. */
#include "inject/helpers.h"

#include "base/error.h"
#include "inject/path.h"

const char *helpers_find(const char *name)
{
    static const char *const folders[] = {"../lib", WEFT_BINDIR_TO_LIBDIR};
    const char *bin = path_folder(path_resolve("/proc/self/exe"));
    const char *path = NULL;

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        path = path_absolute(path_join(path_join(bin, folders[i]), name));
        if (path_exists(path))
            return path;
    }
    return FAIL(NULL, "%s is missing", path);
}
