#include "playout/ffmpeg/colour.h"

#include <libavutil/pixdesc.h>
#include <string.h>

enum {
    SD_525_LINES = 486,
    SD_625_LINES = 576,
};

static bool is_rgb(const AVFrame *frame)
{
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);

    return format && format->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL);
}

void colour_to_params(const AVFrame *frame, struct flow_params *params)
{
    const enum AVColorSpace matrix = frame->colorspace;
    const bool is_pq = frame->color_trc == AVCOL_TRC_SMPTE2084;
    const bool is_hdr = is_pq || frame->color_trc == AVCOL_TRC_ARIB_STD_B67;
    /* Players take a picture that does not name its matrix for BT.601 if it is no larger than SD.
     */
    const bool is_untagged_sd =
        matrix == AVCOL_SPC_UNSPECIFIED && !is_rgb(frame) && frame->height <= SD_625_LINES;

    if (matrix == AVCOL_SPC_BT2020_NCL || frame->color_primaries == AVCOL_PRI_BT2020)
        params->colorspace = is_hdr ? "BT2100" : "BT2020";
    else if (matrix == AVCOL_SPC_BT470BG || matrix == AVCOL_SPC_SMPTE170M || is_untagged_sd)
        params->colorspace = "BT601";
    else
        params->colorspace = "BT709";
    params->transfer = is_pq ? "PQ" : is_hdr ? "HLG" : "SDR";
}

const char *colour_matrix(const char *colorspace)
{
    if (strcmp(colorspace, "BT601") == 0)
        return "bt601";
    return strcmp(colorspace, "BT709") == 0 ? "bt709" : "bt2020";
}

void colour_to_stream(const struct flow_info *info, AVCodecParameters *stream)
{
    const bool has_525_lines = stream->height <= SD_525_LINES;

    stream->color_range = AVCOL_RANGE_MPEG;
    if (strcmp(info->colorspace, "BT601") == 0) {
        stream->color_space = has_525_lines ? AVCOL_SPC_SMPTE170M : AVCOL_SPC_BT470BG;
        stream->color_primaries = has_525_lines ? AVCOL_PRI_SMPTE170M : AVCOL_PRI_BT470BG;
    } else if (strcmp(info->colorspace, "BT709") == 0) {
        stream->color_space = AVCOL_SPC_BT709;
        stream->color_primaries = AVCOL_PRI_BT709;
    } else if (strcmp(info->colorspace, "BT2020") == 0 || strcmp(info->colorspace, "BT2100") == 0) {
        stream->color_space = AVCOL_SPC_BT2020_NCL;
        stream->color_primaries = AVCOL_PRI_BT2020;
    }
    /* In NMOS the default is SDR, whose curve is the same in all three colorspaces. */
    if (strcmp(info->transfer, "PQ") == 0)
        stream->color_trc = AVCOL_TRC_SMPTE2084;
    else if (strcmp(info->transfer, "HLG") == 0)
        stream->color_trc = AVCOL_TRC_ARIB_STD_B67;
    else if (!*info->transfer || strcmp(info->transfer, "SDR") == 0)
        stream->color_trc = AVCOL_TRC_BT709;
}
