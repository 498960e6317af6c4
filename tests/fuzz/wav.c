/* Fuzzes the WAV reader, from the header to the last sample. */
#include <math.h>

#include "fuzz/harness/fuzz.h"
#include "playout/container.h"
#include "playout/source.h"

enum {
    BATCH = 7
};

static bool never(void)
{
    return false;
}

static struct flow_info audio_flow(uint32_t rate, uint32_t channels)
{
    return (struct flow_info){.format = {.kind = MXL_DATA_FORMAT_AUDIO,
                                         .rate = {rate, 1},
                                         .channel_count = channels,
                                         .sample_size = sizeof(float)},
                              .batch = BATCH,
                              .batch_units = BATCH};
}

/* A clip that was accepted must play to its end, and give each block before its tags once. */
static void check_samples(struct media_source *clip, const struct wav *wav, uint64_t size)
{
    const void *units;
    uint64_t blocks = 0;
    size_t got;

    do {
        REQUIRE(clip->read(clip, BATCH, &units, &got) && got <= BATCH);
        const float *samples = units;
        for (size_t i = 0; !wav->is_float && i < got * wav->channels; i++)
            REQUIRE(fabsf(samples[i]) <= 1);
        blocks += got;
    } while (got > 0);
    const uint64_t stored = MIN(size, wav->length) / wav->sample_size / wav->channels;
    REQUIRE(wav->length == WAV_LENGTH_UNKNOWN ? blocks <= stored : blocks == stored);
}

static bool play(struct media_input *input)
{
    struct wav wav;
    const char *container;
    bool is_foreign;

    REQUIRE(container_recognize(input, &container));
    if (container || !wav_recognize(input))
        return false;
    REQUIRE(wav_peek_foreign(input, &is_foreign));
    if (!wav_read_header(input, &wav))
        return fuzz_refused(input->name);
    REQUIRE(wav.channels > 0 && wav.rate > 0 && wav.sample_size >= 1 && wav.sample_size <= 8);

    const struct flow_info info = audio_flow(wav.rate, wav.channels);
    struct media_source *clip = raw_source_create(input, &wav, &info, false);
    if (!clip)
        return fuzz_refused(input->name);
    check_samples(clip, &wav, input->size - input->offset);
    free(clip);
    return true;
}

bool fuzz_one(const char *data, size_t size)
{
    struct media_input input;

    REQUIRE(input_open(&input, fuzz_file("in.wav", data, size), never));
    const bool played = play(&input);
    input_close(&input);
    return played;
}

static void seed_plain(bool rf64, uint16_t tag, uint16_t bits)
{
    static const char samples[48] = "\x01\x80\xff\x7f";
    struct fuzz_draft draft = {0};

    fuzz_put_bytes(&draft, rf64 ? "RF64\xff\xff\xff\xffWAVE" : "RIFF\x60\0\0\0WAVE", 12);
    if (rf64) {
        fuzz_put_bytes(&draft, "ds64\x10\0\0\0", 8);
        fuzz_put(&draft, 120, 8);
        fuzz_put(&draft, sizeof samples, 8);
    }
    fuzz_put_bytes(&draft, "fmt \x10\0\0\0", 8);
    fuzz_put(&draft, tag, 2);
    fuzz_put(&draft, 2, 2);
    fuzz_put(&draft, 48000, 4);
    fuzz_put(&draft, 12000 * (uint64_t)bits, 4);
    fuzz_put(&draft, bits / 4, 2);
    fuzz_put(&draft, bits, 2);
    fuzz_put_bytes(&draft, "LIST\3\0\0\0odd\0data", 16);
    fuzz_put(&draft, rf64 ? UINT32_MAX : sizeof samples, 4);
    fuzz_put_bytes(&draft, samples, sizeof samples);
    fuzz_seed(draft.data, draft.size);
}

void fuzz_seeds(void)
{
    uint8_t ours[WAV_HEADER_SIZE + 24] = {0};

    seed_plain(false, 1, 8);
    seed_plain(false, 1, 24);
    seed_plain(true, 1, 16);
    seed_plain(true, 3, 64);
    const struct flow_info info = audio_flow(48000, 3);
    wav_make_header(ours, &info, WAV_LENGTH_UNKNOWN);
    fuzz_seed(ours, sizeof ours);
    static const uint8_t tags[12] = "LIST\4\0\0\0INFO";
    memcpy(ours + WAV_HEADER_SIZE + 12, tags, sizeof tags);
    fuzz_seed(ours, sizeof ours);
}
