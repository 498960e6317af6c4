#include "client/event_json.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "base/text.h"

enum {
    EVENT_TIME_SIZE = 32
};

static const char *const registries[] = {
    [MXL_EVENT_REGISTRY_TYPE_MXL] = "mxl",
    [MXL_EVENT_REGISTRY_TYPE_SMPTE] = "smpte",
};

static const char digits[] = "0123456789abcdef";

/* ---- Printing ---- */

/* "SECONDS:NANOSECONDS", as NMOS writes TAI. Many JSON parsers would round one number. */
static char *event_time(uint64_t timestamp, char text[EVENT_TIME_SIZE])
{
    snprintf(text, EVENT_TIME_SIZE, "%" PRIu64 ":%09" PRIu64, timestamp / NS_PER_S,
             timestamp % NS_PER_S);
    return text;
}

char *event_type(const mxlEventInfo *info, char text[EVENT_TYPE_SIZE])
{
    char ended[EVENT_TYPE_SIZE] = "";

    memcpy(ended, info->dataItemType, sizeof info->dataItemType);
    return text_printable(text, EVENT_TYPE_SIZE, ended);
}

static json_t *hex_json(const uint8_t *bytes, size_t size)
{
    char *text = malloc(2 * size + 1);

    for (size_t i = 0; text && i < size; i++) {
        text[2 * i] = digits[bytes[i] >> 4];
        text[2 * i + 1] = digits[bytes[i] & 15];
    }
    json_t *hex = text ? json_stringn(text, 2 * size) : NULL;
    free(text);
    return hex;
}

json_t *event_to_json(const mxlEventInfo *info, const uint8_t *payload)
{
    char time[EVENT_TIME_SIZE], type[EVENT_TYPE_SIZE], number[16];
    json_t *text = memchr(payload, 0, info->eventSize)
                       ? NULL
                       : json_stringn((const char *)payload, info->eventSize);

    snprintf(number, sizeof number, "%" PRIu32, info->registryType);
    return json_pack(
        "{ss sI ss ss ss sI sI sb so}", "event", "entry", "index", (json_int_t)info->index,
        "timestamp", event_time(info->timestamp, time), "registry",
        info->registryType < COUNT_OF(registries) ? registries[info->registryType] : number, "type",
        event_type(info, type), "size", (json_int_t)info->eventSize, "offset",
        (json_int_t)info->offset, "complete", info->complete != 0, text ? "text" : "data",
        text ? text : hex_json(payload, info->eventSize));
}

/* ---- Parsing. Each function takes the value of one key ---- */

static bool set_time(struct event_line *line, bool is_stamped, uint64_t ns)
{
    if (line->timing != EVENT_NOW)
        return FAIL(false, "give \"at\" or \"timestamp\", not both");
    line->timing = is_stamped ? EVENT_STAMPED : EVENT_SCHEDULED;
    line->info.timestamp = ns;
    return true;
}

static bool take_at(const json_t *value, struct event_line *line)
{
    const double seconds = json_number_value(value);

    if (!json_is_number(value) || seconds < 0 || seconds > 1e9)
        return FAIL(false, "\"at\" must be a number of seconds, from 0 to 1000000000");
    return set_time(line, false, (uint64_t)(seconds * 1e9 + 0.5));
}

static bool take_timestamp(const json_t *value, struct event_line *line)
{
    char text[EVENT_TIME_SIZE] = "";
    uint64_t seconds, ns;

    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return set_time(line, true, (uint64_t)json_integer_value(value));
    char *colon = json_is_string(value) && text_copy(text, sizeof text, json_string_value(value))
                      ? strchr(text, ':')
                      : NULL;
    if (colon)
        *colon = '\0';
    if (!colon || !text_to_u64(text, 0, UINT64_MAX / NS_PER_S, &seconds) ||
        !text_to_u64(colon + 1, 0, MIN(NS_PER_S - 1, UINT64_MAX - seconds * NS_PER_S), &ns))
        return FAIL(false, "\"timestamp\" must be TAI, as \"SECONDS:NANOSECONDS\" or as a whole "
                           "number of nanoseconds");
    return set_time(line, true, seconds * NS_PER_S + ns);
}

static bool take_type(const json_t *value, struct event_line *line)
{
    if (!json_is_string(value) || json_string_length(value) > sizeof line->info.dataItemType)
        return FAIL(false, "\"type\" must be a string of up to %zu bytes",
                    sizeof line->info.dataItemType);
    memcpy(line->info.dataItemType, json_string_value(value), json_string_length(value));
    return true;
}

static bool take_registry(const json_t *value, struct event_line *line)
{
    const char *name = json_is_string(value) ? json_string_value(value) : "";
    uint64_t number = 0;

    while (number < COUNT_OF(registries) && strcmp(name, registries[number]) != 0)
        number++;
    if (number == COUNT_OF(registries) && !text_to_u64(name, 0, UINT32_MAX, &number))
        return FAIL(false, "\"registry\" must be \"mxl\" or \"smpte\"");
    line->info.registryType = (uint32_t)number;
    return true;
}

static bool take_offset(const json_t *value, struct event_line *line)
{
    const json_int_t offset = json_integer_value(value);

    line->info.offset = (uint32_t)offset;
    return (json_is_integer(value) && offset == line->info.offset) ||
           FAIL(false, "\"offset\" must be a whole number from 0 to %" PRIu32, UINT32_MAX);
}

static bool take_complete(const json_t *value, struct event_line *line)
{
    line->info.complete = json_is_true(value);
    return json_is_boolean(value) || FAIL(false, "\"complete\" must be true or false");
}

/* Takes over `bytes`, which is NULL if memory was short. */
static bool set_payload(struct event_line *line, void *bytes, size_t size)
{
    const bool is_first = !line->payload;

    free(line->payload);
    line->payload = bytes;
    line->info.eventSize = (uint32_t)size;
    if (!bytes)
        return FAIL(false, "no memory for its payload");
    return is_first || FAIL(false, "give only one of \"text\", \"json\" and \"data\"");
}

static bool take_text(const json_t *value, struct event_line *line)
{
    if (!json_is_string(value))
        return FAIL(false, "\"text\" must be a string; \"json\" takes any value");
    char *text = strdup(json_string_value(value));
    return set_payload(line, text, text ? strlen(text) : 0);
}

static bool take_json(const json_t *value, struct event_line *line)
{
    /* With all 17 digits, 0.1 would go out as 0.10000000000000001. */
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

    return set_payload(line, text, text ? strlen(text) : 0);
}

static int digit_value(char digit)
{
    return (int)(strchr(digits, tolower((unsigned char)digit)) - digits);
}

static bool take_data(const json_t *value, struct event_line *line)
{
    const char *hex = json_string_value(value);
    const size_t length = json_string_length(value);

    if (!hex || length % 2 != 0 || strspn(hex, "0123456789abcdefABCDEF") != length)
        return FAIL(false, "\"data\" must be a string with two hex digits for each byte");
    if (!set_payload(line, malloc(length / 2 + 1), length / 2))
        return false;
    for (size_t i = 0; i < length / 2; i++)
        line->payload[i] = (uint8_t)(digit_value(hex[2 * i]) << 4 | digit_value(hex[2 * i + 1]));
    return true;
}

/* An unknown key is refused, or an object that was meant as the payload would play as no bytes. */
static bool take_member(const char *key, const json_t *value, struct event_line *line)
{
    static const struct {
        const char *key;
        bool (*take)(const json_t *value, struct event_line *line);
    } members[] = {
        {"type", take_type},
        {"text", take_text},
        {"json", take_json},
        {"data", take_data},
        {"at", take_at},
        {"timestamp", take_timestamp},
        {"registry", take_registry},
        {"offset", take_offset},
        {"complete", take_complete},
        {"index", NULL},
        {"size", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (strcmp(key, members[i].key) == 0)
            return !members[i].take || members[i].take(value, line);
    if (strcmp(key, "event") == 0 && json_is_string(value) &&
        strcmp(json_string_value(value), "entry") == 0)
        return true;
    return FAIL(false,
                "\"%.80s\" is not a key of an event; its payload goes in \"text\", \"json\" "
                "or \"data\"",
                key);
}

static bool take_object(json_t *object, struct event_line *line)
{
    const char *key;
    const json_t *value;

    if (strcmp(text_of(object, "event"), "gap") == 0)
        return true;
    line->timing = EVENT_NOW;
    json_object_foreach (object, key, value)
        if (!take_member(key, value, line))
            return false;
    return line->info.eventSize <= UINT32_MAX - line->info.offset ||
           FAIL(false, "\"offset\" leaves no room for the payload");
}

bool event_parse_line(const char *text, size_t size, struct event_line *line)
{
    *line = (struct event_line){.info = {.version = 1, .size = sizeof line->info, .complete = 1}};
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    if (size == 0)
        return true;

    json_t *object = json_parse_object(text, size, "it");
    const bool usable = object && take_object(object, line);
    json_decref(object);
    return usable;
}
