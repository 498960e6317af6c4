#include "flow/sentinel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>

#include "flow/folder.h"
#include "flow/storage.h"

static char *path_of(char path[PATH_MAX], const struct weft_ring *ring)
{
    char folder[PATH_MAX];

    folder_of_flow(folder, ring->domain, ring->shape.id);
    return ring->storage->sole_file ? folder_file(path, folder, ring->storage->sole_file)
                                    : folder_slot(path, folder, 0);
}

int sentinel_open(const struct weft_ring *ring, int flags)
{
    char path[PATH_MAX];
    const int fd = flow_file_open_path(path_of(path, ring), flags);

    return fd >= 0 ? fd : FAIL(-1, "cannot open %s: %m", path);
}

void sentinel_disown(int sentinel)
{
    fcntl(sentinel, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
}

static bool is_hidden(int sentinel)
{
    struct flock lock = {.l_type = F_WRLCK};

    return fcntl(sentinel, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

enum weft_readers sentinel_lease(const struct weft_ring *ring, int sentinel)
{
    const bool was_hidden = is_hidden(sentinel);
    char path[PATH_MAX];

    /* A reader that comes meanwhile raises a signal. SIGIO would end the process. */
    if (fcntl(sentinel, F_SETSIG, SIGURG) == 0 && fcntl(sentinel, F_SETLEASE, F_WRLCK) == 0)
        return WEFT_READERS_NONE;
    if (errno == EAGAIN)
        return was_hidden || is_hidden(sentinel) ? WEFT_READERS_HIDDEN : WEFT_READERS_SOME;
    return FAIL(WEFT_READERS_FAILED,
                "cannot take a lease on %s, which needs its owner and fs.leases-enable: %m",
                path_of(path, ring));
}

void sentinel_end_lease(int sentinel)
{
    fcntl(sentinel, F_SETLEASE, F_UNLCK);
}

int sentinel_watch(const struct weft_ring *ring, int inotify)
{
    char path[PATH_MAX];
    const int watch = inotify_add_watch(inotify, path_of(path, ring), IN_OPEN | IN_ONESHOT);

    return watch >= 0 ? watch : FAIL(-1, "cannot watch %s: %m", path);
}
