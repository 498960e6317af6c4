/* Reads what is common to all flows, and leaves the rest to the flow's kind. */
#include "client/flow_info.h"

#include <mxl/time.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "client/kind.h"

const struct client_kind *client_kind(mxlDataFormat id)
{
    static const struct client_kind *const kinds[] = {
        [MXL_DATA_FORMAT_VIDEO] = &client_video,
        [MXL_DATA_FORMAT_AUDIO] = &client_audio,
        [MXL_DATA_FORMAT_DATA] = &client_data,
        [MXL_DATA_FORMAT_EVENT] = &client_event,
    };

    return (size_t)id < COUNT_OF(kinds) ? kinds[id] : NULL;
}

bool flow_info_read(struct flow_info *info, mxlInstance domain, const mxlFlowConfigInfo *config)
{
    *info = (struct flow_info){
        .format = {.kind = (mxlDataFormat)config->common.format, .rate = config->common.grainRate},
        .batch = MAX(config->common.maxCommitBatchSizeHint, 1),
        .batch_units = 1,
    };
    uuid_unparse_lower(config->common.id, info->id);
    const struct client_kind *kind = client_kind(info->format.kind);
    if (!kind)
        return FAIL(false, "flow %s is of unknown kind %u", info->id, info->format.kind);
    if (format_storage(&info->format) == STORAGE_DISCRETE)
        info->span = config->discrete.grainCount;
    else if (format_storage(&info->format) == STORAGE_CONTINUOUS)
        info->span = config->continuous.bufferLength / 2;
    json_t *definition = definition_stored(domain, info->id);
    if (!definition)
        return FAIL_IN(false, "flow %s", info->id);
    text_printable(info->label, sizeof info->label, text_of(definition, "label"));
    text_printable(info->media_type, sizeof info->media_type, text_of(definition, "media_type"));
    const char *hint = definition_group_hint(definition);
    text_printable(info->group_hint, sizeof info->group_hint, hint ? hint : "");

    const bool usable = kind->read_info(info, config, definition);
    json_decref(definition);
    return usable;
}

size_t flow_unit_size(const struct flow_info *info)
{
    return client_kind(info->format.kind)->unit_size(info);
}

double flow_index_rate(const struct flow_info *info)
{
    return format_unit_rate(&info->format) * format_fields(&info->format);
}

double flow_byte_rate(const struct flow_info *info)
{
    return (double)flow_unit_size(info) * format_unit_rate(&info->format);
}

uint64_t flow_two_commits_ns(const struct flow_info *info)
{
    return mxlIndexToTimestamp(&info->format.rate, 2 * (uint64_t)info->batch_units);
}

uint64_t flow_history_ns(const struct flow_info *info)
{
    return mxlIndexToTimestamp(&info->format.rate, info->span);
}

bool flow_check_grain(const struct flow_info *info, uint32_t grain_size, uint16_t total_slices)
{
    const size_t expected = flow_plane_size(info, 0) + flow_plane_size(info, 1);
    const bool is_short = grain_size < expected && client_kind(info->format.kind)->has_short_grains;

    if ((grain_size == expected || is_short) && total_slices == info->format.total_slices)
        return true;
    return FAIL(false, "flow %s has grains of %u bytes, but its definition makes them %zu",
                info->id, grain_size, expected);
}
