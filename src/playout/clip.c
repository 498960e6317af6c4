/* Reads media from a file or a pipe, for `weft play`. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "playout/source.h"

struct clip {
    struct media_source source;
    struct media_input *input;
    const struct wav *wav; /* or NULL */
    const struct flow_info *info;
    bool loop;
    size_t unit_size; /* in the input */
    uint64_t start;   /* the offset of the first unit */
    uint64_t length;  /* bytes from there, or WAV_LENGTH_UNKNOWN */
    uint8_t raw[];    /* a batch of WAV samples */
};

/* Checks that `size` bytes of media, which is all that the input has, are whole units. */
static bool check_end(const struct clip *clip, uint64_t size)
{
    const char *name = clip->input->name, *unit = flow_unit_name(clip->info);
    char description[FORMAT_TEXT_SIZE];

    if (clip->length != WAV_LENGTH_UNKNOWN && size < clip->length)
        return FAIL(false,
                    "%s is cut short: its header promises %" PRIu64
                    " bytes of samples, and it has %" PRIu64,
                    name, clip->length, size);
    if (size == 0)
        return FAIL(false, "%s holds no media", name);
    /* WAV pads an odd length with one byte, which looks like media if the length is unknown. */
    const bool is_padding = clip->wav && size % clip->unit_size == 1 && size % 2 == 0;
    if (size % clip->unit_size == 0 || is_padding)
        return true;
    return FAIL(false,
                "%s ends inside %s %" PRIu64 ", after %" PRIu64
                " of its %zu bytes: it is cut short, or is not %s%s",
                name, unit, size / clip->unit_size + 1, size % clip->unit_size, clip->unit_size,
                clip->wav ? "" : "raw ", flow_describe(clip->info, description));
}

/* A partial unit at the end fails only the next read, so that all whole units are played. */
static bool read_units(struct clip *clip, void *units, size_t wanted, size_t *got)
{
    struct media_input *input = clip->input;
    const uint64_t left = clip->length - (input->offset - clip->start);
    size_t size;

    if (!input_read(input, clip->wav ? clip->raw : units, MIN(wanted * clip->unit_size, left),
                    &size))
        return false;
    *got = size / clip->unit_size;
    if (clip->wav)
        wav_decode(clip->wav, clip->raw, *got, clip->info, units);
    return *got > 0 || input->stopping() || check_end(clip, input->offset - clip->start);
}

static bool clip_read(struct media_source *source, void *units, size_t wanted, size_t *got)
{
    struct clip *clip = CONTAINER_OF(source, struct clip, source);

    wanted = MIN(wanted, clip->info->batch);
    if (!read_units(clip, units, wanted, got))
        return false;
    if (*got > 0 || !clip->loop)
        return true;
    return input_seek(clip->input, clip->start) && read_units(clip, units, wanted, got);
}

static bool check_wav_fits(const char *name, const struct wav *wav, const struct flow_info *info)
{
    char description[FORMAT_TEXT_SIZE];

    if (wav->channels == info->format.channel_count &&
        wav->rate * info->format.rate.denominator == info->format.rate.numerator)
        return true;
    return FAIL(false, "%s has %u channels at %u Hz, but the flow is %s; ffmpeg can convert it",
                name, wav->channels, wav->rate, flow_describe(info, description));
}

struct media_source *clip_create(struct media_input *input, const struct wav *wav,
                                 const struct flow_info *info, bool loop)
{
    const size_t unit_size = wav ? (size_t)wav->channels * wav->sample_size : flow_unit_size(info);
    const struct clip clip = {
        .source = {clip_read},
        .input = input,
        .wav = wav,
        .info = info,
        .loop = loop,
        .unit_size = unit_size,
        .start = input->offset,
        .length = wav ? wav->length : WAV_LENGTH_UNKNOWN,
    };

    if (wav && !check_wav_fits(input->name, wav, info))
        return NULL;
    /* A file of the wrong size probably has another format, so refuse it before playing any. */
    if (input->is_file && !check_end(&clip, MIN(input->size - clip.start, clip.length)))
        return NULL;

    struct clip *made = malloc(sizeof *made + (wav ? info->batch * unit_size : 0));
    if (!made)
        return FAIL(NULL, "no memory to read %s", input->name);
    *made = clip;
    return &made->source;
}
