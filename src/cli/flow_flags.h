/* The flags that describe the flow which `weft play` or `weft receive` creates. */
#pragma once

#include "cli/flags.h"
#include "client/definition.h"
#include "client/domain.h"
#include "client/flow.h"

/* clang-format off */
#define FLOW_FLAGS(flow)                                                                 \
    {"flow", 'f', .text = &(flow).file},                                                 \
    {"id", .flow_id = &(flow).id},                                                       \
    {"label", .text = &(flow).label},                                                    \
    {"size", .width = &(flow).params.width, .height = &(flow).params.height},            \
    {"rate", .rate = &(flow).params.rate},                                               \
    {"interlaced", .take = flow_flags_take_field_order, .target = &(flow).params},       \
    {"alpha", .given = &(flow).params.alpha},                                            \
    {"audio", .given = &(flow).audio},                                                   \
    {"channels", .given = &(flow).audio, .number = &(flow).channels, .max = UINT16_MAX}, \
    {"data", .given = &(flow).data},                                                     \
    {"events", .given = &(flow).events},                                                 \
    {"batch", .number = &(flow).batch, .max = INT32_MAX},                                \
    {"flow-options", .text = &(flow).options_file}
/* clang-format on */

#define FLOW_FLAGS_HELP                                                                            \
    "The flow, from a file or from flags:\n"                                                       \
    "  -f, --flow FLOW.json     its NMOS IS-04 definition\n"                                       \
    "      --id UUID            its id, in place of the file's\n"                                  \
    "      --label TEXT         its label, in place of the file's\n"                               \
    "      --size WxH           v210 video (default 1920x1080)\n"                                  \
    "      --interlaced tff|bff interlaced video, with the top or bottom field first\n"            \
    "      --alpha              v210a video, which has a key plane\n"                              \
    "      --audio              audio, in stereo\n"                                                \
    "      --channels N         audio, in N channels\n"                                            \
    "      --data               ancillary data\n"                                                  \
    "      --events             events; --rate is the most a second (default 1000)\n"              \
    "      --rate R             frames, grains or samples per second: 25, 29.97, 30000/1001\n"     \
    "                           (default 50; 25 if interlaced; 48000 for audio)\n"                 \
    "      --batch N            lines or samples per commit (default: a grain, or 10 ms)\n"        \
    "      --flow-options FILE  the writer's options, as JSON\n"

struct flow_flags {
    const char *file, *id, *label, *options_file;
    uint64_t batch, channels;
    bool audio, data, events;
    struct flow_params params;
};

bool flow_flags_take_field_order(const struct cli_flag *flag, const char *value);

/* Completes `params` after cli_parse(). If the flags conflict, prints why and returns false. */
bool flow_flags_finish(struct flow_flags *flags);

/* Returns a definition, which may lack an id and a group hint, or NULL. The caller owns it. */
json_t *flow_flags_definition(const struct flow_flags *flags);

/*
 * Creates the flow. If `domain` is zeroed, it first opens or creates that. A definition with no
 * group hint gets one named after `command`. The caller closes `domain`, even after a failure.
 */
bool flow_flags_create(const struct flow_flags *flags, json_t *definition, const char *command,
                       const char *path, struct domain *domain, struct written_flow *flow);
