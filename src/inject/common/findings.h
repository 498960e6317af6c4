/* What a command has to tell: each thing that is wrong or worth knowing, and what to do. */
#ifndef WEFT_INJECT_COMMON_FINDINGS_H
#define WEFT_INJECT_COMMON_FINDINGS_H

#include <jansson.h>

#include "inject/common/arena.h"

enum inject_level {
    NOTE,
    WARNING,
    ERROR, /* the command fails */
};

struct inject_finding {
    enum inject_level level;
    const char *code; /* for scripts; docs/injection.md lists them */
    const char *message;
    const char *remedy; /* or NULL */
};

/* Adds to a list of struct finding, unless it says the same already. Returns false. */
bool findings_add(struct list *findings, enum inject_level level, const char *code,
                  const char *remedy, const char *format, ...) PRINTF_LIKE(5, 6);

/* Adds the last error. Returns false. */
bool findings_fail(struct list *findings, const char *code, const char *remedy);

bool findings_ok(const struct list *findings);

/* The gravest first. */
json_t *findings_to_json(const struct list *findings);

/* A JSON string that is safe in a terminal, or null for NULL. */
json_t *json_safe_string(const char *text);
json_t *json_safe_strings(const struct list *list);

#endif
