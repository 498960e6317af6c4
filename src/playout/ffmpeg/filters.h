/* A chain of libavfilter's filters, with one input and one output. */
#pragma once

#include <libavfilter/avfilter.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>

#include "playout/ffmpeg/av.h"

struct filters {
    AVFilterGraph *graph; /* NULL when closed */
    AVFilterContext *source, *sink;
};

/* Makes `chain` for frames like `model`, whose timestamps count `time_base`. */
bool filters_open(struct filters *filters, const AVFrame *model, AVRational time_base,
                  const char *chain);
void filters_close(struct filters *filters);
