#include "playout/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

bool input_open(struct media_input *input, const char *path, stop_check stopping)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    struct stat status;

    *input = (struct media_input){.name = is_stdin ? "stdin" : path, .stopping = stopping};
    input->fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return FAIL(false, "cannot open %s: %m", input->name);
    if (S_ISDIR(status.st_mode) || isatty(input->fd)) {
        input_close(input);
        return FAIL(false, "%s is a %s, not media", input->name,
                    S_ISDIR(status.st_mode) ? "folder" : "terminal");
    }
    input->is_file = S_ISREG(status.st_mode);
    if (input->is_file) {
        const off_t origin = lseek(input->fd, 0, SEEK_CUR);
        input->origin = (uint64_t)MIN(MAX(origin, 0), status.st_size);
        input->size = (uint64_t)status.st_size - input->origin;
    } else {
        fcntl(input->fd, F_SETPIPE_SZ, PIPE_SIZE);
    }
    return true;
}

void input_close(struct media_input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    input->fd = -1;
}

/* Adds to `*got` what one read gives. */
static bool read_descriptor(struct media_input *input, uint8_t *buffer, size_t size, size_t *got)
{
    struct pollfd readable = {.fd = input->fd, .events = POLLIN};

    if (!input->is_file && poll(&readable, 1, STOP_CHECK_MS) <= 0)
        return true;
    const ssize_t more = read(input->fd, buffer + *got, size - *got);
    if (more < 0)
        return errno == EINTR || errno == EAGAIN || FAIL(false, "cannot read %s: %m", input->name);
    input->ended = more == 0;
    *got += (size_t)more;
    return true;
}

bool input_peek(struct media_input *input, size_t size)
{
    size = MIN(size, sizeof input->peeked);
    while (input->peeked_size < size && !input->ended && !input->stopping())
        if (!read_descriptor(input, input->peeked, size, &input->peeked_size))
            return false;
    return true;
}

bool input_read_some(struct media_input *input, void *buffer, size_t size, size_t *got)
{
    *got = MIN(size, input->peeked_size);
    input->peeked_size -= *got;
    memcpy(buffer, input->peeked, *got);
    memmove(input->peeked, input->peeked + *got, input->peeked_size);
    if (*got == 0 && !input->ended && !read_descriptor(input, buffer, size, got))
        return false;
    input->offset += *got;
    return true;
}

bool input_read(struct media_input *input, void *buffer, size_t size, size_t *got)
{
    size_t more;

    for (*got = 0; *got < size && !input->stopping(); *got += more) {
        if (!input_read_some(input, (uint8_t *)buffer + *got, size - *got, &more))
            return false;
        if (more == 0 && input->ended)
            break;
    }
    return true;
}

bool input_seek(struct media_input *input, uint64_t offset)
{
    if (lseek(input->fd, (off_t)(input->origin + offset), SEEK_SET) < 0)
        return FAIL(false, "cannot go back in %s: %m", input->name);
    input->offset = offset;
    input->peeked_size = 0;
    input->ended = false;
    return true;
}
