/* Checks what the loader checks once the files are found: versions, then symbols. */
#ifndef WEFT_INJECT_BIND_H
#define WEFT_INJECT_BIND_H

#include "inject/process.h"

enum fault_kind {
    FAULT_LIBRARY,     /* not found */
    FAULT_VERSION,     /* not defined by the library that should */
    FAULT_NO_VERSIONS, /* that library defines none; the loader only complains */
    FAULT_SYMBOL,      /* defined nowhere */
    FAULT_SIZE,        /* data has outgrown the room that the program has for its copy */
};

struct fault {
    enum fault_kind kind;
    const struct object *object;   /* which has the need */
    struct list names;             /* char: the library, or the versions or symbols */
    const struct object *provider; /* for versions and sizes */
    const char *problem;           /* for a library, as in struct lookup */
};

/* The struct fault of the objects that this step loads. Missing files hide missing symbols. */
const struct list *bind_step(struct step *step);

/* Whether no fault stops the step. */
bool bind_succeeds(struct step *step);

/*
 * What `user` takes from the library `name` and `other` does not have: a version or a symbol. NULL
 * if `other` can stand in for `usual`, which may be NULL if it is not known.
 */
const char *bind_shortfall(const struct image *user, const char *name, const struct image *usual,
                           const struct image *other);

#endif
