/*
 * Writes a recording to a file or a pipe. Even after a failure, a file holds only whole units, and
 * its WAV header has the right length.
 */
#pragma once

#include <sys/types.h>

#include "base/stop.h"
#include "client/flow_info.h"

struct media_output {
    int fd;
    const char *path; /* NULL for stdout */
    const char *name; /* for messages */
    const struct flow_info *info;
    stop_check stopping;
    bool wav;
    bool is_file;
    bool made;      /* output_open() created the file */
    bool begun;     /* something has been written */
    bool abandoned; /* the pipe's reader has closed it, or did not read after a stop */
    bool torn;      /* a write failed part of the way */
    off_t origin;   /* the recording's offset in the file, or -1 if it cannot seek */
    uint64_t size;  /* of the whole units written */
};

/*
 * Opens `path`, or stdout if `path` is NULL, and borrows its arguments. An existing file is not
 * truncated until the first media is written. The caller must ignore SIGPIPE and SIGXFSZ.
 */
bool output_open(struct media_output *output, const char *path, const struct flow_info *info,
                 bool wav, stop_check stopping);

/* After a failure, `abandoned` is set if the cause was the pipe's reader and not an I/O error. */
bool output_write(struct media_output *output, const void *units, size_t count);

/* If output_open() created the file and nothing was written, this removes it. */
bool output_close(struct media_output *output);
