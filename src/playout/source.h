/* A source supplies a player with media, as units in the layout of client/layout.h. */
#pragma once

#include "client/flow_info.h"
#include "playout/wav.h"

struct media_source {
    /*
     * Reads one frame or grain, or up to `wanted` samples, which is at most the flow's batch.
     * `*units` is valid until the next call, and `*got` is 0 at the end.
     */
    bool (*read)(struct media_source *source, size_t wanted, const void **units, size_t *got);
};

/*
 * The constructors borrow their arguments, and return NULL on failure. The caller frees a source.
 *
 * A raw source reads the rest of `input`. That is raw units if `wav` is NULL, and otherwise the
 * samples that follow that WAV header. With `loop` it repeats for ever, and `input` must be a file.
 */
struct media_source *raw_source_create(struct media_input *input, const struct wav *wav,
                                       const struct flow_info *info, bool loop);

/* A test pattern: moving colour bars, a tone per channel, or ancillary data with a counter. */
struct media_source *pattern_create(const struct flow_info *info);

/* An endless source, in which `generate` makes each unit from the number of units before it. */
typedef void unit_generator(const struct flow_info *info, uint64_t position, uint8_t *unit);
struct media_source *generator_create(const struct flow_info *info, unit_generator *generate);
