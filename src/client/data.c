/* How the commands handle flows of ancillary data. */
#include "base/util.h"
#include "client/kind.h"

static json_t *define(const struct flow_params *params)
{
    return json_pack("{ss so}", "media_type", "video/smpte291", "grain_rate",
                     definition_rate_or(params->rate, 50));
}

static bool read_info(struct flow_info *info, const mxlFlowConfigInfo *config,
                      const json_t *definition)
{
    const uint32_t slice_size = config->discrete.sliceSizes[0];

    (void)definition;
    info->format.slice_sizes[0] = slice_size;
    info->format.total_slices = (uint16_t)(MXL_DATA_FORMAT_GRAIN_SIZE / MAX(slice_size, 1));
    info->format.grain_size = MXL_DATA_FORMAT_GRAIN_SIZE;
    return true;
}

static size_t unit_size(const struct flow_info *info)
{
    return flow_plane_size(info, 0);
}

const struct client_kind client_data = {
    .define = define,
    .read_info = read_info,
    .unit_size = unit_size,
    .has_short_grains = true,
};
