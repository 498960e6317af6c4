/*
 * Converts between FFmpeg's planar pictures and units of v210 or v210a. FFmpeg's codec does the
 * fill. It has none for the key plane, which has video levels where an alpha plane has full range.
 */
#pragma once

#include "playout/ffmpeg/av.h"

#define V210_PLANAR(has_key) ((has_key) ? AV_PIX_FMT_YUVA422P10 : AV_PIX_FMT_YUV422P10)

/* It starts as all zeros, and serves one direction and one size of picture. */
struct v210_codec {
    AVCodecContext *codec;
    AVPacket *packet;
};

size_t v210_fill_size(int width, int height);

/*
 * Returns the unit for a picture in the format V210_PLANAR(), or NULL. It is valid until the next
 * call. An alpha of `opaque` or more gives an opaque key.
 */
const uint8_t *v210_pack(struct v210_codec *v210, AVFrame *picture, unsigned opaque);

/* Fills an empty frame with a unit's picture, in the format V210_PLANAR(). */
bool v210_unpack(struct v210_codec *v210, const struct flow_info *info, const uint8_t *unit,
                 AVFrame *picture);

bool v210_has_key(const struct flow_info *info);
void v210_close(struct v210_codec *v210);
