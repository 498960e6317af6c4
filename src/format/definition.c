/* Checks what all flow definitions have in common, and leaves the rest to the flow's kind. */
#include "format/definition.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#define JSON_SPACE " \t\r\n"

/* Returns the end of the JSON string whose opening quote is at `at`, and repairs it on the way. */
static char *repair_string(char *at)
{
    for (at++; *at && *at != '"';) {
        const bool is_escape = at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        const bool is_c1_control = at[0] == '\xc2' && (at[1] & 0xe0) == 0x80;
        const size_t length = is_escape || is_c1_control ? 2 : text_printable_length(at);

        if (length == 0 && !isascii(*at))
            *at = '?';
        at += MAX(length, 1);
    }
    return *at ? at + 1 : at;
}

char *definition_repair(const char *text)
{
    if (strnlen(text, JSON_SIZE_LIMIT + 1) > JSON_SIZE_LIMIT)
        return FAIL(NULL, "the flow definition is larger than the limit of %d bytes",
                    JSON_SIZE_LIMIT);

    char *copy = strdup(text_skip_bom(text));
    if (!copy)
        return FAIL(NULL, "no memory for the flow definition");
    char *at = copy + strspn(copy, JSON_SPACE);
    if (*at++ != '{')
        return copy;
    for (size_t depth = 1; *at && depth > 0; at = *at == '"' ? repair_string(at) : at + 1)
        depth = depth + (*at == '{') - (*at == '}');
    if (at[strspn(at, JSON_SPACE)])
        *at = '\0';
    return copy;
}

bool definition_parse_id(const char *text, uint8_t id[16])
{
    const size_t length = strlen(text);
    const size_t braces = length >= 2 && text[0] == '{' && text[length - 1] == '}';
    char usual[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", *next = usual;

    for (size_t i = braces; i < length - braces; i++) {
        if (text[i] == '-')
            continue;
        next += *next == '-';
        if (!*next)
            return false;
        *next++ = text[i];
    }
    return uuid_parse(usual, id) == 0;
}

bool definition_number(const json_t *object, const char *key, uint64_t min, uint64_t max,
                       uint64_t *value)
{
    const json_t *member = json_object_get(object, key);
    const double number = json_number_value(member);

    if (!member)
        return FAIL(false, "\"%s\" is missing", key);
    if (json_is_string(member))
        return FAIL(false, "\"%s\" must be a number, without quotes", key);
    if (!json_is_number(member) || number < (double)min || number > (double)max ||
        number != (double)(uint64_t)number)
        return FAIL(false, "\"%s\" must be a whole number from %" PRIu64 " to %" PRIu64, key, min,
                    max);
    *value = (uint64_t)number;
    return true;
}

const char *definition_text(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);

    if (!member)
        return FAIL(NULL, "\"%s\" is missing", key);
    if (json_string_length(member) == 0)
        return FAIL(NULL, "\"%s\" must be a string that is not empty", key);
    return json_string_value(member);
}

static uint64_t greatest_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        const uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

bool definition_rate(const json_t *root, const char *key, mxlRational *rate)
{
    const json_t *object = json_object_get(root, key);
    uint64_t numerator, denominator = 1;

    if (!object)
        return FAIL(false, "\"%s\" is missing", key);
    if (!json_is_object(object))
        return FAIL(false, "\"%s\" must be an object such as {\"numerator\": 50}", key);
    if (!definition_number(object, "numerator", 1, DEFINITION_MAX_RATE_TERM, &numerator) ||
        (json_object_get(object, "denominator") &&
         !definition_number(object, "denominator", 1, DEFINITION_MAX_RATE_TERM, &denominator)))
        return FAIL_IN(false, "\"%s\"", key);

    const uint64_t divisor = greatest_divisor(numerator, denominator);
    *rate = (mxlRational){(int64_t)(numerator / divisor), (int64_t)(denominator / divisor)};
    return true;
}

bool definition_format(const json_t *definition, struct flow_format *format)
{
    const char *urn = definition_text(definition, "format");
    if (!urn)
        return false;

    const struct flow_kind *kind = kind_by_urn(urn);
    if (!kind)
        return FAIL(false,
                    "\"format\" is \"%.80s\", not urn:x-nmos:format:video, :audio, :data or :event",
                    urn);
    *format = (struct flow_format){.kind = kind->id};
    return kind->parse(definition, format);
}

static bool read_id(const json_t *root, uuid_t id)
{
    const char *text = definition_text(root, "id");

    if (text && !definition_parse_id(text, id))
        return FAIL(false, "\"id\" is \"%.80s\", which is not a UUID", text);
    return text != NULL;
}

/* A group hint is GROUP:ROLE, which ":device" or ":node" may follow. */
static bool is_group_hint(const char *hint)
{
    const char *role = hint ? strchr(hint, ':') : NULL;
    if (!role || role == hint)
        return false;

    const char *scope = strchrnul(role + 1, ':');
    return scope > role + 1 &&
           (!*scope || strcmp(scope, ":device") == 0 || strcmp(scope, ":node") == 0);
}

static bool check_group_hints(const json_t *root)
{
    const json_t *hints = json_object_get(json_object_get(root, "tags"), DEFINITION_GROUP_HINT);

    if (json_array_size(hints) == 0)
        return FAIL(false, "\"tags\" needs a group hint, such as \"" DEFINITION_GROUP_HINT
                           "\": [\"Camera 1:Video\"]");
    for (size_t i = 0; i < json_array_size(hints); i++)
        if (!is_group_hint(json_string_value(json_array_get(hints, i))))
            return FAIL(false, "each \"" DEFINITION_GROUP_HINT "\" in \"tags\" must be GROUP:ROLE, "
                               "GROUP:ROLE:device or GROUP:ROLE:node");
    return true;
}

bool definition_parse(const char *text, uint8_t id[16], struct flow_format *format)
{
    char *repaired = definition_repair(text);
    json_t *root = repaired ? json_parse_string(repaired, "the flow definition") : NULL;

    free(repaired);
    if (!root)
        return false;

    const bool usable = read_id(root, id) && definition_format(root, format) &&
                        definition_text(root, "label") && check_group_hints(root);
    json_decref(root);
    return usable || FAIL_IN(false, "in the flow definition");
}
