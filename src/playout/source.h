/* Where a player gets its media: units one after another, laid out as client/layout.h says. */
#ifndef WEFT_PLAYOUT_SOURCE_H
#define WEFT_PLAYOUT_SOURCE_H

#include "client/flow_info.h"
#include "playout/wav.h"

struct media_source {
    /* Gets the next units: one frame or grain, or up to `wanted` samples. None means the end. */
    bool (*read)(struct media_source *source, void *units, size_t wanted, size_t *got);
    void (*destroy)(struct media_source *source);
};

/*
 * The constructors borrow their arguments, and return NULL on failure.
 *
 * A clip is the rest of `input`: raw units, or else the samples after the header `wav`. With `loop`
 * it never ends, and the input must be a file.
 */
struct media_source *clip_create(struct media_input *input, const struct wav *wav,
                                 const struct flow_info *info, bool loop);

/* Moving colour bars, a tone of its own in each channel, or ancillary data that counts grains. */
struct media_source *pattern_create(const struct flow_info *info);

#endif
