/* Encodes a plan as the settings of the audit module. helpers/protocol.h describes them. */
#pragma once

#include "inject/plan/plan.h"

struct audit_options {
    const char *staged;  /* the generation that processes should see, or NULL for no change */
    bool selective;      /* act only for the plan's programs, and its environment's */
    const char *probe;   /* or NULL */
    const char *marks;   /* or NULL */
    struct list watched; /* char */
};

/* Fills `out`, and returns the size; or 0, with a last error, past `limit`. */
size_t audit_settings_encode(const struct plan *plan, const struct audit_options *options,
                             char *out, size_t limit);

/* Finds Weft's audit module, if it suits the plan's programs. Failures become findings. */
const struct elf_file *audit_settings_module(struct plan *plan);
