/*
 * The demo's media. Each byte is computed from its index and its offset, so a reader can check
 * every byte without a copy of the original, and detects a stale or misplaced line.
 */
#ifndef WEFT_MEASURE_DEMO_PAYLOAD_H
#define WEFT_MEASURE_DEMO_PAYLOAD_H

#include "playout/source.h"

struct demo_payload {
    struct source source;
    const struct format *format;
    uint64_t position; /* units generated so far */
};

/* Returns a source that owns no memory and has no `destroy`. */
struct demo_payload demo_payload_source(const struct format *format);

/* Returns the offset of the grain's first wrong byte, or `size` if all are right. */
size_t demo_payload_check_grain(uint64_t position, const uint8_t *payload, size_t size);

/* The samples of all channels at one index count as one. */
struct sample_counts {
    uint64_t good, silent, wrong;
};
struct sample_counts demo_payload_check_samples(uint64_t position,
                                                const mxlWrappedMultiBufferSlice *window);

#endif
