/*
 * `weft why`. For hints, it finds the least change that would make fi_getinfo return each provider.
 * For a program, it finds what the program ended up with, and what stopped it:
 *
 *     capture.c   runs the program under the shim, which records the calls of each process
 *     record.c    reads one process's record
 *     outcome.c   finds that process's endpoints, and the call that stopped it
 *     cause.c     says why that call did
 *     replay.c    has search.c explain a call of fi_getinfo, in that process's environment
 *     ledger.c    collects the outcomes of all ranks in a folder that they share
 *     summary.c   makes one report of them, which output.c writes
 */
#pragma once

#include <jansson.h>

#include "base/stop.h"
#include "diagnose/hints/hints.h"
#include "libfabric/library.h"

/* ---- search.c ---- */

/*
 * Returns an array with an object for each provider, or NULL with a last error. This process must
 * not have initialised libfabric.
 */
json_t *why_explain(const struct ofi_library *ofi, const struct hints *hints);

/* Returns an array of the lines that say so in words. */
json_t *why_lines(const json_t *provider);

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

/* ---- capture.c ---- */

/* Which calls of fi_getinfo a report explains, besides one that stopped the program. */
enum why_detail {
    WHY_CAUSE_ONLY,
    WHY_SUCCESSES, /* those that succeeded, if no such call stopped the program */
    WHY_ALL,
};

struct why_request {
    char **command;
    const char *output;    /* the file for the report, or NULL */
    const char *libfabric; /* to explain with, in place of the program's; or NULL */
    enum why_detail detail;
    bool json;
    stop_check stopping;
    void (*announce)(const char *output); /* tells the user of an output that was not asked for */
};

/*
 * Runs a command to its end, and sets `rank_failed` if it is a rank of a job and did not succeed.
 * Returns the report; or JSON's null, if another rank presents it; or NULL with a last error.
 */
json_t *capture_command(const struct why_request *request, bool *rank_failed);

/* ---- output.c: these set the last error on failure ---- */

/* Returns the report as text or as JSON, for the caller to free. */
char *output_format(const json_t *report, const struct why_request *request);

/* Replaces a regular file with that, atomically. */
bool output_save(const json_t *report, const struct why_request *request, const char *path);
