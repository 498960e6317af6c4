/* Models the checks that the loader makes once it has found the files: versions, then symbols. */
#pragma once

#include "inject/loader/model.h"

enum bind_fault_kind {
    FAULT_LIBRARY,     /* a library is not found */
    FAULT_VERSION,     /* a library lacks a version that is needed of it */
    FAULT_NO_VERSIONS, /* a library has no versions at all; the loader only warns */
    FAULT_SYMBOL,      /* no library defines a symbol */
    FAULT_SIZE,        /* a variable is larger than the program's copy relocation for it */
};

struct bind_fault {
    enum bind_fault_kind kind;
    const struct object *object;   /* the object whose need is not met */
    struct list names;             /* char: the library, or the versions or symbols */
    const struct object *provider; /* for versions and sizes */
    const char *problem;           /* for a library, as in struct lookup */
};

/* A step's list of struct bind_fault. If a library is missing, symbols are not checked. */
const struct list *bind_step(struct load_step *step);

/* Whether no fault stops the step. */
bool bind_succeeds(struct load_step *step);

/*
 * Tests whether `other` can replace the library `name` for `user`. Returns NULL if so, or else the
 * first version or symbol that it lacks. `usual` is the copy that `user` normally loads, or NULL;
 * it shows which unversioned symbols come from that library.
 */
const char *bind_first_missing(const struct elf_file *user, const char *name,
                               const struct elf_file *usual, const struct elf_file *other);
