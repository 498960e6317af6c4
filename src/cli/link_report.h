/* Prints what a link does: each change of state, figures at intervals, and totals at the end. */
#ifndef WEFT_CLI_LINK_REPORT_H
#define WEFT_CLI_LINK_REPORT_H

#include <weft/fabrics.h>

#include "cli/link_flags.h"
#include "client/flow_info.h"

struct link_report {
    char prefix[32]; /* tells one target's lines from another's */
    size_t target;
    bool json;
    uint64_t interval_ns;
    weft_link_status shown;   /* when its state was last printed */
    uint64_t shown_at;        /* 0 before the first time */
    weft_link_status counted; /* when its figures were last due */
    uint64_t counted_at;
    bool was_idle;
};

/* For link number `target` of `count`. */
void link_report_start(struct link_report *report, const struct link_flags *flags, size_t target,
                       size_t count);

/* Call it often: it prints only what is new, or due. */
void link_report_update(struct link_report *report, const struct flow_info *info,
                        const weft_link_status *status);

void link_report_end(const struct link_report *report, const struct flow_info *info,
                     const weft_link_status *status);

/* The heading of a table of results, to stdout: the provider and the path, and why. */
void link_print_choice(const weft_link_status *link);

/* A link's state and counters, as every command has them in its JSON. */
json_t *link_status_json(const weft_link_status *status);

#endif
