/*
 * Media in which each byte depends on its place and its time, so that a reader can check all of it
 * with no copy of the original, and a stale or misplaced line cannot pass.
 */
#ifndef WEFT_MEASURE_DEMO_PROOF_H
#define WEFT_MEASURE_DEMO_PROOF_H

#include "playout/source.h"

struct proof {
    struct source source;
    const struct format *format;
    uint64_t position; /* units from the first */
};

/* A source that needs no destroying. */
struct proof proof_source(const struct format *format);

/* The offset of a grain's first wrong byte, or `size`. */
size_t proof_check_grain(uint64_t position, const uint8_t *payload, size_t size);

/* Each counts the samples of one moment, in all channels, as one. */
struct sample_counts {
    uint64_t good, silent, wrong;
};
struct sample_counts proof_check_samples(uint64_t position,
                                         const mxlWrappedMultiBufferSlice *window);

#endif
