/*
 * The file routes.json in the folder of --state. It is only ever replaced as a whole, so a crash
 * leaves the old routes or the new. Two processes may share it, as they do during an upgrade.
 */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* A zeroed one has no folder, and stores nothing. */
struct route_file {
    char path[PATH_MAX];
    int folder;
    struct stat seen; /* the file as it was last read or written */
};

/* Makes the folder if it is missing. `folder` may be NULL. */
bool route_file_open(struct route_file *file, const char *folder);
void route_file_close(struct route_file *file);

/* Whether somebody else has replaced the file since it was last read or written. */
bool route_file_has_changed(const struct route_file *file);

/* Returns the routes by name, or NULL with a last error. A missing file has none. */
json_t *route_file_read(struct route_file *file);

/* Hold the lock from before checking for a change until after writing. Neither waits. */
bool route_file_lock(const struct route_file *file);
void route_file_unlock(const struct route_file *file);

/* Returns once the routes are on the disk. */
bool route_file_write(struct route_file *file, json_t *routes);
