/* A sink takes a recorder's media, as units in the layout of client/layout.h. */
#pragma once

#include "client/flow_info.h"
#include "playout/output.h"

struct media_sink {
    /* `position` counts the track's units since the recording's start, and never goes back. */
    bool (*write)(struct media_sink *sink, size_t track, uint64_t position, const void *units,
                  size_t count);

    /* Completes the output, even after a failed write, and frees the sink. */
    bool (*close)(struct media_sink *sink);

    const struct media_output *output;
};

/*
 * Writes one flow's units back to back, with a WAV header if `wav` is set. Even after a failure, a
 * file holds only whole units, and its header has the right length. The sink borrows its arguments.
 */
struct media_sink *raw_sink_create(struct media_output *output, const struct flow_info *info,
                                   bool wav);
