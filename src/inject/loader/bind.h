/* Checks what the loader checks once the files are found: versions, then symbols. */
#ifndef WEFT_INJECT_LOADER_BIND_H
#define WEFT_INJECT_LOADER_BIND_H

#include "inject/loader/model.h"

enum bind_fault_kind {
    FAULT_LIBRARY,     /* not found */
    FAULT_VERSION,     /* not defined by the library that should */
    FAULT_NO_VERSIONS, /* that library defines none; the loader only complains */
    FAULT_SYMBOL,      /* defined nowhere */
    FAULT_SIZE,        /* data has outgrown the room that the program has for its copy */
};

struct bind_fault {
    enum bind_fault_kind kind;
    const struct object *object;   /* which has the need */
    struct list names;             /* char: the library, or the versions or symbols */
    const struct object *provider; /* for versions and sizes */
    const char *problem;           /* for a library, as in struct lookup */
};

/* The struct fault of the objects that this step loads. Missing files hide missing symbols. */
const struct list *bind_step(struct load_step *step);

/* Whether no fault stops the step. */
bool bind_succeeds(struct load_step *step);

/*
 * What `user` takes from the library `name` and `other` does not have: a version or a symbol. NULL
 * if `other` can stand in for `usual`, which may be NULL if it is not known.
 */
const char *bind_first_missing(const struct elf_file *user, const char *name,
                               const struct elf_file *usual, const struct elf_file *other);

#endif
