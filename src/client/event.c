/* How the commands handle event flows. */
#include "client/kind.h"

static json_t *define(const struct flow_params *params)
{
    return json_pack("{so}", "grain_rate", definition_rate_or(params->rate, 1000));
}

static bool read_info(struct flow_info *info, const mxlFlowConfigInfo *config,
                      const json_t *definition)
{
    (void)definition;
    info->format.grain_size = config->event.eventPayloadSize;
    return true;
}

static size_t unit_size(const struct flow_info *info)
{
    return info->format.grain_size;
}

const struct client_kind client_event = {
    .define = define,
    .read_info = read_info,
    .unit_size = unit_size,
};
