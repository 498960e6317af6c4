/* Runs other programs: the stack's loader, patchelf, a launcher, the user's command. */
#ifndef WEFT_INJECT_COMMON_SUBPROCESS_H
#define WEFT_INJECT_COMMON_SUBPROCESS_H

#include "inject/common/arena.h"

enum subprocess_output {
    SUBPROCESS_CAPTURED,  /* no input; both streams end up in `text` */
    SUBPROCESS_INHERITED, /* as if the shell had started it */
    SUBPROCESS_TO_STDERR, /* the same, but our stdout stays ours */
};

struct subprocess {
    struct list words;     /* char: the first is looked for in PATH */
    struct list variables; /* char: NAME=VALUE to set, NAME to unset */
    const char *folder;    /* to run in, or NULL */
    enum subprocess_output output;
    unsigned timeout_s; /* of a captured one */

    int status;       /* its exit status, or 128 and a signal */
    const char *text; /* at most its first 64 MiB */
};

/* Returns false, with a last error, if it could not start or ran out of time. */
bool subprocess_run(struct subprocess *child);

/* The start of what it printed, on one line, for a message. */
const char *subprocess_excerpt(const struct subprocess *child);

#endif
