#include "playout/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "playout/wav.h"

enum {
    LAST_UNIT_TIMEOUT_MS = 1000, /* how long a pipe's reader may stall after a stop */
};

bool output_open(struct media_output *output, const char *path, const struct flow_info *info,
                 bool wav, stop_check stopping)
{
    struct stat status;

    *output = (struct media_output){
        .path = path,
        .name = path ? path : "stdout",
        .info = info,
        .stopping = stopping,
        .wav = wav,
        .made = path && lstat(path, &status) != 0,
    };
    output->fd = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : dup(STDOUT_FILENO);
    if (output->fd < 0 || fstat(output->fd, &status) != 0)
        return FAIL(false, "cannot write %s: %m", output->name);
    output->is_file = S_ISREG(status.st_mode);
    if (S_ISFIFO(status.st_mode))
        fcntl(output->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return true;
}

/* A file that was opened for appending, as stdout may be, cannot be rewritten. */
static bool can_seek(const struct media_output *output)
{
    return output->is_file && !(fcntl(output->fd, F_GETFL) & O_APPEND);
}

static bool write_bytes(struct media_output *output, const uint8_t *data, size_t size)
{
    struct pollfd writable = {.fd = output->fd, .events = POLLOUT};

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

/* The header says "unknown" until the end, so that a recording that is killed can still be read. */
static bool begin(struct media_output *output)
{
    uint8_t header[WAV_HEADER_SIZE];

    if (output->path && output->is_file && ftruncate(output->fd, 0) != 0)
        return FAIL(false, "cannot empty %s: %m", output->name);
    output->origin = can_seek(output) ? lseek(output->fd, 0, SEEK_CUR) : -1;
    output->begun = true;
    if (!output->wav)
        return true;
    wav_make_header(header, output->info, WAV_LENGTH_UNKNOWN);
    return write_bytes(output, header, sizeof header);
}

bool output_write(struct media_output *output, const void *units, size_t count)
{
    const size_t size = count * flow_unit_size(output->info);

    if ((!output->begun && !begin(output)) || !write_bytes(output, units, size)) {
        output->torn = output->begun;
        return false;
    }
    output->size += size;
    return true;
}

/* Removes a partly written unit, as after a full disk, and puts the length in the WAV header. */
static bool finish_file(const struct media_output *output)
{
    const size_t header_size = output->wav && output->size > 0 ? WAV_HEADER_SIZE : 0;
    uint8_t header[WAV_HEADER_SIZE];

    if (output->torn &&
        ftruncate(output->fd, output->origin + (off_t)(header_size + output->size)) != 0)
        return false;
    if (header_size == 0)
        return true;
    wav_make_header(header, output->info, output->size);
    return pwrite(output->fd, header, sizeof header, output->origin) == sizeof header;
}

bool output_close(struct media_output *output)
{
    const bool finished = !output->begun || output->origin < 0 || finish_file(output);

    if (output->made && output->size == 0)
        unlink(output->path);
    if (close(output->fd) != 0 || !finished)
        return FAIL(false, "cannot finish %s: %m", output->name);
    return true;
}
