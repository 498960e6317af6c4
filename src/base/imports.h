/* Loads a shared library on first use, and fills in a table of its functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct imported_symbol {
    const char *name;
    void *place; /* a pointer to a function */
};

/* The library is never unloaded. The last error names Debian's `package` if it is missing. */
bool imports_load(const char *soname, const char *package, const struct imported_symbol *imports,
                  size_t count);
