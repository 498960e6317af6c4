/* A source that reads raw units or the samples of a WAV file, from a file or a pipe. */
#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "playout/source.h"

enum {
    TRAILER_LIMIT = 1 << 16 /* how far from a file's end to look for its tags before playing */
};

struct raw_source {
    struct media_source source;
    struct media_input *input;
    const struct wav *wav; /* or NULL */
    const struct flow_info *info;
    bool loop;
    size_t unit_size; /* in the input */
    uint64_t start;   /* the offset of the first unit */
    uint64_t length;  /* bytes from there, or WAV_LENGTH_UNKNOWN */
    uint8_t *bytes;   /* a batch as it is read, which without WAV is `units` itself */
    alignas(double) uint8_t units[];
};

static bool may_have_trailer(const struct raw_source *raw)
{
    return raw->wav && raw->wav->length == WAV_LENGTH_UNKNOWN;
}

/* Checks that `size` bytes of media, which is all that the input has, are whole units. */
static bool check_end(const struct raw_source *raw, uint64_t size)
{
    const char *name = raw->input->name, *unit = flow_unit_name(raw->info);
    char description[FORMAT_TEXT_SIZE];

    if (raw->length != WAV_LENGTH_UNKNOWN && size < raw->length)
        return FAIL(false,
                    "%s is cut short: its header promises %" PRIu64
                    " bytes of samples, and it has %" PRIu64,
                    name, raw->length, size);
    if (size == 0)
        return FAIL(false, "%s holds no media", name);
    /* WAV pads an odd length with one byte, which looks like media if the length is unknown. */
    const bool is_padding = raw->wav && size % raw->unit_size == 1 && size % 2 == 0;
    if (size % raw->unit_size == 0 || is_padding)
        return true;
    return FAIL(false,
                "%s ends inside %s %" PRIu64 ", after %" PRIu64
                " of its %zu bytes: it is cut short, or is not %s%s",
                name, unit, size / raw->unit_size + 1, size % raw->unit_size, raw->unit_size,
                raw->wav ? "" : "raw ", flow_describe(raw->info, description));
}

/*
 * Ends the samples at the first chunk of tags among the `size` bytes that were just read from
 * `position`. It waits for more input only if those bytes end in what may be the start of a chunk.
 */
static bool find_trailer(struct raw_source *raw, uint64_t position, size_t size)
{
    for (size_t at = 0; at < size; at += raw->unit_size) {
        uint8_t chunk[WAV_TRAILER_SIZE];
        const size_t padding = (position + at) % 2 != 0 && raw->bytes[at] == 0;
        const size_t have = MIN(size - at - padding, sizeof chunk);

        if (!wav_may_be_trailer(raw->bytes + at + padding, have))
            continue;
        if (!input_peek(raw->input, sizeof chunk - have))
            return false;
        const size_t more = MIN(sizeof chunk - have, raw->input->peeked_size);
        memcpy(mempcpy(chunk, raw->bytes + at + padding, have), raw->input->peeked, more);
        if (have + more == sizeof chunk && wav_may_be_trailer(chunk, sizeof chunk)) {
            raw->length = position + at;
            break;
        }
    }
    return true;
}

/* A partial unit at the end fails only the next read, so that all whole units are played. */
static bool read_units(struct raw_source *raw, size_t wanted, size_t *got)
{
    struct media_input *input = raw->input;
    const uint64_t position = MIN(input->offset - raw->start, raw->length);
    size_t size;

    if (!input_read(input, raw->bytes, MIN(wanted * raw->unit_size, raw->length - position), &size))
        return false;
    if (may_have_trailer(raw) && position % raw->unit_size == 0 &&
        !find_trailer(raw, position, size))
        return false;
    size = MIN(size, raw->length - position);
    *got = size / raw->unit_size;
    return *got > 0 || input->stopping() || check_end(raw, position + size);
}

static bool raw_read(struct media_source *source, size_t wanted, const void **units, size_t *got)
{
    struct raw_source *raw = CONTAINER_OF(source, struct raw_source, source);

    if (!read_units(raw, wanted, got))
        return false;
    if (*got == 0 && raw->loop &&
        !(input_seek(raw->input, raw->start) && read_units(raw, wanted, got)))
        return false;
    if (raw->wav)
        wav_decode(raw->wav, raw->bytes, *got, raw->info, raw->units);
    *units = raw->units;
    return true;
}

/* A file of the wrong size probably has another format, so it is refused before any is played. */
static bool check_file(struct raw_source *raw)
{
    const uint64_t size = raw->input->size - raw->start;
    const size_t batch = raw->info->batch_units * raw->unit_size;
    uint64_t position = (size - MIN(size, TRAILER_LIMIT)) / raw->unit_size * raw->unit_size;
    size_t got;

    for (; may_have_trailer(raw) && position < MIN(size, raw->length); position += batch)
        if (!input_seek(raw->input, raw->start + position) ||
            !input_read(raw->input, raw->bytes, batch, &got) || !find_trailer(raw, position, got))
            return false;
    return input_seek(raw->input, raw->start) && check_end(raw, MIN(size, raw->length));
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

struct media_source *raw_source_create(struct media_input *input, const struct wav *wav,
                                       const struct flow_info *info, bool loop)
{
    const size_t unit_size = wav ? (size_t)wav->channels * wav->sample_size : flow_unit_size(info);
    const size_t batch_size = info->batch_units * flow_unit_size(info);

    if (wav && !check_wav_fits(input->name, wav, info))
        return NULL;
    struct raw_source *raw =
        malloc(sizeof *raw + batch_size + (wav ? info->batch_units * unit_size : 0));
    if (!raw)
        return FAIL(NULL, "no memory to read %s", input->name);
    *raw = (struct raw_source){
        .source = {raw_read},
        .input = input,
        .wav = wav,
        .info = info,
        .loop = loop,
        .unit_size = unit_size,
        .start = input->offset,
        .length = wav ? wav->length : WAV_LENGTH_UNKNOWN,
        .bytes = raw->units + (wav ? batch_size : 0),
    };
    if (!input->is_file || check_file(raw))
        return &raw->source;
    free(raw);
    return NULL;
}
