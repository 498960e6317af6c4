/*
 * `weft why`: finds, for each provider, the least change to a program's hints that would make
 * fi_getinfo return it.
 */
#pragma once

#include <jansson.h>

#include "diagnose/hints/hints.h"
#include "libfabric/library.h"

/* Returns an array with an object for each provider, or NULL with a last error. */
json_t *why_explain(const struct ofi_library *ofi, const struct hints *hints);

/* ---- names.c: converts values to and from names such as FI_RMA, as libfabric spells them ---- */

enum {
    NAME_LIMIT = 96
};

/* Writes at most NAME_LIMIT bytes: the name, or else the number. Returns `text`. */
const char *names_format(const struct ofi_library *ofi, const struct hint_field *field,
                         uint64_t value, char *text);

/* Takes a number, a name, or names joined by | or commas. Sets the last error on failure. */
bool names_parse(const struct ofi_library *ofi, const struct hint_field *field, const char *text,
                 struct hint *hint);

/* ---- capture.c: captures a program's hints, for `weft why -- COMMAND` ---- */

enum {
    CAPTURE_LIMIT = 32
};

struct getinfo_capture {
    char library[4096], filter[256]; /* the program's libfabric, and its FI_PROVIDER */
    size_t count;
    bool overflowed; /* there were more calls than these */
    struct {
        struct hints hints;
        int error;
    } calls[CAPTURE_LIMIT];
};

/*
 * Runs a command to its end, and returns its distinct calls of fi_getinfo: those that failed or, if
 * none did, all. Returns memory to free, or NULL with a last error.
 */
struct getinfo_capture *capture_command(char **command);
