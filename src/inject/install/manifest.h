/* A generation's manifest: the request, the files that were made, and the files that they use. */
#pragma once

#include <stdint.h>

#include "inject/plan/plan.h"

/* Adding a field needs no new format number. Later releases must still read this format. */
enum {
    MANIFEST_FORMAT = 1
};

struct made_file {
    const char *name, *checksum;
    struct list folders; /* char: the directories that have a link to it */
};

/* A file of the host or the stack, and its state when the injection was applied. */
struct used_file {
    const char *path, *state;
    bool from_host;
    bool plugin;
};

struct manifest {
    struct inject_request request;
    const char *into, *trusted; /* `trusted` is NULL unless it has links */
    const char *created;
    struct list activation; /* char: as from activation_summary() */
    uint64_t previous;      /* generation, or 0 */
    struct list made;       /* struct made_file */
    struct list used;       /* struct used_file */
};

/* These two set the last error. The plan's files must be in `generation` already. */
bool manifest_write(const char *generation, const struct plan *plan, uint64_t previous);
bool manifest_read(const char *generation, struct manifest *manifest);

/* A hash of a file's contents, and its size and time. Both are NULL if it cannot be read. */
const char *manifest_checksum(const char *path);
const char *manifest_state(const char *path);

/* These also serve the journal. Loading checks "format"; saving takes over the reference. */
json_t *manifest_load(const char *path);
bool manifest_save(const char *path, json_t *root);
struct list manifest_list(const json_t *array);
