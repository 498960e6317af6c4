/* Parses a command's flags from a table, in which each row says where one flag's value goes. */
#pragma once

#include <getopt.h>
#include <mxl/rational.h>

#include "cli/cli.h"

/* For example, {"count", 'c', .number = &count, .max = 100}. A row without a name ends a table. */
struct cli_flag {
    const char *name;
    char letter; /* of its short form, if it has one */
    bool *given; /* optional: set if the flag is given */

    /* A flag that has a value names one destination for it. */
    const char **text;
    const char **text_or_null; /* as in the MXL SDK's demo, an empty value counts as not given */
    const char **flow_id;      /* a UUID, in either case */
    uint64_t *number, max;     /* from 1 to `max` */
    bool from_zero;            /* or from 0 */
    uint64_t *ns;              /* from seconds, such as "2" or "0.25" */
    uint32_t *width, *height;  /* from "1920x1080" */
    mxlRational *rate;         /* "50", "30000/1001", "12.5", or an NTSC rate such as "29.97" */

    /* Or it has a function for the value, which may use `target` and `key` as it likes. */
    bool (*take)(const struct cli_flag *flag, const char *value);
    void *target;
    const char *key;

    unsigned actions; /* in a command that has several, a bit for each that takes the flag */
};

/*
 * Parses all flags, and leaves `optind` at the first operand. Like every function here, it prints
 * the reason and returns false if the user's text is wrong.
 */
bool cli_parse(int argc, char **argv, const struct cli_flag *flags);

/* The two steps of cli_parse(). After the last flag, `*found` is NULL. */
bool cli_next_flag(int argc, char **argv, const struct cli_flag *flags,
                   const struct cli_flag **found);
bool cli_take_flag(const struct cli_flag *flag, const char *value);

bool cli_number(const char *flag, const char *text, uint64_t min, uint64_t max, uint64_t *value);
bool cli_seconds(const char *flag, const char *text, uint64_t *ns);
