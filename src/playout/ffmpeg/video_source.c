/* Gives each frame period the picture that is nearest in time, upright and as v210 or v210a. */
#include <libavutil/pixdesc.h>

#include "playout/ffmpeg/colour.h"
#include "playout/ffmpeg/filters.h"
#include "playout/ffmpeg/stream_source.h"
#include "playout/ffmpeg/v210.h"
#include "playout/ffmpeg/video_format.h"

struct video_source {
    struct stream_source stream;
    struct orientation orientation;
    AVFrame *shown;      /* the latest frame that has been taken from the decoder */
    const uint8_t *unit; /* made from it, or NULL if that has yet to be done */
    AVFrame *converted;
    struct filters filters;
    int filtered_width, filtered_height, filtered_format; /* what `filters` were made for */
    struct v210_codec v210;
};

static bool prepare_filters(struct video_source *video)
{
    const struct flow_params *params = &video->stream.params;
    const struct orientation turn = video->orientation;
    const AVFrame *frame = video->shown;
    struct flow_params own;
    char chain[512];

    if (video->filters.graph && frame->width == video->filtered_width &&
        frame->height == video->filtered_height && frame->format == video->filtered_format)
        return true;
    video->filtered_width = frame->width;
    video->filtered_height = frame->height;
    video->filtered_format = frame->format;
    colour_to_params(frame, &own);
    snprintf(chain, sizeof chain,
             "%s%s%sscale=%u:%u:flags=bicubic:interl=%d:in_color_matrix=%s:out_color_matrix=%s:"
             "out_range=tv,format=%s",
             turn.transpose ? "transpose=cclock_flip," : "", turn.flip_x ? "hflip," : "",
             turn.flip_y ? "vflip," : "", params->width, params->height,
             params->interlace_mode != NULL, colour_matrix(own.colorspace),
             colour_matrix(params->colorspace), av_get_pix_fmt_name(V210_PLANAR(params->alpha)));
    return filters_open(&video->filters, frame, (AVRational){1, 1}, chain);
}

/* The scaler widens a sample by shifting it, so the largest alpha of 8 bits becomes 1020. */
static unsigned opaque_alpha(const AVFrame *frame)
{
    return av_pix_fmt_desc_get(frame->format)->comp[0].depth < 10 ? 1020 : 1023;
}

static bool make_unit(struct video_source *video)
{
    if (video->shown->format < 0) {
        video->unit = video->shown->data[0];
        return true;
    }
    if (!prepare_filters(video))
        return false;
    video->shown->pts = video->stream.position;
    int code = av_buffersrc_write_frame(video->filters.source, video->shown);
    if (code >= 0)
        code = av_buffersink_get_frame(video->filters.sink, video->converted);
    if (code < 0)
        return FAIL_AV(false, code, "cannot convert the picture");
    video->unit = v210_pack(&video->v210, video->converted, opaque_alpha(video->shown));
    av_frame_unref(video->converted);
    return video->unit != NULL;
}

/* Moves on to the frame for the current position. Returns false at the end of the stream. */
static bool choose_frame(struct video_source *video)
{
    struct decoder *decoder = video->stream.decoder;
    const int64_t time = stream_time(&video->stream);
    const int64_t period = timebase_convert(1, video->stream.params.rate, TIMEBASE_NS);

    for (bool is_new = false;; is_new = true) {
        const enum decode_event event = decoder_peek(decoder, time);
        if (event == DECODE_END)
            return is_new || time + period / 2 < decoder->end_ns;
        /* Until a stream that starts late has begun, its first frame stands. */
        if (event == DECODE_NOTHING || decoder->time_ns >= time + period / 2)
            return true;
        av_frame_unref(video->shown);
        av_frame_move_ref(video->shown, decoder->frame);
        video->unit = NULL;
        /* No later frame can be nearer, and in a live stream it has not arrived yet. */
        if (decoder->time_ns >= time - MIN(period, decoder->period_ns) / 2)
            return true;
    }
}

static bool video_read(struct media_source *source, size_t wanted, const void **units, size_t *got)
{
    struct video_source *video = CONTAINER_OF(source, struct video_source, stream.source);

    (void)wanted;
    *got = choose_frame(video);
    if (*got > 0 && !video->unit && !make_unit(video))
        return FAIL_IN(false, "%s", video->stream.decoder->demuxer->reader.name);
    video->stream.position += (int64_t)*got;
    *units = video->unit;
    return true;
}

static void destroy(struct stream_source *stream)
{
    struct video_source *video = CONTAINER_OF(stream, struct video_source, stream);

    av_frame_free(&video->shown);
    av_frame_free(&video->converted);
    filters_close(&video->filters);
    v210_close(&video->v210);
    free(video);
}

/* v210 that needs no conversion is copied, which costs little and keeps every bit. */
static size_t size_to_copy(const struct flow_params *wanted, const AVStream *stream)
{
    const AVCodecParameters *own = stream->codecpar;
    const struct orientation turn = orientation_of(ffmpeg_display_matrix(stream));
    const bool is_scaled = wanted->width && (wanted->width != (uint32_t)own->width ||
                                             wanted->height != (uint32_t)own->height);

    if (own->codec_id != AV_CODEC_ID_V210 || own->width % 2 != 0 || is_scaled || wanted->alpha ||
        turn.transpose || turn.flip_x || turn.flip_y)
        return 0;
    return v210_fill_size(own->width, own->height);
}

/* The first frame is converted now, so that a picture that cannot be is refused before playing. */
static bool check_conversion(struct video_source *video, const AVFrame *first)
{
    if (!video->shown || !video->converted || av_frame_ref(video->shown, first) < 0)
        return FAIL(false, "no memory for a picture");
    return make_unit(video);
}

struct stream_source *video_source_create(struct decoder *decoder, AVStream *stream)
{
    const struct clip_request *request = decoder->demuxer->reader.request;
    const mxlRational rate = video_rate(decoder->demuxer->reader.format, stream);

    decoder->period_ns = timebase_convert(1, rate, TIMEBASE_NS);
    decoder->copy_size = size_to_copy(&request->wanted, stream);
    if (!stream_prime(decoder))
        return NULL;
    decoder->queue->lag_ns = decoder->time_ns - MIN(decoder->queue->first_ns, decoder->time_ns);

    /* A photograph has its orientation in the frame, and a film in the stream. */
    const AVFrameSideData *exif =
        av_frame_get_side_data(decoder->frame, AV_FRAME_DATA_DISPLAYMATRIX);
    struct video_source *video = malloc(sizeof *video);
    if (!video)
        return FAIL(NULL, "no memory for a picture");
    *video = (struct video_source){
        .stream = {.source = {video_read},
                   .destroy = destroy,
                   .decoder = decoder,
                   .params.rate = rate},
        .orientation =
            orientation_of(exif ? (const void *)exif->data : ffmpeg_display_matrix(stream)),
        .shown = av_frame_alloc(),
        .converted = av_frame_alloc(),
    };
    video_format_choose(request, stream, decoder->frame, video->orientation, &video->stream.params);
    if (check_conversion(video, decoder->frame))
        return &video->stream;
    destroy(&video->stream);
    return NULL;
}
