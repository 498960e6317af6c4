/* Opens a clip's file, pipe or URL with libavformat. */
#pragma once

#include <stdatomic.h>

#include "playout/ffmpeg/av.h"

struct clip_reader {
    const struct clip_request *request;
    const char *name;        /* for messages */
    AVFormatContext *format; /* NULL when closed */
    AVIOContext *io;         /* over the request's input, if it has one */
    atomic_bool closing;     /* another thread sets this to interrupt a read */
};

/* Opens the clip at its start, and closes it first if it is open. The caller sets `request`. */
enum clip_status reader_open(struct clip_reader *reader);
void reader_close(struct clip_reader *reader);

bool reader_is_stopping(const struct clip_reader *reader);
