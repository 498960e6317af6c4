/*
 * The interface of the module that links FFmpeg's libraries. `weft` loads it only to play or record
 * a container, so that everything else runs where FFmpeg is not installed.
 */
#pragma once

#include "client/definition.h"
#include "playout/sink.h"
#include "playout/source.h"

enum {
    CLIP_STREAM_LIMIT = 64
};

struct clip_request {
    struct media_input *input; /* a file or a pipe, or NULL to open `url` */
    const char *url;
    struct flow_params wanted; /* each member that is not 0 replaces the clip's own */
    bool loop, no_key;
    stop_check stopping;
};

struct clip_stream {
    struct flow_params params; /* of the flow that it needs */
    struct media_source *source;
};

/* Video comes before audio. The streams start at one moment, and each may have its own thread. */
struct clip {
    size_t count;
    struct clip_stream streams[CLIP_STREAM_LIMIT];
};

enum clip_status {
    CLIP_OPEN,
    CLIP_UNRECOGNIZED, /* the input is in no format that FFmpeg knows */
    CLIP_FAILED,
};

struct mux_request {
    struct media_output *output;
    const char *format;                    /* "mov", "mkv", "nut" or "mp4" */
    const char *video_codec, *audio_codec; /* FFmpeg's names of encoders, or NULL */
    const struct flow_info *tracks[CLIP_STREAM_LIMIT];
    size_t count;
};

/* The functions borrow what a request points to, and set the last error if they fail. */
struct ffmpeg_module {
    const char *version; /* Weft's: the interface is private, so the two must be of one release */

    /* Whether the bytes that have been peeked at are beyond doubt in a format that FFmpeg reads. */
    bool (*recognizes)(const struct media_input *input);

    /* Decodes the start of every stream, so that a clip that cannot be played is refused here. */
    enum clip_status (*open_clip)(const struct clip_request *request, struct clip **clip);

    /* Returns false if what was read of the clip was damaged or cut short. */
    bool (*close_clip)(struct clip *clip);

    struct media_sink *(*open_muxer)(const struct mux_request *request);
};

/* The module's only export. */
extern const struct ffmpeg_module weft_ffmpeg_module;

/* Returns NULL if the module cannot be loaded, with a last error that gives the remedy. */
const struct ffmpeg_module *ffmpeg_module_load(void);
