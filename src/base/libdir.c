#include "base/libdir.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

bool libdir_find(const char *name, char path[PATH_MAX])
{
    static const char *const folders[] = {WEFT_BINDIR_TO_LIBDIR, "../lib"}; /* installed, built */
    char self[PATH_MAX], guess[2 * PATH_MAX];
    const char *bin = realpath("/proc/self/exe", self) ? dirname(self) : ".";

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(guess, sizeof guess, "%s/%s/%s", bin, folders[i], name);
        if (realpath(guess, path))
            return true;
    }
    return FAIL(false, "%s/%s/%s is missing", bin, folders[0], name);
}

const char *libdir_remedy(void)
{
    return "Run the `weft` of a whole build or installation, not a copy of it alone.";
}
