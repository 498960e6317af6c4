/* Names, locks and removes the folders of a domain. */
#include "flow/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>
#include <uuid.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/random.h"
#include "base/tree.h"
#include "flow/layout.h"
#include "flow/status.h"

/* Exclusive locks are brief. A process that is stopped while it holds one must not hang others. */
#define LOCK_TIMEOUT_NS (2 * NS_PER_S)
#define LOCK_RETRY_US 200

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

bool folder_names(const char *path, int fd)
{
    struct stat named, opened;

    return stat(path, &named) == 0 && fstat(fd, &opened) == 0 && folder_same_file(&named, &opened);
}

bool folder_is_older(const char *folder, unsigned seconds)
{
    struct stat status;
    const time_t now = time(NULL);

    /* A time well ahead of the clock was set before the clock stepped back. */
    return stat(folder, &status) == 0 &&
           (status.st_mtime < now - (time_t)seconds || status.st_mtime > now + (time_t)seconds);
}

static bool lock_with_timeout(int fd, int kind)
{
    const uint64_t deadline = clock_deadline(LOCK_TIMEOUT_NS);

    while (flock(fd, kind | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_now_ns() > deadline)
            return false;
        usleep(LOCK_RETRY_US);
    }
    return true;
}

int folder_lock(const char *folder)
{
    for (;;) {
        const int guard = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        /* After a timeout it goes on without the lock, as the MXL SDK always does. */
        if (guard < 0 || !lock_with_timeout(guard, LOCK_EX) || folder_names(folder, guard))
            return guard;
        folder_unlock(guard);
    }
}

int folder_open_data(const char *folder)
{
    char path[PATH_MAX];

    return open(folder_file(path, folder, LAYOUT_DATA), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool folder_try_exclusive(int lock)
{
    return flock(lock, LOCK_EX | LOCK_NB) == 0;
}

bool folder_lock_shared(int lock)
{
    return lock_with_timeout(lock, LOCK_SH);
}

void folder_unlock(int lock)
{
    if (lock < 0)
        return;
    flock(lock, LOCK_UN);
    close(lock);
}

mxlStatus folder_remove(const char *domain, const char *folder)
{
    char hidden[PATH_MAX];

    if (!folder_of_draft(hidden, domain))
        return MXL_ERR_UNKNOWN;
    /* The right to rename it is not the right to empty it. */
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0 || rename(folder, hidden) != 0)
        return errno == ENOENT ? MXL_STATUS_OK : status_of_errno("remove", folder);
    tree_remove(hidden);
    return MXL_STATUS_OK;
}

char *folder_read_definition(const char *folder, size_t *size)
{
    char path[PATH_MAX];
    struct stat file;

    /* A pipe in its place would block for ever. */
    if (stat(folder_file(path, folder, LAYOUT_DEFINITION), &file) == 0 && !S_ISREG(file.st_mode)) {
        errno = EINVAL;
        return FAIL(NULL, "%s is not a file", path);
    }
    return file_read(path, JSON_SIZE_LIMIT, size);
}
