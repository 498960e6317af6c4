/* Explains what fi_getinfo answers: the least that must change for each provider to be eligible. */
#ifndef WEFT_PROBE_WHY_H
#define WEFT_PROBE_WHY_H

#include <jansson.h>

#include "probe/survey.h"
#include "shim/hints.h"

/* Returns an array with an object for each provider, or NULL with a last error. */
json_t *why_explain(const struct ofi_library *ofi, const struct hints *hints);

/* names.c: values by the names that the loaded libfabric gives them. */
enum {
    NAME_LIMIT = 96
};
const char *names_format(const struct ofi_library *ofi, const struct hint_field *field,
                         uint64_t value, char *text);
/* Takes a number, a name, or names joined by | or commas. Sets the last error on failure. */
bool names_parse(const struct ofi_library *ofi, const struct hint_field *field, const char *text,
                 struct hint *hint);

/* capture.c */
enum {
    CAPTURE_LIMIT = 32
};

struct capture {
    char library[4096], filter[256]; /* the program's libfabric, and its FI_PROVIDER */
    size_t count;
    struct {
        struct hints hints;
        int error;
    } calls[CAPTURE_LIMIT];
};

/*
 * Runs a command to its end, and returns its distinct calls of fi_getinfo: those that failed or, if
 * none did, all. Returns memory to free, or NULL with a last error.
 */
struct capture *capture_command(char **command);

#endif
