/* Folders with all that is in them. */
#ifndef WEFT_BASE_TREE_H
#define WEFT_BASE_TREE_H

#include <stdbool.h>

/* Removes as much as it can, and follows no link. Returns whether nothing is left. Sets errno. */
bool tree_remove(const char *path);

#endif
