/*
 * A flow's folder: its paths, the locks that show a live writer, and its removal.
 *
 * Each writer holds a shared flock on the flow's `data` file. So the only way to ask whether a flow
 * has a writer is to try for an exclusive lock, and two processes that ask at the same moment would
 * take each other for writers. Weft prevents that by locking the folder while it asks. The MXL SDK
 * does not. Weft's writers also hold a read lock of fcntl(2) on `data`, which can be seen without
 * taking any lock, so that asking about their flows never waits.
 *
 * mxl-k8s preloads a library that takes a failed open, stat or access of a flow's absolute path as
 * a reader's request for a mirror. So whatever makes or removes a flow looks for it relative to a
 * descriptor.
 */
#pragma once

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

/* Whether an entry of a domain has a name that folder_of_draft() gives. */
bool folder_is_own_draft(const char *name);

static inline bool folder_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether `path` still names the file that `fd` has open. */
bool folder_names(const char *path, int fd);

/* Whether nothing was added to or taken from the folder in the last `seconds`. */
bool folder_is_older(const char *folder, unsigned seconds);

/*
 * Locks the folder. Returns a descriptor for folder_unlock(), or -1 and errno. If another process
 * keeps the lock for 100 ms, this goes on without it, and does not wait for that holder again.
 */
int folder_lock(const char *folder);

/*
 * These open the `data` file, to lock it, and return a descriptor for folder_unlock(), or -1 and
 * errno. The first is for readers. The second takes what folder_lock() returned.
 */
int folder_open_data(const char *folder);
int folder_open_data_at(int guard);

/* Whether a writer on Weft holds the `data` file. It takes no lock, and misses other writers. */
bool folder_shows_writer(int lock);

/* Whether any writer holds it. Lock the folder first. `lock` may be left locked. */
bool folder_has_writer(int lock);

/* Tries for the right to remove the flow: the exclusive lock on the `data` that it now has. */
bool folder_try_claim(const char *folder, int lock);

/* Tries for the exclusive lock. Whatever the outcome, a shared lock that `lock` had is lost. */
bool folder_try_exclusive(int lock);

/* Takes a writer's lock, waiting up to 2 s for a process that holds the exclusive lock. */
bool folder_lock_shared(int lock);

/* Unlocks and closes, even if a forked child has a copy. Takes -1. */
void folder_unlock(int lock);

/* Deletes a folder that no reader looks at. That may happen later: see flow/prompt.h. */
void folder_delete_draft(const char *draft);

/* Takes the folder out of its domain in one step, and then deletes it. */
mxlStatus folder_remove(const char *domain, const char *folder);

/* A flow's stored definition, for the caller to free; or NULL, errno and a last error. */
char *folder_read_definition(const char *folder, size_t *size);
