/* Encodes one track of a recording, where its units cannot go into the container as they are. */
#pragma once

#include "playout/ffmpeg/filters.h"
#include "playout/ffmpeg/v210.h"

struct encoder {
    const struct flow_info *info;
    AVCodecContext *codec; /* NULL when closed */
    struct v210_codec v210;
    struct filters filters;
    AVFrame *frame;
};

/*
 * `stream` comes in describing the flow's own media, and goes out describing the encoded. Packets
 * have timestamps in units. After any result, the caller closes the encoder.
 */
bool encoder_open(struct encoder *encoder, const struct flow_info *info, const char *name,
                  const AVOutputFormat *container, AVCodecParameters *stream);
void encoder_close(struct encoder *encoder);

/* `units` is NULL at the end. The caller then receives packets until there are none. */
bool encoder_send(struct encoder *encoder, uint64_t position, const void *units, size_t count);

/* Returns 0, AVERROR(EAGAIN) if it has no packet now, or another error. */
int encoder_receive(struct encoder *encoder, AVPacket *packet);
