/* Decodes one stream of a clip, and gives each frame its time. */
#pragma once

#include "playout/ffmpeg/demuxer.h"

struct decoder {
    struct demuxer *demuxer;
    struct packet_queue *queue;
    AVCodecContext *codec;
    /*
     * Packets of this size are not decoded. Each becomes a frame whose format is -1, and whose
     * first plane is the packet's data.
     */
    size_t copy_size;
    int64_t period_ns; /* of video: how long a frame lasts that has no timestamp */

    AVFrame *frame; /* the next one, if decoder_peek() has found it */
    int64_t time_ns;
    bool starts_pass; /* it is the first of a later pass */

    int64_t offset_ns; /* of the pass being decoded */
    int64_t next_ns;   /* the time of a frame that has no timestamp */
    int64_t end_ns;    /* of the stream, once a pass has ended */
    int64_t filled_ns; /* the latest time for which the stream had nothing, or INT64_MIN */
    uint64_t frames;
    uint64_t damaged; /* packets and frames */
    char fault[300];  /* the latest damage */
};

enum decode_event {
    DECODE_FRAME,
    DECODE_NOTHING, /* the stream has a gap at that time */
    DECODE_END,
};

/* After any result, the caller closes the decoder. */
bool decoder_open(struct decoder *decoder, struct demuxer *demuxer, const AVStream *stream);
void decoder_close(struct decoder *decoder);

/* Finds the next frame, for a reader that has reached `wanted_ns`. Unreference it to pass on. */
enum decode_event decoder_peek(struct decoder *decoder, int64_t wanted_ns);
