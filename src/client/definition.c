/* Writes and completes NMOS IS-04 flow definitions. libmxl judges them. */
#include "client/definition.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/json.h"
#include "base/members.h"
#include "client/id.h"

static const char group_hint_tag[] = "urn:x-nmos:tag:grouphint/v1.0";

static const struct {
    const char *urn, *role;
} kinds[] = {
    [MXL_DATA_FORMAT_UNSPECIFIED] = {"", "Media"},
    [MXL_DATA_FORMAT_VIDEO] = {"urn:x-nmos:format:video", "Video"},
    [MXL_DATA_FORMAT_AUDIO] = {"urn:x-nmos:format:audio", "Audio"},
    [MXL_DATA_FORMAT_DATA] = {"urn:x-nmos:format:data", "Data"},
};

static json_t *rate_or(mxlRational rate, int64_t fallback)
{
    if (rate.numerator == 0)
        rate = (mxlRational){fallback, 1};
    return json_pack("{sI sI}", "numerator", (json_int_t)rate.numerator, "denominator",
                     (json_int_t)rate.denominator);
}

static json_t *component(const char *name, int width, int height)
{
    return json_pack("{ss si si si}", "name", name, "width", width, "height", height, "bit_depth",
                     10);
}

static json_t *video_members(const struct flow_facts *facts)
{
    const int width = facts->width ? (int)facts->width : 1920;
    const int height = facts->height ? (int)facts->height : 1080;
    const char *mode = facts->interlace_mode;

    return json_pack("{ss so si si ss ss s[ooo]}", "media_type",
                     facts->alpha ? "video/v210a" : "video/v210", "grain_rate",
                     rate_or(facts->rate, mode ? 25 : 50), "frame_width", width, "frame_height",
                     height, "interlace_mode", mode ? mode : "progressive", "colorspace", "BT709",
                     "components", component("Y", width, height),
                     component("Cb", width / 2, height), component("Cr", width / 2, height));
}

static json_t *members_of_kind(mxlDataFormat kind, const struct flow_facts *facts)
{
    if (kind == MXL_DATA_FORMAT_VIDEO)
        return video_members(facts);
    if (kind == MXL_DATA_FORMAT_DATA)
        return json_pack("{ss so}", "media_type", "video/smpte291", "grain_rate",
                         rate_or(facts->rate, 50));
    return json_pack("{ss so si si}", "media_type", "audio/float32", "sample_rate",
                     rate_or(facts->rate, 48000), "channel_count",
                     facts->channels ? (int)facts->channels : 2, "bit_depth", 32);
}

json_t *definition_from_facts(const struct flow_facts *facts)
{
    const mxlDataFormat kind = facts->kind ? facts->kind : MXL_DATA_FORMAT_VIDEO;
    json_t *definition = json_pack("{ss ss ss s[]}", "format", kinds[kind].urn, "label",
                                   kinds[kind].role, "description", "", "parents");

    json_object_update_new(definition, members_of_kind(kind, facts));
    return definition;
}

char *definition_stored_text(mxlInstance domain, const char *id)
{
    size_t size = 0;

    if (mxlGetFlowDef(domain, id, NULL, &size) != MXL_ERR_INVALID_ARG || size == 0)
        return NULL;
    char *text = malloc(size);
    if (!text)
        return FAIL(NULL, "no memory for the definition of flow %s", id);
    if (mxlGetFlowDef(domain, id, text, &size) == MXL_STATUS_OK)
        return text;
    free(text);
    return NULL;
}

json_t *definition_stored(mxlInstance domain, const char *id)
{
    char *text = definition_stored_text(domain, id);
    json_t *definition = text ? json_parse_string(text, "flow_def.json") : NULL;

    free(text);
    return definition;
}

static bool is_missing(const json_t *value)
{
    return !value || json_is_null(value) ||
           (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_array(value) && json_array_size(value) == 0);
}

bool definition_supply_id(json_t *definition)
{
    char id[FLOW_ID_SIZE];

    return is_missing(json_object_get(definition, "id")) &&
           json_object_set_new(definition, "id", json_string(id_make(id))) == 0;
}

static mxlDataFormat kind_of(const json_t *definition)
{
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        if (strcmp(text_of(definition, "format"), kinds[kind].urn) == 0)
            return (mxlDataFormat)kind;
    return MXL_DATA_FORMAT_UNSPECIFIED;
}

bool definition_supply_group_hint(json_t *definition, const char *group)
{
    if (is_missing(json_object_get(definition, "tags")))
        json_object_set_new(definition, "tags", json_object());
    json_t *tags = json_object_get(definition, "tags");
    if (!is_missing(json_object_get(tags, group_hint_tag)))
        return false;

    /* A group is one instance of a media function, so its name must be unique. */
    json_t *hint = json_sprintf("%s %.8s:%s", group, text_of(definition, "id"),
                                kinds[kind_of(definition)].role);
    return json_object_set_new(tags, group_hint_tag, json_pack("[o]", hint)) == 0;
}

const char *definition_id(const json_t *definition)
{
    return text_or_null(definition, "id");
}

const char *definition_group_hint(const json_t *definition)
{
    const json_t *hints = json_object_get(json_object_get(definition, "tags"), group_hint_tag);
    return json_string_value(json_array_get(hints, 0));
}
