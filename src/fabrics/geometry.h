/* Where a flow's slices and samples lie in its ring, and its format as the handshake sends it. */
#pragma once

#include <stddef.h>

#include "flow/ring.h"

/* Leaves room to count a ring further without wrapping. */
#define INDEX_LIMIT (UINT64_MAX - UINT32_MAX)

enum {
    FORMAT_WIRE_SIZE = 56,
};

struct span {
    size_t offset, size;
};

/* The slices [start, end) of each grain, which one path carries. */
struct share {
    uint16_t start, end;
};

/* How long one grain or sample lasts. */
static inline double index_period_ns(const struct weft_ring_shape *shape)
{
    return 1e9 * (double)shape->format.rate.denominator / (double)shape->format.rate.numerator;
}

/* "grains", "samples" or "events" */
const char *storage_units(enum flow_storage storage);

/* How long the grains or samples last that the ring keeps for its readers. */
uint64_t ring_duration_ns(const struct weft_ring_shape *shape);

/* The bytes of the slices [start, end), in all planes. */
size_t slices_size(const struct weft_ring_shape *shape, uint16_t start, uint16_t end);

/* Skips `done` of those bytes, and returns the unbroken piece of the payload that comes next. */
struct span slices_piece(const struct weft_ring_shape *shape, uint16_t start, uint16_t end,
                         size_t done);

/* Copies `count` samples of each channel to a block, in which the channels follow one another. */
void samples_gather(const struct weft_ring *ring, uint64_t end, uint32_t count, uint8_t *block);

/* Whether a ring that keeps `span` indices, and has reached `front`, has no place for `first`. */
bool is_behind_ring(const struct weft_ring_shape *shape, uint32_t span, uint64_t front,
                    uint64_t first);

/* The parts of a shape that two ends must share, as they go over the wire. */
void format_encode(const struct weft_ring_shape *shape, uint8_t wire[FORMAT_WIRE_SIZE]);

/* If the initiator's format is not the target's, the last error names both. */
bool format_matches(const struct weft_ring_shape *target, const uint8_t *wire, size_t size);
