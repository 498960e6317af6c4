/* What the files of the FFmpeg module share: its entry points, errors and time. */
#pragma once

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#include "base/error.h"
#include "playout/module.h"
#include "playout/timebase.h"

bool reader_recognizes(const struct media_input *input);
enum clip_status clip_open(const struct clip_request *request, struct clip **clip);
bool clip_close(struct clip *clip);
struct media_sink *muxer_open(const struct mux_request *request);

/* Describes an AVERROR code. What FFmpeg last logged in this thread often says more, and is added.
 */
const char *ffmpeg_cause(int code);

/* `return FAIL_AV(false, code, "cannot read %s", name);` */
#define FAIL_AV(result, code, format, ...)                                                         \
    FAIL(result, format ": %s", ##__VA_ARGS__, ffmpeg_cause(code))

static inline AVRational ffmpeg_rational(mxlRational rate)
{
    AVRational reduced;

    av_reduce(&reduced.num, &reduced.den, rate.numerator, rate.denominator, INT_MAX);
    return reduced;
}

/* Clips are a few hours long. With this limit of 36 years, sums of times cannot overflow. */
#define CLIP_TIME_LIMIT_NS (INT64_C(1) << 60)

/* Timestamps may be Unix times, so a caller first subtracts the clip's start. */
static inline int64_t ffmpeg_ns(int64_t timestamp, AVRational time_base)
{
    const mxlRational rate = {time_base.den, time_base.num};

    return av_clip64(timebase_convert(timestamp, rate, TIMEBASE_NS), -CLIP_TIME_LIMIT_NS,
                     CLIP_TIME_LIMIT_NS);
}

/* The members that FFmpeg 6.1 and 7 have moved. */
#if LIBAVFORMAT_VERSION_MAJOR >= 61
typedef const uint8_t ffmpeg_written_byte;

static inline const void *ffmpeg_display_matrix(const AVStream *stream)
{
    const AVPacketSideData *data =
        av_packet_side_data_get(stream->codecpar->coded_side_data,
                                stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return data ? data->data : NULL;
}

static inline enum field_order ffmpeg_frame_order(const AVFrame *frame)
{
    if (!(frame->flags & AV_FRAME_FLAG_INTERLACED))
        return FIELDS_PROGRESSIVE;
    return frame->flags & AV_FRAME_FLAG_TOP_FIELD_FIRST ? FIELDS_TOP_FIRST : FIELDS_BOTTOM_FIRST;
}

static inline void ffmpeg_set_frame_order(AVFrame *frame, enum field_order order)
{
    frame->flags &= ~(AV_FRAME_FLAG_INTERLACED | AV_FRAME_FLAG_TOP_FIELD_FIRST);
    frame->flags |= (order != FIELDS_PROGRESSIVE ? AV_FRAME_FLAG_INTERLACED : 0) |
                    (order == FIELDS_TOP_FIRST ? AV_FRAME_FLAG_TOP_FIELD_FIRST : 0);
}
#else
typedef uint8_t ffmpeg_written_byte;

static inline const void *ffmpeg_display_matrix(const AVStream *stream)
{
    return av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
}

static inline enum field_order ffmpeg_frame_order(const AVFrame *frame)
{
    if (!frame->interlaced_frame)
        return FIELDS_PROGRESSIVE;
    return frame->top_field_first ? FIELDS_TOP_FIRST : FIELDS_BOTTOM_FIRST;
}

static inline void ffmpeg_set_frame_order(AVFrame *frame, enum field_order order)
{
    frame->interlaced_frame = order != FIELDS_PROGRESSIVE;
    frame->top_field_first = order == FIELDS_TOP_FIRST;
}
#endif
