/* Prints a link's status: each change of state, figures at intervals, and totals at the end. */
#pragma once

#include <weft/fabrics.h>

#include "cli/link_flags.h"
#include "client/flow_info.h"

struct link_report {
    char prefix[32]; /* "target N: ", if there are several */
    size_t target;
    bool json, shows_skew;
    uint64_t interval_ns;
    weft_link_status shown;   /* the status when the state was last printed */
    uint64_t shown_at;        /* 0 before the first time */
    weft_link_status counted; /* the status at the last interval */
    uint64_t counted_at;
    bool was_idle;
};

/* Starts the report for target number `target`, of `count` targets. */
void link_report_start(struct link_report *report, const struct link_flags *flags, size_t target,
                       size_t count);

/* Call it often: it prints only what is new, or due. */
void link_report_update(struct link_report *report, const struct flow_info *info,
                        const weft_link_status *status);

void link_report_end(const struct link_report *report, const struct flow_info *info,
                     const weft_link_status *status);

/* Prints what all the paths of one flow have brought together. */
void link_report_totals(const struct link_flags *flags, const struct flow_info *info,
                        const weft_link_status *totals);

/* Prints the provider, the path and the reason for them to stdout, above a table of results. */
void link_print_choice(const weft_link_status *link);

/* Returns a link's state and counters, in the form that every command's JSON uses. */
json_t *link_status_json(const weft_link_status *status);
