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

static bool read_descriptor(struct media_input *input, uint8_t *buffer, size_t size, size_t *got)
{
    struct pollfd readable = {.fd = input->fd, .events = POLLIN};

    while (*got < size && !input->stopping()) {
        if (!input->is_file && poll(&readable, 1, STOP_CHECK_MS) <= 0)
            continue;
        const ssize_t more = read(input->fd, buffer + *got, size - *got);
        if (more == 0)
            break;
        if (more > 0)
            *got += (size_t)more;
        else if (errno != EINTR && errno != EAGAIN)
            return FAIL(false, "cannot read %s: %m", input->name);
    }
    return true;
}

bool input_peek(struct media_input *input)
{
    return read_descriptor(input, input->magic, sizeof input->magic, &input->magic_size);
}

const char *input_container(const struct media_input *input)
{
    static const struct {
        size_t offset;
        const char *mark, *name;
    } containers[] = {
        {4, "ftyp", "MP4 or QuickTime"},
        {0, "\x1a\x45\xdf\xa3", "Matroska"},
        {0, "\x06\x0e\x2b\x34", "MXF"},
        {8, "AVI ", "AVI"},
        {0, "YUV4MPEG2", "Y4M"},
        {0, "OggS", "Ogg"},
        {0, "fLaC", "FLAC"},
        {8, "AIFF", "AIFF"},
        {0, "riff.\x91", "Wave64"},
        {0, "caff", "CAF"},
    };

    for (size_t i = 0; i < COUNT_OF(containers); i++)
        if (memcmp(input->magic + containers[i].offset, containers[i].mark,
                   strlen(containers[i].mark)) == 0)
            return containers[i].name;
    return NULL;
}

bool input_read(struct media_input *input, void *buffer, size_t size, size_t *got)
{
    *got = 0;
    if (input->offset < input->magic_size) {
        *got = MIN(size, input->magic_size - input->offset);
        memcpy(buffer, input->magic + input->offset, *got);
    }
    const bool worked = read_descriptor(input, buffer, size, got);
    input->offset += *got;
    return worked;
}

bool input_seek(struct media_input *input, uint64_t offset)
{
    if (lseek(input->fd, (off_t)(input->origin + offset), SEEK_SET) < 0)
        return FAIL(false, "cannot go back in %s: %m", input->name);
    input->offset = offset;
    input->magic_size = 0;
    return true;
}
