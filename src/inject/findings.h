/* What a command has to tell: each thing that is wrong or worth knowing, and what to do. */
#ifndef WEFT_INJECT_FINDINGS_H
#define WEFT_INJECT_FINDINGS_H

#include <jansson.h>

#include "inject/arena.h"

enum level {
    NOTE,
    WARNING,
    ERROR, /* the command fails */
};

struct finding {
    enum level level;
    const char *code; /* for scripts; docs/injection.md lists them */
    const char *message;
    const char *remedy; /* or NULL */
};

/* Adds to a list of struct finding, unless it says the same already. Returns false. */
bool findings_add(struct list *findings, enum level level, const char *code, const char *remedy,
                  const char *format, ...) PRINTF_LIKE(5, 6);

/* Adds the last error. Returns false. */
bool findings_fail(struct list *findings, const char *code, const char *remedy);

bool findings_ok(const struct list *findings);

/* The gravest first. */
json_t *findings_to_json(const struct list *findings);

/* A JSON string that is safe in a terminal, or null for NULL. */
json_t *findings_text(const char *text);

#endif
