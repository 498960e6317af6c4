/*
 * A stream source turns the decoded frames of one stream into the evenly spaced units of a flow. It
 * places them by their timestamps, and fills what they leave open.
 */
#pragma once

#include "playout/ffmpeg/decoder.h"

struct stream_source {
    struct media_source source;
    void (*destroy)(struct stream_source *stream);
    struct decoder *decoder; /* borrowed */
    struct flow_params params;
    int64_t origin_ns; /* the clip's time of unit 0, which the caller sets before the first read */
    int64_t position;  /* of the next unit */
};

/*
 * These decode the first frame, and choose `params`. They return NULL if the stream cannot be
 * played. `is_alone` says that the clip has no other stream, and `leads` that it has no video.
 */
struct stream_source *video_source_create(struct decoder *decoder, AVStream *stream);
struct stream_source *audio_source_create(struct decoder *decoder, bool is_alone, bool leads);

/* The clip's time of the next unit. */
static inline int64_t stream_time(const struct stream_source *stream)
{
    return stream->origin_ns + timebase_convert(stream->position, stream->params.rate, TIMEBASE_NS);
}

/* Decodes the first frame, or sets the last error to the reason that there is none. */
static inline bool stream_prime(struct decoder *decoder)
{
    if (decoder_peek(decoder, 0) == DECODE_FRAME)
        return true;
    const char *cause = *decoder->fault ? decoder->fault : decoder->demuxer->error;
    return FAIL(false, "no frame of it can be decoded%s%s", *cause ? ": " : "", cause);
}
