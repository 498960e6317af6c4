/* Writes the bytes of a recording to a file or a pipe. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/stop.h"

struct media_output {
    int fd;
    const char *path; /* NULL for stdout */
    const char *name; /* for messages */
    stop_check stopping;
    bool is_file;
    bool made;      /* output_open() created the file */
    bool begun;     /* a write has been tried */
    bool abandoned; /* the pipe's reader has closed it, or did not read after a stop */
    off_t origin;   /* the recording's offset in the file, or -1 if it cannot seek */
};

/*
 * Opens `path`, or stdout if `path` is NULL, and borrows that string. An existing file is not
 * truncated until the first write. The caller must ignore SIGPIPE and SIGXFSZ.
 */
bool output_open(struct media_output *output, const char *path, stop_check stopping);

/* After a failure, `abandoned` is set if the cause was the pipe's reader and not an I/O error. */
bool output_write(struct media_output *output, const void *bytes, size_t size);

static inline bool output_can_seek(const struct media_output *output)
{
    return output->origin >= 0;
}

/* For an output that can seek. Offsets count from the start of the recording. */
bool output_seek(struct media_output *output, uint64_t offset);
bool output_truncate(struct media_output *output, uint64_t size);

/* If output_open() created the file and it is still empty, this removes it. */
bool output_close(struct media_output *output);
