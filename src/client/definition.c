/* Creates and completes NMOS IS-04 flow definitions. libmxl validates them when a flow is made. */
#include "client/definition.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "client/kind.h"
#include "format/definition.h"

json_t *definition_rate_or(mxlRational rate, int64_t fallback)
{
    if (rate.numerator == 0)
        rate = (mxlRational){fallback, 1};
    return json_pack("{sI sI}", "numerator", (json_int_t)rate.numerator, "denominator",
                     (json_int_t)rate.denominator);
}

json_t *definition_from_params(const struct flow_params *params)
{
    const struct flow_kind *kind = params->kind ? kind_by_id(params->kind) : &kind_video;
    json_t *definition = json_pack("{ss ss ss s[]}", "format", kind->urn, "label", kind->role,
                                   "description", "", "parents");

    json_object_update_new(definition, client_kind(kind->id)->define(params));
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
    /* A writer on the MXL SDK stores whatever it was given. */
    char *repaired =
        mxlGetFlowDef(domain, id, text, &size) == MXL_STATUS_OK ? definition_repair(text) : NULL;
    free(text);
    return repaired;
}

json_t *definition_stored(mxlInstance domain, const char *id)
{
    char *text = definition_stored_text(domain, id);
    json_t *definition = text ? json_parse_string(text, "flow_def.json") : NULL;

    free(text);
    return definition;
}

bool definition_same_format(const char *a, const char *b)
{
    struct flow_format formats[2];
    uuid_t ids[2];

    return definition_parse(a, ids[0], &formats[0]) && definition_parse(b, ids[1], &formats[1]) &&
           uuid_compare(ids[0], ids[1]) == 0 && format_equal(&formats[0], &formats[1]);
}

static json_t *parse_without_names(const char *text)
{
    static const char *const keys[] = {"label", "description", "tags", "version"};
    json_t *definition = json_parse_string(text, "a flow definition");

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_del(definition, keys[i]);
    return definition;
}

bool definition_same_but_for_names(const char *a, const char *b)
{
    json_t *first = parse_without_names(a), *second = parse_without_names(b);
    const bool same = json_equal(first, second);

    json_decref(first);
    json_decref(second);
    return same;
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

static bool set_group_hint(json_t *definition, json_t *hint)
{
    if (is_missing(json_object_get(definition, "tags")))
        json_object_set_new(definition, "tags", json_object());
    return json_object_set_new(json_object_get(definition, "tags"), DEFINITION_GROUP_HINT,
                               json_pack("[o]", hint)) == 0;
}

bool definition_supply_group_hint(json_t *definition, const char *group)
{
    const struct flow_kind *kind = kind_by_urn(text_of(definition, "format"));

    /* A group is one instance of a media function, so its name must be unique. */
    return is_missing(
               json_object_get(json_object_get(definition, "tags"), DEFINITION_GROUP_HINT)) &&
           set_group_hint(definition, json_sprintf("%s %.8s:%s", group, text_of(definition, "id"),
                                                   kind ? kind->role : "Media"));
}

bool definition_set_group_hint(json_t *definition, const char *group, const char *role)
{
    return set_group_hint(definition, json_sprintf("%s:%s", group, role));
}

const char *definition_id(const json_t *definition)
{
    return text_or_null(definition, "id");
}

const char *definition_group_hint(const json_t *definition)
{
    const json_t *hints =
        json_object_get(json_object_get(definition, "tags"), DEFINITION_GROUP_HINT);
    return json_string_value(json_array_get(hints, 0));
}
