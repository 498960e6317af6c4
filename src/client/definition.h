/* Creates a flow definition from a few parameters, completes a user's, or reads a flow's back. */
#pragma once

#include <jansson.h>
#include <mxl/flow.h>

/* A member that is 0 gets its default: 1920x1080 progressive video at 50 Hz, or 48 kHz stereo. */
struct flow_params {
    mxlDataFormat kind;
    mxlRational rate; /* of frames, data grains or samples */
    uint32_t width, height;
    const char *interlace_mode;        /* as NMOS names it */
    const char *colorspace, *transfer; /* likewise, such as "BT2100" and "HLG" */
    bool alpha;
    uint32_t channels;
};

/* Returns a new definition, which has no id or group hint yet. */
json_t *definition_from_params(const struct flow_params *params);

/* Returns `rate` as JSON, or `fallback` per second if `rate` is 0. */
json_t *definition_rate_or(mxlRational rate, int64_t fallback);

/* These return the definition of an existing flow, or NULL on failure. The caller frees it. */
char *definition_stored_text(mxlInstance domain, const char *id);
json_t *definition_stored(mxlInstance domain, const char *id);

/* Whether two texts are valid definitions with the same id and format. */
bool definition_same_format(const char *a, const char *b);

/* Whether they differ at most in what names the flow: its label, description, tags and version. */
bool definition_same_but_for_names(const char *a, const char *b);

/* These add an id or a group hint if the definition lacks one, and return whether they did. */
bool definition_supply_id(json_t *definition);
bool definition_supply_group_hint(json_t *definition, const char *group);

/* Replaces the group hint with "GROUP:ROLE". Returns false if that is not UTF-8. */
bool definition_set_group_hint(json_t *definition, const char *group, const char *role);

/* These return NULL if the definition has none. */
const char *definition_id(const json_t *definition);
const char *definition_group_hint(const json_t *definition);
