#include "playout/ffmpeg/filters.h"

static void describe_source(const AVFrame *model, AVRational time_base, char *text, size_t size)
{
    char layout[128];

    if (model->width > 0) {
        snprintf(text, size, "buffer@in=video_size=%dx%d:pix_fmt=%d:time_base=%d/%d", model->width,
                 model->height, model->format, time_base.num, time_base.den);
        return;
    }
    av_channel_layout_describe(&model->ch_layout, layout, sizeof layout);
    snprintf(text, size,
             "abuffer@in=sample_rate=%d:sample_fmt=%d:channel_layout='%s':time_base=%d/%d",
             model->sample_rate, model->format, layout, time_base.num, time_base.den);
}

bool filters_open(struct filters *filters, const AVFrame *model, AVRational time_base,
                  const char *chain)
{
    const bool is_video = model->width > 0;
    const char *sink = is_video ? "buffersink@out" : "abuffersink@out";
    char source[256], text[1024];

    filters_close(filters);
    describe_source(model, time_base, source, sizeof source);
    snprintf(text, sizeof text, "%s,%s,%s", source, chain, sink);
    filters->graph = avfilter_graph_alloc();
    int code = filters->graph ? avfilter_graph_parse_ptr(filters->graph, text, NULL, NULL, NULL)
                              : AVERROR(ENOMEM);
    if (code >= 0)
        code = avfilter_graph_config(filters->graph, NULL);
    if (code < 0) {
        filters_close(filters);
        return FAIL_AV(false, code, "cannot convert the %s", is_video ? "picture" : "sound");
    }
    filters->source =
        avfilter_graph_get_filter(filters->graph, is_video ? "buffer@in" : "abuffer@in");
    filters->sink = avfilter_graph_get_filter(filters->graph, sink);
    return true;
}

void filters_close(struct filters *filters)
{
    avfilter_graph_free(&filters->graph);
}
