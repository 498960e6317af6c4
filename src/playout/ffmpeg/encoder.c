#include "playout/ffmpeg/encoder.h"

#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <string.h>

#include "base/log.h"

enum {
    AUDIO_BITS_PER_CHANNEL = 96000, /* a second, for encoders that take a bit rate */
    VIDEO_QUANTIZER = 3,            /* for those of the MPEG family that have no rate control */
};

static enum AVPixelFormat choose_pixels(const AVCodec *codec, const AVOutputFormat *container,
                                        enum AVPixelFormat own)
{
    if (!codec->pix_fmts)
        return own;
    /* MP4 is for browsers and phones, which play nothing else. */
    for (const enum AVPixelFormat *format = codec->pix_fmts; *format != AV_PIX_FMT_NONE; format++)
        if (*format == AV_PIX_FMT_YUV420P && strcmp(container->name, "mp4") == 0)
            return *format;
    return avcodec_find_best_pix_fmt_of_list(codec->pix_fmts, own, own == V210_PLANAR(true), NULL);
}

static bool set_up_video(struct encoder *encoder, const AVOutputFormat *container)
{
    const struct flow_info *info = encoder->info;
    const bool is_interlaced = info->format.field_order != FIELDS_PROGRESSIVE;
    AVCodecContext *codec = encoder->codec;
    AVFrame *model = encoder->frame;
    char chain[256];

    model->width = codec->width;
    model->height = codec->height;
    model->format = V210_PLANAR(v210_has_key(info));
    codec->pix_fmt = choose_pixels(codec->codec, container, model->format);
    if (v210_has_key(info) && !(av_pix_fmt_desc_get(codec->pix_fmt)->flags & AV_PIX_FMT_FLAG_ALPHA))
        weft_log(WEFT_LOG_WARNING, "%s has no alpha channel, so the key of flow %s is left out",
                 codec->codec->name, info->id);
    /* In 4:2:0, lines come in pairs. */
    codec->height = FFALIGN(codec->height, 1 << av_pix_fmt_desc_get(codec->pix_fmt)->log2_chroma_h);
    codec->framerate = av_inv_q(codec->time_base);
    /* A key frame each second limits what a player has to skip in a recording that was cut. */
    codec->gop_size = MAX((int)av_q2d(codec->framerate), 1);
    if (is_interlaced)
        codec->flags |= AV_CODEC_FLAG_INTERLACED_DCT;
    if (codec->codec_id == AV_CODEC_ID_MPEG4 || codec->codec_id == AV_CODEC_ID_MPEG2VIDEO) {
        codec->flags |= AV_CODEC_FLAG_QSCALE;
        codec->global_quality = FF_QP2LAMBDA * VIDEO_QUANTIZER;
    }
    /* The flow is live, so the encoder must keep up. */
    if (strncmp(codec->codec->name, "libx26", strlen("libx26")) == 0)
        av_opt_set(codec->priv_data, "preset", "veryfast", 0);
    snprintf(chain, sizeof chain, "scale=iw:%d:interl=%d,setsar=1,format=%s", codec->height,
             is_interlaced, av_get_pix_fmt_name(codec->pix_fmt));
    return filters_open(&encoder->filters, model, codec->time_base, chain);
}

static void describe_samples(const struct encoder *encoder, AVFrame *frame)
{
    const struct flow_format *format = &encoder->info->format;

    frame->format = format->sample_size == sizeof(double) ? AV_SAMPLE_FMT_DBL : AV_SAMPLE_FMT_FLT;
    frame->sample_rate = encoder->codec->sample_rate;
    av_channel_layout_default(&frame->ch_layout, (int)format->channel_count);
}

static bool set_up_audio(struct encoder *encoder)
{
    AVCodecContext *codec = encoder->codec;
    const enum AVSampleFormat *formats = codec->codec->sample_fmts;
    char chain[64];

    describe_samples(encoder, encoder->frame);
    codec->sample_fmt = formats ? formats[0] : encoder->frame->format;
    for (; formats && *formats != AV_SAMPLE_FMT_NONE; formats++)
        if (av_get_bytes_per_sample(*formats) > av_get_bytes_per_sample(codec->sample_fmt))
            codec->sample_fmt = *formats;
    codec->ch_layout = encoder->frame->ch_layout;
    codec->bit_rate = (int64_t)AUDIO_BITS_PER_CHANNEL * codec->ch_layout.nb_channels;
    snprintf(chain, sizeof chain, "aformat=%s", av_get_sample_fmt_name(codec->sample_fmt));
    return filters_open(&encoder->filters, encoder->frame, codec->time_base, chain);
}

bool encoder_open(struct encoder *encoder, const struct flow_info *info, const char *name,
                  const AVOutputFormat *container, AVCodecParameters *stream)
{
    const AVCodec *found = avcodec_find_encoder_by_name(name);
    char description[FORMAT_TEXT_SIZE];

    *encoder = (struct encoder){.info = info};
    if (!found || found->type != stream->codec_type)
        return FAIL(false, "FFmpeg has no %s encoder '%s'; 'ffmpeg -encoders' lists them",
                    flow_kind_name(info), name);
    stream->codec_id = found->id;
    stream->bits_per_coded_sample = stream->block_align = 0;
    AVCodecContext *codec = encoder->codec = avcodec_alloc_context3(found);
    encoder->frame = av_frame_alloc();
    if (!codec || !encoder->frame || avcodec_parameters_to_context(codec, stream) < 0)
        return FAIL(false, "no memory for an encoder");
    codec->time_base = av_inv_q(ffmpeg_rational(timebase_of(info)));
    codec->thread_count = 0;
    if (container->flags & AVFMT_GLOBALHEADER)
        codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    if (!(found->type == AVMEDIA_TYPE_VIDEO ? set_up_video(encoder, container)
                                            : set_up_audio(encoder)))
        return false;
    av_frame_unref(encoder->frame);

    int code = avcodec_open2(codec, found, NULL);
    if (code >= 0)
        code = avcodec_parameters_from_context(stream, codec);
    if (code >= 0 && codec->frame_size > 0)
        av_buffersink_set_frame_size(encoder->filters.sink, (unsigned)codec->frame_size);
    return code >= 0 ||
           FAIL_AV(false, code, "%s cannot encode %s", name, flow_describe(info, description));
}

void encoder_close(struct encoder *encoder)
{
    avcodec_free_context(&encoder->codec);
    av_frame_free(&encoder->frame);
    filters_close(&encoder->filters);
    v210_close(&encoder->v210);
}

static bool fill_frame(struct encoder *encoder, const void *units, size_t count)
{
    AVFrame *frame = encoder->frame;

    if (encoder->codec->codec_type == AVMEDIA_TYPE_VIDEO) {
        if (!v210_unpack(&encoder->v210, encoder->info, units, frame))
            return false;
        ffmpeg_set_frame_order(frame, encoder->info->format.field_order);
        frame->pict_type = AV_PICTURE_TYPE_NONE; /* or every frame would be a key frame */
        frame->quality = encoder->codec->global_quality;
        frame->colorspace = encoder->codec->colorspace;
        frame->color_primaries = encoder->codec->color_primaries;
        frame->color_trc = encoder->codec->color_trc;
        return true;
    }
    describe_samples(encoder, frame);
    frame->nb_samples = (int)count;
    if (av_frame_get_buffer(frame, 0) < 0)
        return FAIL(false, "no memory for the sound");
    memcpy(frame->data[0], units, count * flow_unit_size(encoder->info));
    return true;
}

bool encoder_send(struct encoder *encoder, uint64_t position, const void *units, size_t count)
{
    if (units && !fill_frame(encoder, units, count))
        return false;
    encoder->frame->pts = (int64_t)position;
    const int code = av_buffersrc_add_frame(encoder->filters.source, units ? encoder->frame : NULL);
    return code >= 0 || FAIL_AV(false, code, "cannot convert flow %s", encoder->info->id);
}

int encoder_receive(struct encoder *encoder, AVPacket *packet)
{
    int code;

    while ((code = avcodec_receive_packet(encoder->codec, packet)) == AVERROR(EAGAIN)) {
        code = av_buffersink_get_frame(encoder->filters.sink, encoder->frame);
        if (code >= 0 || code == AVERROR_EOF)
            code = avcodec_send_frame(encoder->codec, code >= 0 ? encoder->frame : NULL);
        av_frame_unref(encoder->frame);
        if (code < 0)
            return code;
    }
    return code == AVERROR_EOF ? AVERROR(EAGAIN) : code;
}
