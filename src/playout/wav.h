/*
 * WAV and RF64 headers, and their samples as floats.
 *
 * libsndfile would do for files, but live media comes through pipes. It refuses to write WAV to
 * one, and takes the made-up length in a piped header at its word, which ends 16 channels after 23
 * minutes.
 */
#ifndef WEFT_PLAYOUT_WAV_H
#define WEFT_PLAYOUT_WAV_H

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

/* Whether an input that was peeked at starts like a WAV file. */
bool wav_recognize(const struct media_input *input);

/* Reads up to the first sample. */
bool wav_read_header(struct media_input *input, struct wav *wav);

/* Converts `count` units, scaling integers as ffmpeg does. Floats that fit keep every bit. */
void wav_decode(const struct wav *wav, const uint8_t *raw, size_t count,
                const struct flow_info *info, void *units);

/* A header for a flow's floats. A length that it cannot hold is written as unknown. */
void wav_make_header(uint8_t header[WAV_HEADER_SIZE], const struct flow_info *info,
                     uint64_t length);

#endif
