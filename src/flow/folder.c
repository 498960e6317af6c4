/* Names, locks and removes the folders of a domain. */
#include "flow/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <uuid.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/random.h"
#include "base/tree.h"
#include "base/util.h"
#include "flow/layout.h"
#include "flow/prompt.h"
#include "flow/status.h"

/* Exclusive locks are brief. A process that is stopped while it holds one must not hang others. */
#define FOLDER_TIMEOUT_NS (100 * NS_PER_MS)
#define DATA_TIMEOUT_NS (2 * NS_PER_S)
#define LOCK_RETRY_NS (200 * NS_PER_US)

char *folder_of_flow(char *out, const char *domain, const uint8_t id[16])
{
    char name[UUID_STR_LEN];

    uuid_unparse_lower(id, name);
    snprintf(out, PATH_MAX, "%s/%s" LAYOUT_FLOW_SUFFIX, domain, name);
    return out;
}

char *folder_file(char *out, const char *folder, const char *name)
{
    snprintf(out, PATH_MAX, "%s/%s", folder, name);
    return out;
}

char *folder_slot(char *out, const char *folder, uint32_t slot)
{
    snprintf(out, PATH_MAX, "%s/" LAYOUT_SLOT, folder, slot);
    return out;
}

char *folder_of_draft(char *out, const char *domain)
{
    uint64_t tag;

    if (!random_fill(&tag, sizeof tag))
        return NULL;
    snprintf(out, PATH_MAX, "%s/" LAYOUT_DRAFT_PREFIX "%016" PRIx64, domain, tag);
    return out;
}

/* The MXL SDK's names begin with ten of the letter X. */
bool folder_is_own_draft(const char *name)
{
    const size_t prefix = strlen(LAYOUT_DRAFT_PREFIX);

    return strncmp(name, LAYOUT_DRAFT_PREFIX, prefix) == 0 && strlen(name) == prefix + 16 &&
           strspn(name + prefix, "0123456789abcdef") == 16;
}

bool folder_names(const char *path, int fd)
{
    struct stat named, opened;

    return fstatat(AT_FDCWD, path, &named, 0) == 0 && fstat(fd, &opened) == 0 &&
           folder_same_file(&named, &opened);
}

bool folder_is_older(const char *folder, unsigned seconds)
{
    struct stat status;
    const time_t now = time(NULL);

    /* A time well ahead of the clock was set before the clock stepped back. */
    return fstatat(AT_FDCWD, folder, &status, 0) == 0 &&
           (status.st_mtime < now - (time_t)seconds || status.st_mtime > now + (time_t)seconds);
}

static bool lock_with_timeout(int fd, int kind, uint64_t timeout_ns)
{
    const uint64_t deadline = clock_deadline(timeout_ns);

    while (flock(fd, kind | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_now_ns() >= deadline || !prompt_pause(LOCK_RETRY_NS))
            return false;
    }
    return true;
}

static int open_from_domain(const char *folder)
{
    const char *name = strrchr(folder, '/') + 1;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%.*s", (int)(name - folder), folder);
    const int domain = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (domain < 0)
        return -1;

    const int fd = openat(domain, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), error = errno;
    close(domain);
    errno = error;
    return fd;
}

static bool lock_unless_stuck(int guard)
{
    /* The inodes of folders whose lock could not be had at the latest try. */
    static _Atomic ino_t stuck[4093];
    struct stat folder = {0};

    fstat(guard, &folder);
    _Atomic ino_t *entry = &stuck[folder.st_ino % COUNT_OF(stuck)];
    const bool was_stuck = *entry == folder.st_ino;
    const bool locked = lock_with_timeout(guard, LOCK_EX, was_stuck ? 0 : FOLDER_TIMEOUT_NS);
    if (locked == was_stuck)
        *entry = locked ? 0 : folder.st_ino;
    return locked;
}

int folder_lock(const char *folder)
{
    for (;;) {
        const int guard = open_from_domain(folder);

        /* After a timeout it goes on without the lock, as the MXL SDK always does. */
        if (guard < 0 || !lock_unless_stuck(guard) || folder_names(folder, guard))
            return guard;
        folder_unlock(guard);
    }
}

int folder_open_data(const char *folder)
{
    char path[PATH_MAX];

    return open(folder_file(path, folder, LAYOUT_DATA), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int folder_open_data_at(int guard)
{
    return openat(guard, LAYOUT_DATA, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool folder_try_exclusive(int lock)
{
    return flock(lock, LOCK_EX | LOCK_NB) == 0;
}

bool folder_try_claim(const char *folder, int lock)
{
    char path[PATH_MAX];

    return folder_try_exclusive(lock) && folder_names(folder_file(path, folder, LAYOUT_DATA), lock);
}

bool folder_shows_writer(int lock)
{
    struct flock range = {.l_type = F_WRLCK};

    return fcntl(lock, F_OFD_GETLK, &range) == 0 && range.l_type == F_RDLCK;
}

/*
 * A lock in the way may be the exclusive one of an asker that is stopped, or that did not lock the
 * folder. That also refuses a shared lock, unless it has gone by then, hence the second try.
 */
bool folder_has_writer(int lock)
{
    if (folder_try_exclusive(lock))
        return false;
    return (flock(lock, LOCK_SH | LOCK_NB) == 0 && !folder_try_exclusive(lock)) ||
           folder_shows_writer(lock);
}

bool folder_lock_shared(int lock)
{
    if (!lock_with_timeout(lock, LOCK_SH, DATA_TIMEOUT_NS))
        return false;
    /* If this fails, askers still find the flock. */
    fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    return true;
}

void folder_unlock(int lock)
{
    if (lock < 0)
        return;
    fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    flock(lock, LOCK_UN);
    close(lock);
}

static void delete_and_free(void *path)
{
    tree_remove(path);
    free(path);
}

void folder_delete_draft(const char *draft)
{
    char *path = strdup(draft);

    if (path)
        prompt_dispose(delete_and_free, path);
    else
        tree_remove(draft);
}

mxlStatus folder_remove(const char *domain, const char *folder)
{
    char hidden[PATH_MAX];

    if (!folder_of_draft(hidden, domain))
        return MXL_ERR_UNKNOWN;
    /* The right to rename it is not the right to empty it. */
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0 || rename(folder, hidden) != 0)
        return errno == ENOENT ? MXL_STATUS_OK : status_of_errno("remove", folder);
    folder_delete_draft(hidden);
    return MXL_STATUS_OK;
}

char *folder_read_definition(const char *folder, size_t *size)
{
    char path[PATH_MAX];

    return file_read_regular(folder_file(path, folder, LAYOUT_DEFINITION), JSON_SIZE_LIMIT, size);
}
