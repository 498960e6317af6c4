#include "diagnose/probe/preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/libdir.h"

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

    if (!libdir_find(LIBDIR_SHIM, shim))
        return false;
    if (strpbrk(shim, " :"))
        return FAIL(false, "LD_PRELOAD cannot name %s, which has a space or a colon in it", shim);
    /* ASan insists on being loaded first. That is safe to waive, as the shim has no malloc. */
    return put_first("LD_PRELOAD", shim) && put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}
