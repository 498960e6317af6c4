/* The flags that describe the flow which `weft play` or `weft receive` creates. */
#pragma once

#include "cli/cli.h"
#include "client/definition.h"
#include "client/domain.h"
#include "client/flow.h"

enum {
    FLAG_FLOW = 'f',
    FLAG_ID = 0x100,
    FLAG_LABEL,
    FLAG_SIZE,
    FLAG_RATE,
    FLAG_INTERLACED,
    FLAG_ALPHA,
    FLAG_AUDIO,
    FLAG_CHANNELS,
    FLAG_DATA,
    FLAG_BATCH,
    FLAG_FLOW_OPTIONS,
};

/* clang-format off */
#define FLOW_FLAGS                                        \
    {"flow", required_argument, NULL, FLAG_FLOW},         \
    {"id", required_argument, NULL, FLAG_ID},             \
    {"label", required_argument, NULL, FLAG_LABEL},       \
    {"size", required_argument, NULL, FLAG_SIZE},         \
    {"rate", required_argument, NULL, FLAG_RATE},         \
    {"interlaced", required_argument, NULL, FLAG_INTERLACED}, \
    {"alpha", no_argument, NULL, FLAG_ALPHA},             \
    {"audio", no_argument, NULL, FLAG_AUDIO},             \
    {"channels", required_argument, NULL, FLAG_CHANNELS}, \
    {"data", no_argument, NULL, FLAG_DATA},               \
    {"batch", required_argument, NULL, FLAG_BATCH},       \
    {"flow-options", required_argument, NULL, FLAG_FLOW_OPTIONS}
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
    "      --rate R             frames, grains or samples per second: 25, 29.97, 30000/1001\n"     \
    "                           (default 50; 25 if interlaced; 48000 for audio)\n"                 \
    "      --batch N            lines or samples per commit (default: a grain, or 10 ms)\n"        \
    "      --flow-options FILE  the writer's options, as JSON\n"

struct flow_flags {
    const char *file, *id, *label, *options_file;
    uint64_t batch;
    struct flow_params params;
};

/* Parses one of FLOW_FLAGS. Returns false if its value is wrong, or it is not one of them. */
bool flow_flags_take(struct flow_flags *flags, int option, const char *value);

/* Returns a definition, which may lack an id and a group hint, or NULL. The caller owns it. */
json_t *flow_flags_definition(const struct flow_flags *flags);

/*
 * Opens or creates the domain, and creates the flow in it. If the definition has no group hint, it
 * gets one named after `command`. The caller closes `domain`, even after a failure.
 */
bool flow_flags_create(const struct flow_flags *flags, json_t *definition, const char *command,
                       const char *path, struct domain *domain, struct written_flow *flow);
