/* What the MXL SDK's protocol puts in a target's memory. It is in the hosts' own byte order. */
#pragma once

#include <stdint.h>

/* The start of each slot's region: the fields of mxlGrainInfo. The payload lies where a file's
 * does. */
struct sdk_grain_header {
    uint32_t version, size;
    uint64_t index;
    uint32_t flags, grain_size;
    uint16_t total_slices, valid_slices;
};

enum {
    SDK_GRAIN_HEADER_SIZE = 28, /* without the struct's padding */
    SDK_GRAIN_HEADER_VERSION = 1,
};

/* The start of each entry of the audio bounce ring. The channels follow, one after another. */
struct sdk_samples_header {
    uint64_t index, count;
};

/* A grain's remote data; that of samples is the entry's number. */
static inline uint32_t sdk_grain_data(uint32_t slot, uint16_t end_slice)
{
    return (uint32_t)end_slice << 16 | slot;
}
