/* Makes a flow's files with all their memory, and maps them only if they are whole. */
#include "flow/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pages.h"
#include "flow/prompt.h"

/* Older kernels undo a tmpfs allocation that a signal interrupts, so each is kept short. */
#define ALLOCATION_STEP ((size_t)1 << 20)

static bool allocate(int fd, size_t size)
{
    for (size_t done = 0; done < size;) {
        const size_t step = MIN(size - done, ALLOCATION_STEP);

        if (prompt_is_cancelled())
            return false;
        errno = posix_fallocate(fd, (off_t)done, (off_t)step);
        if (errno == 0)
            done += step;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

mxlStatus flow_file_make(const char *path, mode_t mode, const void *start, size_t start_size,
                         size_t size)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, mode);
    if (fd < 0)
        return status_of_errno("create", path);

    const mxlStatus status = allocate(fd, size) && file_write_all(fd, start, start_size)
                                 ? MXL_STATUS_OK
                                 : status_of_errno("write", path);
    close(fd);
    return status;
}

void flow_file_close(struct flow_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

mxlStatus flow_file_open(struct flow_file *file, size_t least_size)
{
    flow_file_close(file);
    file->fd = open(file->path, (file->writable ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EISDIR))
        return FAIL(MXL_ERR_FLOW_INVALID, "the flow is damaged: cannot open %s: %m", file->path);
    if (file->fd < 0 || fstat(file->fd, &file->status) != 0)
        return status_of_errno("open", file->path);
    if (!S_ISREG(file->status.st_mode))
        return DAMAGED(file->path, "it is not a file");
    if ((uint64_t)file->status.st_size < least_size)
        return DAMAGED(file->path, "it is cut short, at %jd of %zu bytes",
                       (intmax_t)file->status.st_size, least_size);
    return MXL_STATUS_OK;
}

mxlStatus flow_file_map(const struct flow_file *file, size_t size, void **mapping)
{
    if (prompt_is_cancelled())
        return MXL_ERR_INTERRUPTED;
    /* A copy of a flow may have holes, and writing to one in a full tmpfs raises SIGBUS. */
    if (file->writable && (uint64_t)file->status.st_blocks * S_BLKSIZE < size &&
        fallocate(file->fd, 0, 0, (off_t)size) != 0 && errno == ENOSPC)
        return status_of_errno("allocate", file->path);

    void *address = pages_map(file->fd, size, PROT_READ | (file->writable ? PROT_WRITE : 0),
                              file->prefault ? MAP_POPULATE : 0);
    if (address == MAP_FAILED)
        return status_of_errno("map", file->path);
    if (file->guard && !weft_guard_add(file->guard, address, size)) {
        munmap(address, size);
        return FAIL_NO_MEMORY();
    }
    if (file->writable)
        pages_enlarge(address, size);
    *mapping = address;
    return MXL_STATUS_OK;
}
