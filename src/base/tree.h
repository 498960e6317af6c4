/* Removes a folder with all that is in it, as `rm -r` does. */
#ifndef WEFT_BASE_TREE_H
#define WEFT_BASE_TREE_H

#include <stdbool.h>

/* Follows no link, and carries on after a failure. Returns false, with errno, if any is left. */
bool tree_remove(const char *path);

#endif
