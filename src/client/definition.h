/* Flow definitions: made from a few facts, completed from a user's file, or read back. */
#ifndef WEFT_CLIENT_DEFINITION_H
#define WEFT_CLIENT_DEFINITION_H

#include <jansson.h>
#include <mxl/flow.h>

/* What is left 0 gets its default: 1920x1080 progressive video at 50/s, or 48 kHz stereo. */
struct flow_params {
    mxlDataFormat kind;
    mxlRational rate; /* of frames, data grains or samples */
    uint32_t width, height;
    const char *interlace_mode; /* as NMOS names it */
    bool alpha;
    uint32_t channels;
};

/* A new definition, with neither id nor group hint. */
json_t *definition_from_params(const struct flow_params *params);

/* Returns `rate` as JSON, or `fallback` per second if `rate` is 0. */
json_t *definition_rate_or(mxlRational rate, int64_t fallback);

/* What a flow was made from: as text, for the caller to free, or parsed. NULL on failure. */
char *definition_stored_text(mxlInstance domain, const char *id);
json_t *definition_stored(mxlInstance domain, const char *id);

/* Each of these gives the definition what it names if that is missing, and says whether it did. */
bool definition_supply_id(json_t *definition);
bool definition_supply_group_hint(json_t *definition, const char *group);

/* NULL if there is none. */
const char *definition_id(const json_t *definition);
const char *definition_group_hint(const json_t *definition);

#endif
