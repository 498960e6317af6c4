#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static char *read_to_end(int fd, size_t limit, size_t *size)
{
    char *data = NULL;
    size_t capacity = 0;

    for (*size = 0; *size <= limit;) {
        if (*size == capacity) {
            capacity = MIN(MAX(2 * capacity, 4096), limit + 1);
            char *grown = realloc(data, capacity + 1);
            if (!grown)
                break;
            data = grown;
        }
        const ssize_t got = read(fd, data + *size, capacity - *size);
        if (got == 0) {
            data[*size] = '\0';
            return data;
        }
        if (got > 0)
            *size += (size_t)got;
        else if (errno != EINTR)
            break;
    }
    free(data);
    if (*size > limit)
        errno = EFBIG;
    return NULL;
}

/* `fd` is the result of opening `path`. */
static char *read_and_close(int fd, const char *path, size_t limit, size_t *size)
{
    size_t length;

    if (fd < 0)
        return FAIL(NULL, "cannot open %s: %m", path);

    char *data = read_to_end(fd, limit, &length);
    const int error = errno;
    close(fd);
    errno = error;
    if (!data && errno == EFBIG)
        return FAIL(NULL, "%s is larger than the limit of %zu bytes", path, limit);
    if (!data)
        return FAIL(NULL, "cannot read %s: %m", path);
    if (size)
        *size = length;
    return data;
}

char *file_read(const char *path, size_t limit, size_t *size)
{
    return read_and_close(open(path, O_RDONLY | O_CLOEXEC), path, limit, size);
}

/* Without O_NONBLOCK, opening waits for a pipe's writer, and for the holder of a lease. */
char *file_read_regular(const char *path, size_t limit, size_t *size)
{
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)))
        return read_and_close(fd, path, limit, size);
    close(fd);
    errno = EINVAL;
    return FAIL(NULL, "%s is not a file", path);
}

bool file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool file_replace(const char *path, const void *data, size_t size, mode_t mode)
{
    char draft[PATH_MAX];

    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft) {
        errno = ENAMETOOLONG;
        return FAIL(false, "cannot write %s: %m", path);
    }
    const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return FAIL(false, "cannot write %s: %m", path);

    const bool done = file_write_all(fd, data, size) && fchmod(fd, mode) == 0 && fsync(fd) == 0 &&
                      rename(draft, path) == 0;
    const int error = errno;
    close(fd);
    if (done)
        return true;
    unlink(draft);
    errno = error;
    return FAIL(false, "cannot write %s: %m", path);
}
