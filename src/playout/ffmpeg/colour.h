/* Translates between FFmpeg's description of colour and that of an NMOS flow definition. */
#pragma once

#include "playout/ffmpeg/av.h"

/* Sets the colorspace and transfer characteristic of the flow for pictures like `frame`. */
void colour_to_params(const AVFrame *frame, struct flow_params *params);

/* The scale filter's name for the matrix of an NMOS colorspace. */
const char *colour_matrix(const char *colorspace);

/* Describes a flow's colour in a stream. What the definition does not say stays unspecified. */
void colour_to_stream(const struct flow_info *info, AVCodecParameters *stream);
