/* Removes a folder with all that is in it, as `rm -r` does. */
#pragma once

#include <stdbool.h>

/* Follows no link, and carries on after a failure. Returns false, with errno, if any is left. */
bool tree_remove(const char *path);
