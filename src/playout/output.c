#include "playout/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "playout/input.h"

enum {
    LAST_UNIT_TIMEOUT_MS = 1000, /* how long a pipe's reader may stall after a stop */
};

bool output_open(struct media_output *output, const char *path, stop_check stopping)
{
    struct stat status;

    *output = (struct media_output){
        .path = path,
        .name = path ? path : "stdout",
        .stopping = stopping,
        .made = path && lstat(path, &status) != 0,
    };
    output->fd = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : dup(STDOUT_FILENO);
    if (output->fd < 0 || fstat(output->fd, &status) != 0)
        return FAIL(false, "cannot write %s: %m", output->name);
    output->is_file = S_ISREG(status.st_mode);
    /* A file that was opened for appending, as stdout may be, cannot be rewritten. */
    const bool can_seek = output->is_file && !(fcntl(output->fd, F_GETFL) & O_APPEND);
    output->origin = can_seek ? lseek(output->fd, 0, SEEK_CUR) : -1;
    if (S_ISFIFO(status.st_mode))
        fcntl(output->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return true;
}

bool output_write(struct media_output *output, const void *bytes, size_t size)
{
    struct pollfd writable = {.fd = output->fd, .events = POLLOUT};
    const uint8_t *data = bytes;

    if (!output->begun && output->path && output->is_file && !output_truncate(output, 0))
        return false;
    output->begun = true;
    while (size > 0) {
        /* The stop signal interrupts only one write, so no later write may block. */
        const bool must_not_block = !output->is_file && output->stopping();
        if (must_not_block && poll(&writable, 1, LAST_UNIT_TIMEOUT_MS) <= 0) {
            output->abandoned = true;
            return FAIL(false, "the reader of %s has stopped reading", output->name);
        }
        const ssize_t wrote = write(output->fd, data, must_not_block ? MIN(size, PIPE_BUF) : size);
        if (wrote >= 0) {
            data += wrote;
            size -= (size_t)wrote;
        } else if (errno == EAGAIN) {
            poll(&writable, 1, STOP_CHECK_MS);
        } else if (errno != EINTR) {
            output->abandoned = errno == EPIPE;
            return FAIL(false, "cannot write %s: %m", output->name);
        }
    }
    return true;
}

bool output_seek(struct media_output *output, uint64_t offset)
{
    return lseek(output->fd, output->origin + (off_t)offset, SEEK_SET) >= 0 ||
           FAIL(false, "cannot seek in %s: %m", output->name);
}

bool output_truncate(struct media_output *output, uint64_t size)
{
    return ftruncate(output->fd, output->origin + (off_t)size) == 0 ||
           FAIL(false, "cannot shorten %s: %m", output->name);
}

bool output_close(struct media_output *output)
{
    struct stat status;

    if (output->made && fstat(output->fd, &status) == 0 && status.st_size == 0)
        unlink(output->path);
    return close(output->fd) == 0 || FAIL(false, "cannot finish %s: %m", output->name);
}
