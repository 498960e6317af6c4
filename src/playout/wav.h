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
    WAV_HEADER_SIZE = 68,
    WAV_SIGNATURE_SIZE = 12,
    WAV_TRAILER_SIZE = 12,
};

struct wav {
    uint32_t rate;
    uint32_t channels;
    uint32_t sample_size; /* bytes */
    bool is_float;
    uint64_t length; /* bytes of samples */
};

/* After a peek at WAV_SIGNATURE_SIZE bytes: whether the input starts like a WAV file. */
bool wav_recognize(const struct media_input *input);

/*
 * Peeks at a WAV header. `*is_foreign` is set if that says early on that the samples are not plain
 * little-endian PCM, which leaves them to FFmpeg.
 */
bool wav_peek_foreign(struct media_input *input, bool *is_foreign);

/* Reads the header, and leaves the input at the first sample. */
bool wav_read_header(struct media_input *input, struct wav *wav);

/*
 * Whether `size` bytes agree with the start of a chunk that writers put after the samples. With
 * WAV_TRAILER_SIZE bytes, the answer is certain enough to end samples of unknown length there.
 */
bool wav_may_be_trailer(const uint8_t *bytes, size_t size);

/* Converts `count` units. Integers are scaled as ffmpeg does, and floats that fit are exact. */
void wav_decode(const struct wav *wav, const uint8_t *raw, size_t count,
                const struct flow_info *info, void *units);

/* Makes a header for `length` bytes of the flow's floats. A length too large for it is unstated. */
void wav_make_header(uint8_t header[WAV_HEADER_SIZE], const struct flow_info *info,
                     uint64_t length);
