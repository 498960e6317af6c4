/* How the commands handle audio flows. */
#include "base/util.h"
#include "client/kind.h"

static json_t *define(const struct flow_params *params)
{
    return json_pack("{ss so si si}", "media_type", "audio/float32", "sample_rate",
                     definition_rate_or(params->rate, 48000), "channel_count",
                     params->channels ? (int)params->channels : 2, "bit_depth", 32);
}

/* The size of a sample is all that the flow's configuration does not give. */
static bool read_info(struct flow_info *info, const mxlFlowConfigInfo *config,
                      const json_t *definition)
{
    const double bits = json_number_value(json_object_get(definition, "bit_depth"));

    info->format.channel_count = config->continuous.channelCount;
    info->format.sample_size = bits == 64 ? sizeof(double) : sizeof(float);
    /* The hint may have any value, but no commit can be longer than half the ring. */
    info->batch = MIN(info->batch, MAX(config->continuous.bufferLength / 2, 1));
    info->batch_units = info->batch;
    return true;
}

static size_t unit_size(const struct flow_info *info)
{
    return format_sample_frame_size(&info->format);
}

static json_t *to_json(const struct flow_format *format)
{
    return json_pack("{si}", "channels", (int)format->channel_count);
}

const struct client_kind client_audio = {
    .define = define,
    .read_info = read_info,
    .unit_size = unit_size,
    .to_json = to_json,
    .fits_wav = true,
    .may_lack_write_time = true,
};
