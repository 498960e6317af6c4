/* Makes a flow's files with all their memory, and maps them only if they are whole. */
#include "flow/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/pages.h"
#include "flow/prompt.h"

/* Older kernels undo a tmpfs allocation that a signal interrupts, so each is kept short. */
#define ALLOCATION_STEP ((size_t)1 << 20)

#define LEASE_TIMEOUT_NS (2 * NS_PER_S)
#define LEASE_RETRY_NS (200 * NS_PER_US)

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

mxlStatus flow_file_make_sparse(const char *path, const void *start, size_t start_size, size_t size)
{
    const mxlStatus status = flow_file_make(path, MODE_MAPPED, start, start_size, 0);

    return status != MXL_STATUS_OK || truncate(path, (off_t)size) == 0
               ? status
               : status_of_errno("write", path);
}

/* If the file system cannot do this, the memory stays, and the head still hides what it holds. */
void flow_file_clear(int fd, const void *start, size_t start_size, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);

    if (pwrite(fd, start, start_size, 0) == (ssize_t)start_size)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start_size,
                  (off_t)(roundup(size, page) - start_size));
}

int flow_file_open_path(const char *path, int flags)
{
    for (const uint64_t deadline = clock_deadline(LEASE_TIMEOUT_NS);;) {
        const int fd = open(path, flags | O_NONBLOCK | O_CLOEXEC);

        if (fd >= 0 || errno != EWOULDBLOCK || clock_now_ns() >= deadline ||
            !prompt_pause(LEASE_RETRY_NS))
            return fd;
    }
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
    file->fd = flow_file_open_path(file->path, file->writable ? O_RDWR : O_RDONLY);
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

mxlStatus flow_file_map(struct flow_file *file, size_t size, void **mapping)
{
    const bool has_holes = (uint64_t)file->status.st_blocks * S_BLKSIZE < size;

    if (prompt_is_cancelled())
        return MXL_ERR_INTERRUPTED;
    if (file->writable && has_holes)
        pages_allocate_huge(file->fd, size);
    /* A placeholder or a copy of a flow has holes. Touching one in a full tmpfs raises SIGBUS. */
    if (file->writable && has_holes && fallocate(file->fd, 0, 0, (off_t)size) != 0 &&
        (errno == ENOSPC || errno == ENOMEM || errno == EDQUOT))
        return status_of_errno("allocate", file->path);
    if (file->kept && (*file->kept = fcntl(file->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return status_of_errno("open", file->path);
    file->kept = NULL;

    void *address = pages_map(file->fd, size, PROT_READ | (file->writable ? PROT_WRITE : 0),
                              file->prefault && (file->writable || !has_holes) ? MAP_POPULATE : 0);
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
