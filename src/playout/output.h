/* A recording's file or pipe. However it ends, a file holds whole units under a true header. */
#ifndef WEFT_PLAYOUT_OUTPUT_H
#define WEFT_PLAYOUT_OUTPUT_H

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
    bool made;      /* the file was not there before */
    bool begun;     /* something has been written */
    bool abandoned; /* the pipe's reader has left, or was still not reading after a stop */
    bool torn;      /* a write failed part of the way */
    off_t origin;   /* where the recording starts in a file, or -1 if we cannot go back there */
    uint64_t size;  /* of the whole units written */
};

/*
 * Opens `path`, or stdout if that is NULL, and borrows its arguments. A file that exists keeps its
 * contents until there is media to put in their place. The caller must ignore SIGPIPE and SIGXFSZ.
 */
bool output_open(struct media_output *output, const char *path, const struct flow_info *info,
                 bool wav, stop_check stopping);

/* On failure, `abandoned` tells an end that the user chose from a fault. */
bool output_write(struct media_output *output, const void *units, size_t count);

/* Also removes a file that it made and never wrote. */
bool output_close(struct media_output *output);

#endif
