#include "playout/ffmpeg/video_format.h"

#include <libavutil/pixdesc.h>
#include <math.h>

#include "base/log.h"
#include "playout/ffmpeg/colour.h"

/* A phone's rate may be 30.01, and Matroska's milliseconds turn 59.94 into 19001/317. */
#define RATE_TOLERANCE 0.005
#define FASTEST_RATE 240

static const mxlRational usual_rates[] = {
    {24000, 1001}, {24, 1}, {25, 1},  {30000, 1001},  {30, 1},  {48, 1},           {50, 1},
    {60000, 1001}, {60, 1}, {100, 1}, {120000, 1001}, {120, 1}, {FASTEST_RATE, 1},
};

struct orientation orientation_of(const int32_t *matrix)
{
    if (!matrix)
        return (struct orientation){0};
    /* It takes (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y). Other angles go to the nearest. */
    if (llabs(matrix[1]) > llabs(matrix[0]))
        return (struct orientation){true, matrix[3] < 0, matrix[1] < 0};
    return (struct orientation){false, matrix[0] < 0, matrix[4] < 0};
}

static double value_of(mxlRational rate)
{
    return (double)rate.numerator / (double)rate.denominator;
}

static bool is_near(double a, double b)
{
    return fabs(a - b) <= b * RATE_TOLERANCE;
}

mxlRational video_rate(AVFormatContext *format, AVStream *stream)
{
    const AVRational stated = av_guess_frame_rate(format, stream, NULL);
    const AVRational guess = stated.num > 0 && stated.den > 0 ? stated : (AVRational){25, 1};
    const AVRational average = stream->avg_frame_rate;
    const double nominal = av_q2d(guess);
    const double mean = average.num > 0 && average.den > 0 ? av_q2d(average) : nominal;
    mxlRational nearest = usual_rates[0];
    size_t i = 0;

    for (const mxlRational *rate = usual_rates; rate < usual_rates + COUNT_OF(usual_rates); rate++)
        if (fabs(value_of(*rate) - nominal) < fabs(value_of(nearest) - nominal))
            nearest = *rate;
    if (is_near(nominal, value_of(nearest)) && nominal < 1.5 * mean)
        return nearest;
    if (is_near(nominal, mean) && nominal >= 1 && nominal <= FASTEST_RATE)
        return (mxlRational){guess.num, guess.den};
    /* A variable rate gets the slowest usual one that drops hardly any frames. */
    while (i + 1 < COUNT_OF(usual_rates) && value_of(usual_rates[i]) < mean * 0.99)
        i++;
    return usual_rates[i];
}

static enum field_order field_order_of(const AVStream *stream, const AVFrame *first)
{
    const enum AVFieldOrder stated = stream->codecpar->field_order;

    if (ffmpeg_frame_order(first) != FIELDS_PROGRESSIVE || stated <= AV_FIELD_PROGRESSIVE)
        return ffmpeg_frame_order(first);
    return stated == AV_FIELD_TT || stated == AV_FIELD_TB ? FIELDS_TOP_FIRST : FIELDS_BOTTOM_FIRST;
}

static void choose_scan(enum field_order order, bool is_turned, struct flow_params *params)
{
    const double rate = value_of(params->rate);
    const bool is_ntsc = params->rate.numerator * 1001 == params->rate.denominator * 30000;

    if (params->interlace_mode || order == FIELDS_PROGRESSIVE)
        return;
    if (!is_turned && params->height % 2 == 0 && (rate == 25 || is_ntsc))
        params->interlace_mode = order == FIELDS_TOP_FIRST ? "interlaced_tff" : "interlaced_bff";
    else
        weft_log(WEFT_LOG_WARNING, "playing interlaced video as whole frames: in MXL it must be "
                                   "upright, of even height, and at 25 or 29.97 frames/s");
}

void video_format_choose(const struct clip_request *request, const AVStream *stream,
                         const AVFrame *first, struct orientation orientation,
                         struct flow_params *params)
{
    const struct flow_params *wanted = &request->wanted;
    const AVPixFmtDescriptor *pixels = av_pix_fmt_desc_get(first->format);
    const bool has_alpha = pixels && pixels->flags & AV_PIX_FMT_FLAG_ALPHA;
    const uint32_t width = (uint32_t)(orientation.transpose ? first->height : first->width);
    const uint32_t height = (uint32_t)(orientation.transpose ? first->width : first->height);

    *params = (struct flow_params){
        .kind = MXL_DATA_FORMAT_VIDEO,
        .rate = wanted->rate.numerator ? wanted->rate : params->rate,
        /* In 4:2:2, pixels come in pairs. */
        .width = ((wanted->width ? wanted->width : width) + 1) / 2 * 2,
        .height = wanted->height ? wanted->height : height,
        .interlace_mode = wanted->interlace_mode,
        .alpha = wanted->alpha || (has_alpha && !request->no_key),
    };
    choose_scan(field_order_of(stream, first), orientation.transpose || orientation.flip_y, params);
    colour_to_params(first, params);
}
