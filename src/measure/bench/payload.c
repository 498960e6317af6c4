#include "measure/bench/payload.h"

#include <inttypes.h>

/* Above 2^32, as real indices are, so that a truncated index fails the run. */
#define FIRST_INDEX UINT64_C(90000000000)

enum {
    WORD = sizeof(uint32_t),
    STAMP_STRIDE = 4096 / WORD,
    SPOILED_MESSAGE = 3,
    LOCAL_GRAIN_BYTES = 64,
};

/* `count` words of a message, starting at `position`. Only every `step`th word is used. */
struct word_range {
    uint64_t message;
    size_t position;
    size_t count;
    size_t step;
};

static uint32_t word_at(uint64_t message, size_t position)
{
    return ((uint32_t)message + 1) * 0x9e3779b1u + (uint32_t)position * 0x85ebca6bu;
}

/*
 * The loops over every word are written so that the compiler vectorises them. Otherwise they would
 * dominate the measurement.
 */
static void fill(uint32_t *memory, struct word_range words)
{
    if (words.step == 1)
        for (uint32_t i = 0; i < (uint32_t)words.count; i++)
            memory[i] = word_at(words.message, words.position + i);
    else
        for (size_t i = 0; i < words.count; i += words.step)
            memory[i] = word_at(words.message, words.position + i);
}

static bool all_right(const uint32_t *memory, struct word_range words)
{
    uint32_t wrong = 0;

    for (uint32_t i = 0; i < (uint32_t)words.count; i++)
        wrong |= memory[i] ^ word_at(words.message, words.position + i);
    return wrong == 0;
}

static void check(const struct bench_run *run, const uint32_t *memory, struct word_range words)
{
    if (words.step == 1 && all_right(memory, words))
        return;
    for (size_t i = 0; i < words.count; i += words.step)
        if (memory[i] != word_at(words.message, words.position + i))
            run_fail(run, "wrong payload in message %" PRIu64 " at byte %zu", words.message,
                     (words.position + i) * WORD);
}

uint64_t payload_index(const struct bench_run *run, uint64_t message)
{
    if (run->test->media == BENCH_AUDIO)
        return FIRST_INDEX + (message + 1) * AUDIO_BLOCK;
    return FIRST_INDEX + message / run->test->parts;
}

uint16_t payload_first_slice(const struct bench_run *run, uint64_t message, uint16_t total)
{
    return (uint16_t)(message % run->test->parts * total / run->test->parts);
}

uint16_t payload_end_slice(const struct bench_run *run, uint64_t message, uint16_t total)
{
    return (uint16_t)((message % run->test->parts + 1) * total / run->test->parts);
}

static size_t line_size(const struct bench_run *run)
{
    return (size_t)howmany(run->settings->width, 48) * 128;
}

size_t payload_offset(const struct bench_run *run, uint64_t message)
{
    return payload_first_slice(run, message, (uint16_t)run->settings->height) * line_size(run);
}

size_t payload_size(const struct bench_run *run, uint64_t message)
{
    if (run->test->media == BENCH_AUDIO)
        return sizeof(float) * AUDIO_BLOCK * run->test->channels;
    if (run->test->media == BENCH_DATA)
        return run->test->metric == BENCH_LOCAL ? LOCAL_GRAIN_BYTES : MXL_DATA_FORMAT_GRAIN_SIZE;
    return payload_end_slice(run, message, (uint16_t)run->settings->height) * line_size(run) -
           payload_offset(run, message);
}

static struct word_range words_in_grain(const struct bench_run *run, uint64_t message)
{
    const bool stamps = payload_uses_stamps(run) && message >= payload_warm_up(run);

    return (struct word_range){message, 0, payload_size(run, message) / WORD,
                               stamps ? STAMP_STRIDE : 1};
}

static void produce_samples(const struct bench_run *run, mxlFlowWriter writer, uint64_t message)
{
    mxlMutableWrappedMultiBufferSlice window;
    struct word_range words = {.message = message, .step = 1};

    MUST(run, mxlFlowWriterOpenSamples, writer, payload_index(run, message), AUDIO_BLOCK, &window);
    for (size_t channel = 0; channel < window.count; channel++)
        for (size_t i = 0; i < COUNT_OF(window.base.fragments); i++) {
            const mxlMutableBufferSlice fragment = window.base.fragments[i];

            words.count = fragment.size / WORD;
            fill((uint32_t *)fragment.pointer + channel * window.stride / WORD, words);
            words.position += words.count;
        }
    if (run->settings->spoil && message == SPOILED_MESSAGE)
        *(uint8_t *)window.base.fragments[0].pointer ^= 1;
    MUST(run, mxlFlowWriterCommitSamples, writer);
}

static uint16_t produce_slices(const struct bench_run *run, mxlFlowWriter writer, uint64_t message)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    MUST(run, mxlFlowWriterOpenGrain, writer, payload_index(run, message), &grain, &payload);
    if (grain.grainSize < payload_offset(run, message) + payload_size(run, message))
        run_fail(run, "a grain has only %" PRIu32 " bytes", grain.grainSize);
    payload += payload_offset(run, message);
    fill((uint32_t *)payload, words_in_grain(run, message));
    if (run->settings->spoil && message == SPOILED_MESSAGE)
        payload[payload_size(run, message) - 1] ^= 1;
    grain.flags = 0;
    grain.validSlices = payload_end_slice(run, message, grain.totalSlices);
    MUST(run, mxlFlowWriterCommitGrain, writer, &grain);
    return grain.totalSlices;
}

uint16_t payload_produce(const struct bench_run *run, mxlFlowWriter writer, uint64_t message)
{
    if (run->test->media != BENCH_AUDIO)
        return produce_slices(run, writer, message);
    produce_samples(run, writer, message);
    return 0;
}

void payload_check_grain(const struct bench_run *run, const uint8_t *grain, uint64_t message)
{
    check(run, (const uint32_t *)(grain + payload_offset(run, message)),
          words_in_grain(run, message));
}

void payload_check_samples(const struct bench_run *run, mxlFlowReader reader, uint64_t message)
{
    mxlWrappedMultiBufferSlice window;
    struct word_range words = {.message = message, .step = 1};

    MUST(run, mxlFlowReaderGetSamplesNonBlocking, reader, payload_index(run, message), AUDIO_BLOCK,
         &window);
    for (size_t channel = 0; channel < window.count; channel++)
        for (size_t i = 0; i < COUNT_OF(window.base.fragments); i++) {
            const mxlBufferSlice fragment = window.base.fragments[i];

            words.count = fragment.size / WORD;
            check(run, (const uint32_t *)fragment.pointer + channel * window.stride / WORD, words);
            words.position += words.count;
        }
    if (words.position * WORD != payload_size(run, message))
        run_fail(run, "the reader saw %zu bytes, not %zu", words.position * WORD,
                 payload_size(run, message));
}

void payload_check_body(const struct bench_run *run, const uint8_t *grain, uint64_t message)
{
    const uint32_t *words = (const uint32_t *)(grain + payload_offset(run, message));
    const size_t count = payload_size(run, message) / WORD;

    for (size_t at = 1; at < count; at += STAMP_STRIDE)
        check(run, words + at,
              (struct word_range){message, at, MIN(STAMP_STRIDE - 1, count - at), 1});
}
