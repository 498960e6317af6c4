/* Flow definitions, and the JSON reader under every other target. */
#include "format/definition.h"
#include "flow/options.h"
#include "flow/storage.h"
#include "fuzz/harness/fuzz.h"

static void check_grains(const struct weft_ring_shape *shape)
{
    const uint64_t line = (uint64_t)shape->format.slice_sizes[0] + shape->format.slice_sizes[1];

    REQUIRE(shape->format.total_slices > 0 && shape->format.slice_sizes[0] > 0);
    REQUIRE(shape->format.grain_size == line * shape->format.total_slices);
    /* Six pixels take 16 bytes. */
    REQUIRE(6 * (uint64_t)shape->format.slice_sizes[0] >= 16 * (uint64_t)shape->format.frame_width);
    REQUIRE(shape->grain_count >= 2 && shape->grain_count <= STORAGE_MAX_GRAINS);
}

static void check_channels(const struct weft_ring_shape *shape)
{
    REQUIRE(shape->format.sample_size == 4 || shape->format.sample_size == 8);
    REQUIRE(shape->format.channel_count >= 1 &&
            shape->format.channel_count <= DEFINITION_MAX_CHANNELS);
    REQUIRE(shape->buffer_length > 0 &&
            (uint64_t)shape->buffer_length * shape->format.sample_size % 4096 == 0);
    REQUIRE((uint64_t)shape->buffer_length * shape->format.channel_count <= STORAGE_MAX_SAMPLES);
}

/* As Notepad would save it. */
static void check_saved_again(const char *text, const struct weft_ring_shape *shape)
{
    char *saved = malloc(2 * strlen(text) + 4), *end = stpcpy(saved, TEXT_BOM);
    struct weft_ring_shape again;

    for (text = text_skip_bom(text); *text; *end++ = *text++)
        if (*text == '\n')
            *end++ = '\r';
    *end = '\0';
    REQUIRE(definition_parse(saved, again.id, &again.format) &&
            format_equal(&shape->format, &again.format));
    REQUIRE(memcmp(shape->id, again.id, sizeof again.id) == 0);
    free(saved);
}

bool fuzz_one(const char *data, size_t size)
{
    struct weft_ring_shape shape;
    char words[FORMAT_TEXT_SIZE];

    if (!definition_parse(data, shape.id, &shape.format))
        return fuzz_refused("the flow definition");
    REQUIRE(shape.format.rate.numerator > 0 && shape.format.rate.denominator > 0);
    REQUIRE(text_is_printable(format_describe(&shape.format, FORMAT_DEFINED, words)));
    check_saved_again(data, &shape);

    if (!options_size_ring(fuzz_folder(), &shape))
        return fuzz_refused("limit");
    if (shape.format.kind == MXL_DATA_FORMAT_AUDIO)
        check_channels(&shape);
    else if (shape.format.kind == MXL_DATA_FORMAT_EVENT)
        REQUIRE(shape.span >= 2 && shape.span <= 65536 && shape.format.grain_size == 4096);
    else
        check_grains(&shape);
    return true;
}

void fuzz_seeds(void)
{
    static const char *const media[] = {
        "video', 'media_type': 'video/v210', 'grain_rate': {'numerator': 50}, "
        "'frame_width': 1920, 'frame_height': 1080, 'interlace_mode': 'progressive'",
        "video', 'media_type': 'video/v210a', 'frame_width': 720, 'frame_height': 486, "
        "'grain_rate': {'numerator': 30000, 'denominator': 1001}, "
        "'interlace_mode': 'interlaced_bff'",
        "audio', 'media_type': 'audio/float32', 'sample_rate': {'numerator': 48000}, "
        "'bit_depth': 32, 'channel_count': 2",
        "data', 'media_type': 'video/smpte291', 'grain_rate': {'numerator': 25.0}",
        "data.event', 'grain_rate': {'numerator': 1000}",
    };

    for (size_t i = 0; i < COUNT_OF(media); i++)
        fuzz_seed_json("{'id': '00112233-4455-4677-8899-AABBCCDDEEFF', 'label': 'Cam\\u00e9ra',\n"
                       "'tags': {'urn:x-nmos:tag:grouphint/v1.0': ['A:B', 'A:B:node']},\n"
                       "'format': 'urn:x-nmos:format:%s}",
                       media[i]);
}
