/*
 * Reads WAV and RF64 headers, converts their samples to floats, and writes WAV headers.
 *
 * libsndfile is not used, because live media comes through pipes. It refuses to write WAV to a
 * pipe. It also believes the placeholder length in a piped header, which ends 16 channels after 23
 * minutes.
 */
#pragma once

#include "client/flow_info.h"
#include "playout/input.h"

#define WAV_LENGTH_UNKNOWN UINT64_MAX

enum {
    WAV_HEADER_SIZE = 68
};

struct wav {
    uint32_t rate;
    uint32_t channels;
    uint32_t sample_size; /* bytes */
    bool is_float;
    uint64_t length; /* bytes of samples */
};

/* After input_peek(): whether the input starts like a WAV file. */
bool wav_recognize(const struct media_input *input);

/* Reads the header, and leaves the input at the first sample. */
bool wav_read_header(struct media_input *input, struct wav *wav);

/* Converts `count` units. Integers are scaled as ffmpeg does, and floats that fit are exact. */
void wav_decode(const struct wav *wav, const uint8_t *raw, size_t count,
                const struct flow_info *info, void *units);

/* Makes a header for `length` bytes of the flow's floats. A length too large for it is unstated. */
void wav_make_header(uint8_t header[WAV_HEADER_SIZE], const struct flow_info *info,
                     uint64_t length);
