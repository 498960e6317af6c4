/* The options and the output of `weft inject plan --root`. */
#pragma once

#include "inject/inject.h"

/* What to print in place of the plan, if anything. */
struct inject_runtime {
    bool apptainer;       /* --apptainer */
    const char *cdi_name; /* --cdi */
};

/* Prints the reason and returns false if the options do not go together. */
bool inject_container_fits(const struct inject_request *request,
                           const struct inject_runtime *runtime, bool json);

/* Prints what `runtime` asks for; or else the plan, with its mounts and devices. */
void inject_container_print(const json_t *report, const struct inject_runtime *runtime, bool all);
