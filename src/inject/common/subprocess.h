/* Runs a program to its end: the stack's loader, patchelf, a launcher or the user's command. */
#pragma once

#include "inject/common/arena.h"

enum subprocess_output {
    SUBPROCESS_CAPTURED,  /* it gets no input, and its stdout and stderr go to `text` */
    SUBPROCESS_INHERITED, /* as if the shell had started it */
    SUBPROCESS_TO_STDERR, /* the same, but its stdout goes to stderr */
};

struct subprocess {
    struct list words;     /* char: the first is looked for in PATH */
    struct list variables; /* char: NAME=VALUE to set, NAME to unset */
    const char *folder;    /* to run in, or NULL */
    enum subprocess_output output;
    unsigned timeout_s; /* applies only to SUBPROCESS_CAPTURED */

    int status;       /* its exit status, or 128 plus a signal's number */
    const char *text; /* the first 64 MiB of its captured output */
};

/* Returns false, with a last error, if it could not start or ran out of time. */
bool subprocess_run(struct subprocess *child);

/* The start of what it printed, on one line, for a message. */
const char *subprocess_excerpt(const struct subprocess *child);
