/* Findings are the errors, warnings and notes in a command's report, each with a remedy. */
#pragma once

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

/* Adds a struct inject_finding, unless the list has its message already. Returns false. */
bool findings_add(struct list *findings, enum inject_level level, const char *code,
                  const char *remedy, const char *format, ...) PRINTF_LIKE(5, 6);

/* Adds the last error as an ERROR. Returns false. */
bool findings_fail(struct list *findings, const char *code, const char *remedy);

/* Errors that several commands report. Each returns false. */
bool findings_in_the_way(struct list *findings, const char *path);
bool findings_no_injection(struct list *findings, const char *into);

/* Reports a link that leads nowhere, in a directory that the loader searches. */
void findings_dangling(struct list *findings, enum inject_level level, const char *remedy,
                       const char *path);

bool findings_ok(const struct list *findings);

/* Errors come first, then warnings, then notes. */
json_t *findings_to_json(const struct list *findings);

/* A JSON string that is safe to print in a terminal (null for NULL), and an array of them. */
json_t *json_safe_string(const char *text);
json_t *json_safe_strings(const struct list *list);
