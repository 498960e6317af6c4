/* Checks a flow's definition, and works out its geometry. */
#include "flow/definition.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <uuid.h>

#include "base/error.h"
#include "base/json.h"

#define FORMAT_PREFIX "urn:x-nmos:format:"
#define GROUP_HINT "urn:x-nmos:tag:grouphint/v1.0"

/* By a shape's field_order. */
static const char *const interlace_modes[] = {"progressive", "interlaced_tff", "interlaced_bff"};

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

static const char *get_text(const json_t *object, const char *key)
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

static bool read_rate(const json_t *root, const char *key, mxlRational *rate)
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

static bool read_field_order(const json_t *root, uint8_t *order)
{
    if (!json_object_get(root, "interlace_mode"))
        return true;

    const char *mode = get_text(root, "interlace_mode");
    if (!mode)
        return false;
    for (*order = 0; *order < COUNT_OF(interlace_modes); ++*order)
        if (strcmp(mode, interlace_modes[*order]) == 0)
            return true;
    return FAIL(false, "\"interlace_mode\" is \"%.80s\", not %s, %s or %s", mode,
                interlace_modes[0], interlace_modes[1], interlace_modes[2]);
}

/* Interlaced video has a grain a field: half the lines, at twice the rate. */
static bool split_into_fields(struct weft_ring_shape *shape)
{
    const mxlRational rate = shape->rate;

    if (!(rate.numerator == 25 && rate.denominator == 1) &&
        !(rate.numerator == 30000 && rate.denominator == 1001))
        return FAIL(false, "\"grain_rate\" of interlaced video counts frames, and must be 25/1 or "
                           "30000/1001");
    if (shape->total_slices % 2 != 0)
        return FAIL(false, "\"frame_height\" of interlaced video must be even");
    shape->rate.numerator *= 2;
    shape->total_slices /= 2;
    return true;
}

static bool read_video(const json_t *root, struct weft_ring_shape *shape)
{
    const char *type = get_text(root, "media_type");
    uint64_t width, height;

    if (!type)
        return false;
    const bool has_key = strcmp(type, "video/v210a") == 0;
    if (!has_key && strcmp(type, "video/v210") != 0)
        return FAIL(false, "\"media_type\" is \"%.80s\"; video must be video/v210 or video/v210a",
                    type);
    if (!read_rate(root, "grain_rate", &shape->rate) ||
        !definition_number(root, "frame_width", 2, DEFINITION_MAX_SIDE, &width) ||
        !definition_number(root, "frame_height", 1, DEFINITION_MAX_SIDE, &height) ||
        !read_field_order(root, &shape->field_order))
        return false;

    shape->format = MXL_DATA_FORMAT_VIDEO;
    shape->frame_width = (uint32_t)width;
    shape->total_slices = (uint16_t)height;
    if (shape->field_order != 0 && !split_into_fields(shape))
        return false;

    /* v210 packs 48 pixels into 128 bytes, and the key plane 3 into 4. */
    shape->slice_sizes[0] = howmany(shape->frame_width, 48) * 128;
    shape->slice_sizes[1] = has_key ? howmany(shape->frame_width, 3) * 4 : 0;
    shape->grain_size = (shape->slice_sizes[0] + shape->slice_sizes[1]) * shape->total_slices;
    return true;
}

static bool read_data(const json_t *root, struct weft_ring_shape *shape)
{
    const char *type = get_text(root, "media_type");

    if (!type)
        return false;
    if (strcmp(type, "video/smpte291") != 0)
        return FAIL(false, "\"media_type\" is \"%.80s\"; data must be video/smpte291", type);
    shape->format = MXL_DATA_FORMAT_DATA;
    shape->slice_sizes[0] = 1;
    shape->total_slices = MXL_DATA_FORMAT_GRAIN_SIZE;
    shape->grain_size = MXL_DATA_FORMAT_GRAIN_SIZE;
    return read_rate(root, "grain_rate", &shape->rate);
}

static bool read_audio(const json_t *root, struct weft_ring_shape *shape)
{
    const char *type = json_string_value(json_object_get(root, "media_type"));
    uint64_t bits, channels = 1;

    /* The SDK takes any name for floating point, so refuse only what is known to be integers. */
    if (type && strncmp(type, "audio/L", strlen("audio/L")) == 0)
        return FAIL(false,
                    "\"media_type\" is \"%.80s\"; audio must be floating point: audio/float32",
                    type);
    if (!definition_number(root, "bit_depth", 1, UINT16_MAX, &bits))
        return false;
    if (bits != 32 && bits != 64)
        return FAIL(false, "\"bit_depth\" must be 32 or 64");
    if (json_object_get(root, "channel_count") &&
        !definition_number(root, "channel_count", 1, DEFINITION_MAX_CHANNELS, &channels))
        return false;
    shape->format = MXL_DATA_FORMAT_AUDIO;
    shape->sample_size = (uint32_t)bits / 8;
    shape->channel_count = (uint32_t)channels;
    return read_rate(root, "sample_rate", &shape->rate);
}

static bool read_media(const json_t *root, struct weft_ring_shape *shape)
{
    const char *format = get_text(root, "format");

    if (!format)
        return false;
    if (strcmp(format, FORMAT_PREFIX "video") == 0)
        return read_video(root, shape);
    if (strcmp(format, FORMAT_PREFIX "audio") == 0)
        return read_audio(root, shape);
    if (strcmp(format, FORMAT_PREFIX "data") == 0)
        return read_data(root, shape);
    return FAIL(false, "\"format\" is \"%.80s\", not " FORMAT_PREFIX "video, :audio or :data",
                format);
}

static bool read_id(const json_t *root, uuid_t id)
{
    const char *text = get_text(root, "id");

    if (text && uuid_parse(text, id) != 0)
        return FAIL(false, "\"id\" is \"%.80s\", which is not a UUID", text);
    return text != NULL;
}

/* GROUP:ROLE, then perhaps :device or :node. */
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
    const json_t *hints = json_object_get(json_object_get(root, "tags"), GROUP_HINT);

    if (json_array_size(hints) == 0)
        return FAIL(false, "\"tags\" needs a group hint, such as \"" GROUP_HINT
                           "\": [\"Camera 1:Video\"]");
    for (size_t i = 0; i < json_array_size(hints); i++)
        if (!is_group_hint(json_string_value(json_array_get(hints, i))))
            return FAIL(false, "each \"" GROUP_HINT "\" in \"tags\" must be GROUP:ROLE, "
                               "GROUP:ROLE:device or GROUP:ROLE:node");
    return true;
}

bool definition_parse(const char *text, struct weft_ring_shape *shape)
{
    json_t *root = json_parse_string(text, "the flow definition");
    if (!root)
        return false;

    *shape = (struct weft_ring_shape){0};
    const bool usable = read_id(root, shape->id) && read_media(root, shape) &&
                        get_text(root, "label") && check_group_hints(root);
    json_decref(root);
    return usable || FAIL_IN(false, "in the flow definition");
}

bool definition_same_format(const struct weft_ring_shape *a, const struct weft_ring_shape *b)
{
    if (a->frame_width != 0 && b->frame_width != 0 &&
        (a->frame_width != b->frame_width || a->field_order != b->field_order))
        return false;
    return a->format == b->format && a->rate.numerator == b->rate.numerator &&
           a->rate.denominator == b->rate.denominator && a->total_slices == b->total_slices &&
           memcmp(a->slice_sizes, b->slice_sizes, sizeof a->slice_sizes) == 0 &&
           a->channel_count == b->channel_count && a->sample_size == b->sample_size;
}

const char *definition_describe(const struct weft_ring_shape *shape, char *out, size_t size)
{
    const unsigned fields = shape->field_order != 0 ? 2 : 1;
    char media[80] = "data";

    if (shape->format == MXL_DATA_FORMAT_VIDEO)
        snprintf(media, sizeof media, "%" PRIu32 "x%u %s %s", shape->frame_width,
                 shape->total_slices * fields, interlace_modes[shape->field_order],
                 shape->slice_sizes[1] != 0 ? "v210a" : "v210");
    else if (shape->format == MXL_DATA_FORMAT_AUDIO)
        snprintf(media, sizeof media, "%" PRIu32 " channels of float%" PRIu32, shape->channel_count,
                 shape->sample_size * 8);
    snprintf(out, size, "%s at %" PRId64 "/%" PRId64, media, shape->rate.numerator / fields,
             shape->rate.denominator);
    return out;
}
