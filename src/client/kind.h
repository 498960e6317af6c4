/*
 * What the commands do differently for each kind of flow. Each kind has a file of its own, such as
 * video.c, and an entry in client_kind().
 */
#pragma once

#include "client/definition.h"
#include "client/flow_info.h"

struct client_kind {
    /* Returns the members of a new flow definition that are particular to this kind. */
    json_t *(*define)(const struct flow_params *params);

    /* Completes `info` for an open flow. Its kind, rate and batch hint are already there. */
    bool (*read_info)(struct flow_info *info, const mxlFlowConfigInfo *config,
                      const json_t *definition);

    size_t (*unit_size)(const struct flow_info *info);

    /* Optional: fills a unit that stands in for missing media. The default is all zeros. */
    void (*blank)(const struct flow_info *info, uint8_t *unit);

    /* Optional: returns more members for the flow's entry in `weft ls --json`. */
    json_t *(*to_json)(const struct flow_format *format);

    bool has_short_grains;    /* a writer may commit its payload's length as grainSize */
    bool fits_wav;            /* a WAV file can hold its media */
    bool may_lack_write_time; /* the MXL SDK's writers never set lastWriteTime */
};

extern const struct client_kind client_video, client_audio, client_data, client_event;

/* Returns NULL if there is no such kind. The kind of an open flow always exists. */
const struct client_kind *client_kind(mxlDataFormat id);
