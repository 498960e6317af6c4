/* Finds the shim that belongs to this weft, and names it in the environment. */
#include "probe/preload.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static bool find_shim(char *shim)
{
    static const char *const folders[] = {WEFT_BINDIR_TO_LIBDIR, "../lib"}; /* installed, built */
    char self[PATH_MAX], guess[2 * PATH_MAX];
    const char *bin = realpath("/proc/self/exe", self) ? dirname(self) : ".";

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(guess, sizeof guess, "%s/%s/libweft-shim.so", bin, folders[i]);
        if (realpath(guess, shim))
            return true;
    }
    return FAIL(false, "libweft-shim.so is not in %s/" WEFT_BINDIR_TO_LIBDIR, bin);
}

static bool put_first(const char *variable, const char *item)
{
    const char *old = getenv(variable);
    char *value;

    if (old && strncmp(old, item, strlen(item)) == 0)
        return true;
    if (asprintf(&value, "%s%s%s", item, old && *old ? ":" : "", old ? old : "") < 0)
        return FAIL(false, "there is no memory");
    setenv(variable, value, 1);
    free(value);
    return true;
}

bool preload_shim(void)
{
    char shim[PATH_MAX];

    if (!find_shim(shim))
        return false;
    if (strpbrk(shim, " :"))
        return FAIL(false, "LD_PRELOAD cannot name %s, which has a space or a colon in it", shim);
    /* A program built with ASan would not start behind the shim, though that spares malloc. */
    return put_first("LD_PRELOAD", shim) && put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}
