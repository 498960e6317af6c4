/* How the commands handle video flows: v210, or v210a with its key plane. */
#include "base/error.h"
#include "base/json_fields.h"
#include "client/kind.h"
#include "client/layout.h"
#include "format/definition.h"

static json_t *component(const char *name, int width, int height)
{
    return json_pack("{ss si si si}", "name", name, "width", width, "height", height, "bit_depth",
                     10);
}

static json_t *define(const struct flow_params *params)
{
    const int width = params->width ? (int)params->width : 1920;
    const int height = params->height ? (int)params->height : 1080;
    const char *mode = params->interlace_mode;

    return json_pack("{ss so si si ss ss ss* s[ooo]}", "media_type",
                     params->alpha ? "video/v210a" : "video/v210", "grain_rate",
                     definition_rate_or(params->rate, mode ? 25 : 50), "frame_width", width,
                     "frame_height", height, "interlace_mode", mode ? mode : "progressive",
                     "colorspace", params->colorspace ? params->colorspace : "BT709",
                     "transfer_characteristic", params->transfer, "components",
                     component("Y", width, height), component("Cb", width / 2, height),
                     component("Cr", width / 2, height));
}

/* Only the definition has the frame size, and it may have been edited since the flow was made. */
static bool read_info(struct flow_info *info, const mxlFlowConfigInfo *config,
                      const json_t *definition)
{
    struct flow_format *format = &info->format;

    if (!definition_format(definition, format))
        return FAIL_IN(false, "the definition of flow %s", info->id);
    if (format->kind != MXL_DATA_FORMAT_VIDEO ||
        format->slice_sizes[0] != config->discrete.sliceSizes[0])
        return FAIL(false, "the frame size in the definition of flow %s is not that of its grains",
                    info->id);
    text_printable(info->colorspace, sizeof info->colorspace, text_of(definition, "colorspace"));
    text_printable(info->transfer, sizeof info->transfer,
                   text_of(definition, "transfer_characteristic"));
    format->rate = config->common.grainRate;
    format->slice_sizes[1] = config->discrete.sliceSizes[1];
    format->grain_size = (uint32_t)(flow_plane_size(info, 0) + flow_plane_size(info, 1));
    return true;
}

static size_t unit_size(const struct flow_info *info)
{
    const size_t key_size = info->file_lacks_key ? 0 : flow_plane_size(info, 1);

    return format_fields(&info->format) * (flow_plane_size(info, 0) + key_size);
}

/* A black frame, with a transparent key. */
static void blank(const struct flow_info *info, uint8_t *unit)
{
    const size_t fill_size = format_fields(&info->format) * flow_plane_size(info, 0);
    const uint32_t clear = v210_word(V210_BLACK, V210_BLACK, V210_BLACK);

    v210_fill(unit, fill_size, v210_word(V210_NO_COLOUR, V210_BLACK, V210_NO_COLOUR),
              v210_word(V210_BLACK, V210_NO_COLOUR, V210_BLACK));
    v210_fill(unit + fill_size, unit_size(info) - fill_size, clear, clear);
}

static json_t *to_json(const struct flow_format *format)
{
    static const char *const modes[] = {"progressive", "interlaced_tff", "interlaced_bff"};

    return json_pack("{si si ss}", "width", (int)format->frame_width, "height",
                     (int)format_frame_height(format), "interlace_mode",
                     modes[format->field_order]);
}

const struct client_kind client_video = {
    .define = define,
    .read_info = read_info,
    .unit_size = unit_size,
    .blank = blank,
    .to_json = to_json,
};
