/* Chooses the format of the flow for a clip's video stream. */
#pragma once

#include "playout/ffmpeg/av.h"

/* How a picture is turned upright: first transposed, then flipped. */
struct orientation {
    bool transpose, flip_x, flip_y;
};

/* `matrix` is a display matrix, or NULL. */
struct orientation orientation_of(const int32_t *matrix);

/* The stream's own rate if that is constant, and otherwise the usual rate that suits it. */
mxlRational video_rate(AVFormatContext *format, AVStream *stream);

/*
 * Sets what the request leaves open, from the stream's rate and its first frame. `params->rate`
 * comes in as video_rate().
 */
void video_format_choose(const struct clip_request *request, const AVStream *stream,
                         const AVFrame *first, struct orientation orientation,
                         struct flow_params *params);
