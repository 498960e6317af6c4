/* Reads and writes WAV headers. Their numbers are little-endian, as the host's are. */
#include "playout/wav.h"

#include <string.h>

#include "base/error.h"
#include "client/layout.h"

enum {
    TAG_INTEGER = 1,
    TAG_FLOAT = 3,
    TAG_EXTENSIBLE = 0xfffe,
    HEADER_LIMIT = 256 << 20, /* bytes before the samples */
    CHUNK_LIMIT = 1024,       /* chunks before them; zeros read as endless empty chunks */
    /* A writer that cannot seek states a huge length: GStreamer this one, ffmpeg 0xffffffff. */
    LOWEST_PLACEHOLDER_LENGTH = 0x7fff0000,
};

struct chunk_header {
    char name[4];
    uint32_t size;
};

struct format_chunk {
    uint16_t tag, channels;
    uint32_t rate, bytes_per_second;
    uint16_t block_size, bits;
    /* Only with TAG_EXTENSIBLE. */
    uint16_t extension_size, valid_bits;
    uint32_t speakers;
    uint16_t real_tag;
    uint8_t guid_tail[14];
};

/* RF64 has its lengths here. */
struct ds64_chunk {
    uint64_t riff_size, data_size;
};

bool wav_recognize(const struct media_input *input)
{
    static const char forms[][4] = {"RIFF", "RF64", "BW64", "RIFX"};

    if (input->peeked_size < WAV_SIGNATURE_SIZE || memcmp(input->peeked + 8, "WAVE", 4) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (memcmp(input->peeked, forms[i], 4) == 0)
            return true;
    return false;
}

bool wav_peek_foreign(struct media_input *input, bool *is_foreign)
{
    struct chunk_header chunk;
    uint16_t tag;

    *is_foreign = memcmp(input->peeked, "RIFX", 4) == 0;
    for (uint64_t at = WAV_SIGNATURE_SIZE; !*is_foreign;
         at += sizeof chunk + chunk.size + chunk.size % 2) {
        const uint64_t end = at + sizeof chunk + sizeof tag;
        if (end <= INPUT_PEEK_LIMIT && !input_peek(input, end))
            return false;
        if (end > input->peeked_size)
            break;
        memcpy(&chunk, input->peeked + at, sizeof chunk);
        memcpy(&tag, input->peeked + at + sizeof chunk, sizeof tag);
        if (memcmp(chunk.name, "fmt ", 4) == 0) {
            *is_foreign = tag != TAG_INTEGER && tag != TAG_FLOAT && tag != TAG_EXTENSIBLE;
            break;
        }
    }
    return true;
}

static bool read_exactly(struct media_input *input, void *out, size_t size)
{
    size_t got;

    if (!input_read(input, out, size, &got))
        return false;
    return got == size || FAIL(false, "%s ends inside its WAV header", input->name);
}

/* Reads up to `room` bytes of a chunk's body, and skips the rest and its padding. */
static bool read_body(struct media_input *input, uint32_t size, void *out, size_t room)
{
    uint8_t unused[4096];
    const uint64_t end = input->offset + size + size % 2;

    if (end > HEADER_LIMIT)
        return FAIL(false, "%s has no samples within the limit of %d MiB of WAV header",
                    input->name, HEADER_LIMIT >> 20);
    if (room > 0 && !read_exactly(input, out, MIN(room, size)))
        return false;
    while (input->offset < end)
        if (!read_exactly(input, unused, MIN(sizeof unused, end - input->offset)))
            return false;
    return true;
}

static bool take_format(const char *name, const struct format_chunk *chunk, struct wav *wav)
{
    const unsigned tag = chunk->tag == TAG_EXTENSIBLE ? chunk->real_tag : chunk->tag;

    if (chunk->channels == 0 || chunk->rate == 0)
        return FAIL(false, "%s names no channels or no rate before its samples", name);
    *wav = (struct wav){
        .rate = chunk->rate,
        .channels = chunk->channels,
        .sample_size = (chunk->bits + 7u) / 8,
        .is_float = tag == TAG_FLOAT,
    };
    const bool known = wav->is_float ? chunk->bits == 32 || chunk->bits == 64
                                     : tag == TAG_INTEGER && chunk->bits >= 8 && chunk->bits <= 32;
    if (!known)
        return FAIL(false,
                    "%s is not plain PCM (WAV format 0x%04x, %u bits); convert it with "
                    "ffmpeg -c:a pcm_f32le",
                    name, tag, chunk->bits);
    if (chunk->block_size != wav->channels * wav->sample_size)
        return FAIL(false, "%s has blocks of %u bytes, which do not fit %u channels of %u bits",
                    name, chunk->block_size, chunk->channels, chunk->bits);
    return true;
}

static uint64_t true_length(const struct media_input *input, uint32_t riff_size, uint32_t stated,
                            const struct ds64_chunk *ds64)
{
    if (stated == UINT32_MAX)
        return ds64->data_size ? ds64->data_size : WAV_LENGTH_UNKNOWN;
    /* A recorder that crashed leaves a length of 0. A really empty file has a valid RIFF size. */
    if (stated == 0 && (riff_size < input->offset || riff_size >= LOWEST_PLACEHOLDER_LENGTH))
        return WAV_LENGTH_UNKNOWN;
    if (stated >= LOWEST_PLACEHOLDER_LENGTH && input->size != (uint64_t)riff_size + 8)
        return WAV_LENGTH_UNKNOWN;
    return stated;
}

bool wav_read_header(struct media_input *input, struct wav *wav)
{
    struct chunk_header riff, chunk;
    struct format_chunk fmt = {0};
    struct ds64_chunk ds64 = {0};
    char form[4];

    if (!read_exactly(input, &riff, sizeof riff) || !read_exactly(input, form, sizeof form))
        return false;
    if (memcmp(riff.name, "RIFX", 4) == 0)
        return FAIL(false, "%s is big-endian WAV; convert it with ffmpeg -c:a pcm_f32le",
                    input->name);
    for (unsigned count = 0; read_exactly(input, &chunk, sizeof chunk); count++) {
        bool passed;
        if (memcmp(chunk.name, "data", 4) == 0) {
            if (!take_format(input->name, &fmt, wav))
                return false;
            wav->length = true_length(input, riff.size, chunk.size, &ds64);
            return true;
        }
        if (count == CHUNK_LIMIT)
            return FAIL(false, "%s has no samples within the limit of %d WAV chunks", input->name,
                        CHUNK_LIMIT);
        if (memcmp(chunk.name, "fmt ", 4) == 0)
            passed = read_body(input, chunk.size, &fmt, sizeof fmt);
        else if (memcmp(chunk.name, "ds64", 4) == 0)
            passed = read_body(input, chunk.size, &ds64, sizeof ds64);
        else
            passed = read_body(input, chunk.size, NULL, 0);
        if (!passed)
            return false;
    }
    return false;
}

bool wav_may_be_trailer(const uint8_t *bytes, size_t size)
{
    /* '?' is any byte. A writer that tries to seek back in a pipe repeats its RIFF header. */
    static const char starts[][WAV_TRAILER_SIZE + 1] = {
        "LIST????INFO",     "LIST????adtl",  "RIFF????WAVE",
        "cue ??\0\0??\0\0", "id3 ???\0ID3?", "ID3 ???\0ID3?",
    };

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        size_t at = 0;
        while (at < size && (starts[i][at] == '?' || starts[i][at] == (char)bytes[at]))
            at++;
        if (at == size)
            return true;
    }
    return false;
}

static double decode_integer(const uint8_t *raw, uint32_t size)
{
    uint32_t bits = 0;

    for (uint32_t i = 0; i < size; i++)
        bits = bits >> 8 | (uint32_t)raw[i] << 24;
    if (size == 1)
        bits ^= UINT32_C(1) << 31; /* only 8-bit samples are unsigned */
    return (int32_t)bits * 0x1p-31;
}

static double decode_float(const uint8_t *raw, uint32_t size)
{
    float narrow;
    double wide;

    if (size == sizeof narrow)
        return *(float *)memcpy(&narrow, raw, sizeof narrow);
    return *(double *)memcpy(&wide, raw, sizeof wide);
}

void wav_decode(const struct wav *wav, const uint8_t *raw, size_t count,
                const struct flow_info *info, void *units)
{
    const uint32_t size = wav->sample_size;

    if (wav->is_float && size == info->format.sample_size) {
        memcpy(units, raw, count * flow_unit_size(info));
        return;
    }
    for (size_t i = 0; i < count * wav->channels; i++, raw += size)
        layout_set_sample(info, units, i,
                          wav->is_float ? decode_float(raw, size) : decode_integer(raw, size));
}

void wav_make_header(uint8_t header[WAV_HEADER_SIZE], const struct flow_info *info, uint64_t length)
{
    const bool fits = length < UINT32_MAX - WAV_HEADER_SIZE;
    const uint32_t rate = (uint32_t)(info->format.rate.numerator / info->format.rate.denominator);
    const uint32_t block_size = (uint32_t)flow_unit_size(info);
    const uint16_t bits = (uint16_t)(8 * info->format.sample_size);
    const struct {
        struct chunk_header riff;
        char form[4];
        struct chunk_header format_header;
        struct format_chunk fmt;
        struct chunk_header data;
    } made = {
        .riff = {"RIFF", fits ? (uint32_t)length + WAV_HEADER_SIZE - 8 : UINT32_MAX},
        .form = "WAVE",
        .format_header = {"fmt ", sizeof made.fmt},
        .fmt = {.tag = TAG_EXTENSIBLE,
                .channels = (uint16_t)info->format.channel_count,
                .rate = rate,
                .bytes_per_second = rate * block_size,
                .block_size = (uint16_t)block_size,
                .bits = bits,
                .extension_size = 22,
                .valid_bits = bits,
                .real_tag = TAG_FLOAT,
                .guid_tail = {0, 0, 0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71}},
        .data = {"data", fits ? (uint32_t)length : UINT32_MAX},
    };

    _Static_assert(sizeof made == WAV_HEADER_SIZE, "the header has no padding");
    memcpy(header, &made, sizeof made);
}
