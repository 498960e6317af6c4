/*
 * A flow's folder: its paths, the locks that show a live writer, and its removal.
 *
 * Each writer holds a shared flock on the `data` file, so the only way to ask whether there is one
 * is to try for an exclusive lock. Two that asked at once would take each other for writers; hence
 * Weft's processes take turns, by a lock on the folder. The SDK's do not.
 */
#ifndef WEFT_FLOW_FOLDER_H
#define WEFT_FLOW_FOLDER_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include <mxl/mxl.h>

/* With a domain's path no longer than this, any path in it fits in PATH_MAX. */
#define FOLDER_MAX_DOMAIN (PATH_MAX - NAME_MAX - 64)

/* Each writes a path to `out`, which has PATH_MAX bytes, and returns it. */
char *folder_of_flow(char *out, const char *domain, const uint8_t id[16]);
char *folder_file(char *out, const char *folder, const char *name);
char *folder_slot(char *out, const char *folder, uint32_t slot);

/* The same for a new name that no reader looks at. Returns NULL on failure. */
char *folder_of_draft(char *out, const char *domain);

static inline bool folder_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether `path` still names the file that `fd` has open. */
bool folder_names(const char *path, int fd);

/* Whether nothing was added to or taken from the folder in the last `seconds`. */
bool folder_is_older(const char *folder, unsigned seconds);

/* Waits for the folder's turn. Returns a descriptor for folder_unlock(), or -1 and errno. */
int folder_lock(const char *folder);

/* Opens the `data` file, to lock it. Returns a descriptor for folder_unlock(), or -1 and errno. */
int folder_open_data(const char *folder);

/* Tries for the exclusive lock. Whatever the outcome, a shared lock that `lock` had is lost. */
bool folder_try_exclusive(int lock);

/* Takes a writer's lock, waiting a while for one that holds it alone. */
bool folder_lock_shared(int lock);

/* Unlocks and closes, even if a forked child has a copy. Takes -1. */
void folder_unlock(int lock);

/* Takes the folder out of its domain in one step, and then deletes it. */
mxlStatus folder_remove(const char *domain, const char *folder);

/* A flow's stored definition, for the caller to free; or NULL, errno and a last error. */
char *folder_read_definition(const char *folder, size_t *size);

#endif
