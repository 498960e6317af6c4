/*
 * Test media in which each 32-bit word depends on its index and offset, so a misplaced one shows.
 */
#pragma once

#include <mxl/flow.h>

#define CONTENT_ID "5eed0000-0000-4000-8000-00000000000a"

/* Above 2^32, as real indices are. */
#define FIRST UINT64_C(90000000000)

enum kind {
    V210,
    V210A,
    DATA,
    AUDIO,
    EVENTS,
};

/* Members left at 0 give 96x20 at 50 Hz, or two channels, with the usual history of 200 ms. */
struct format {
    enum kind kind;
    unsigned width, height, rate, channels, history_ms;
    const char *id; /* CONTENT_ID if NULL */
};

static inline const char *content_id(const struct format *format)
{
    return format->id ? format->id : CONTENT_ID;
}

/* An instance on `domain`, with the format's history; and a writer of the format, or NULL. */
mxlInstance content_instance(const char *domain, const struct format *format);
mxlFlowWriter content_writer(mxlInstance instance, const struct format *format,
                             mxlFlowConfigInfo *config);

/* `key` is the grain's index, unless the test means to tell two versions of a grain apart. */
void content_fill(const mxlFlowConfigInfo *config, uint16_t total, uint8_t *payload, uint64_t key,
                  uint16_t start, uint16_t end);
bool content_matches(const mxlFlowConfigInfo *config, uint16_t total, const uint8_t *payload,
                     uint64_t key, uint16_t start, uint16_t end);

/* Fills and commits the samples [end - count, end). None of them is 0. */
mxlStatus content_write_samples(mxlFlowWriter writer, uint64_t end, size_t count);

struct tally {
    size_t right, silent, wrong; /* of all channels */
};

struct tally content_tally(const mxlWrappedMultiBufferSlice *window, uint64_t end, size_t count);
