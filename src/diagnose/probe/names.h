/* Converts the values of hints to and from names such as FI_RMA, as libfabric spells them. */
#pragma once

#include "diagnose/hints/hints.h"
#include "libfabric/library.h"

enum {
    NAME_LIMIT = 96
};

/* Writes at most NAME_LIMIT bytes: the name, or else the number. Returns `text`. */
const char *names_format(const struct ofi_library *ofi, const struct hint_field *field,
                         uint64_t value, char *text);

/* Takes a number, a name, or names joined by | or commas. Sets the last error on failure. */
bool names_parse(const struct ofi_library *ofi, const struct hint_field *field, const char *text,
                 struct hint *hint);
