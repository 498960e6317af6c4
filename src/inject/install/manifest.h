/* The record of one generation: what was asked for, what was made, and what that rests on. */
#ifndef WEFT_INJECT_INSTALL_MANIFEST_H
#define WEFT_INJECT_INSTALL_MANIFEST_H

#include <stdint.h>

#include "inject/plan/plan.h"

/* Fields may be added under one number. A later format must still read this one. */
enum {
    MANIFEST_FORMAT = 1
};

struct made_file {
    const char *name, *checksum;
    bool in_override, in_trusted;
};

/* A file of the host's or the stack's, as it was. */
struct used_file {
    const char *path, *state;
    bool from_host;
    bool plugin;
};

struct manifest {
    struct inject_request request;
    const char *into, *trusted; /* the second only if it has links */
    const char *created;
    uint64_t previous; /* generation, or 0 */
    struct list made;  /* struct made_file */
    struct list used;  /* struct used_file */
};

/* These two set the last error. The plan's files must be in `generation` already. */
bool manifest_write(const char *generation, const struct plan *plan, uint64_t previous);
bool manifest_read(const char *generation, struct manifest *manifest);

/* Short texts that change when a file does. NULL if it cannot be read. */
const char *manifest_checksum(const char *path);
const char *manifest_state(const char *path);

/* For any of an injection's JSON files. Loading checks the format; saving drops the reference. */
json_t *manifest_load(const char *path);
bool manifest_save(const char *path, json_t *root);
struct list manifest_list(const json_t *array);

#endif
