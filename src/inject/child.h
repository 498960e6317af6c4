/* Runs other programs: the stack's loader, patchelf, a launcher, the user's command. */
#ifndef WEFT_INJECT_CHILD_H
#define WEFT_INJECT_CHILD_H

#include "inject/arena.h"

enum child_output {
    CHILD_CAPTURED,  /* no input; both streams end up in `text` */
    CHILD_INHERITED, /* as if the shell had started it */
    CHILD_TO_STDERR, /* the same, but our stdout stays ours */
};

struct child {
    struct list words;     /* char: the first is looked for in PATH */
    struct list variables; /* char: NAME=VALUE to set, NAME to unset */
    const char *folder;    /* to run in, or NULL */
    enum child_output output;
    unsigned timeout_s; /* of a captured one */

    int status;       /* its exit status, or 128 and a signal */
    const char *text; /* at most its first 64 MiB */
};

/* Returns false, with a last error, if it could not start or ran out of time. */
bool child_run(struct child *child);

/* The start of what it printed, on one line, for a message. */
const char *child_excerpt(const struct child *child);

#endif
