/* The directories that the loader searches, for process.c. */
#ifndef WEFT_INJECT_RPATH_H
#define WEFT_INJECT_RPATH_H

#include "inject/process.h"

struct folder {
    const char *resolved;
    bool listed; /* one can be searched without being readable */
    struct map names;
};

/* Replaces $ORIGIN, $LIB and $PLATFORM. */
const char *rpath_expand(const struct object *object, const char *text);

/* Its RUNPATH or RPATH, less the entries that depend on a job's working directory. */
const struct list *rpath_folders(const struct object *object);

const struct folder *rpath_folder(const char *path);
bool rpath_may_hold(const struct folder *folder, const char *name);

#endif
