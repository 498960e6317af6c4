#include "base/tree.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>

/* The first failure is the cause: the folders above it are merely not empty. */
static _Thread_local int first_error;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    if (remove(path) != 0 && errno != ENOENT && first_error == 0)
        first_error = errno;
    return 0;
}

bool tree_remove(const char *path)
{
    first_error = 0;
    /* This uses only one descriptor, so that it still works when the process is short of them. */
    if (nftw(path, remove_entry, 1, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return false;
    errno = first_error;
    return first_error == 0;
}
