/* What `weft dump` does for each kind of flow. Each has a file, and an entry in dump.c's table. */
#pragma once

#include "client/lookup.h"

struct dump_options {
    uint64_t count;      /* grains or events to show at most */
    uint64_t timeout_ns; /* fail after so long with nothing to show */
    bool json;
};

/* Prints what the flow carries until it ends or a signal comes. Returns the exit status. */
typedef int dump_function(const struct found_flow *found, const struct dump_options *options);

dump_function dump_ancillary, dump_events;

/* Prints the line of JSON for `count` grains or events from `index` that are not shown. */
void dump_print_gap_json(uint64_t index, uint64_t count);
