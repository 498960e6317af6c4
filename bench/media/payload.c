/* Fills and checks messages. */
#include "payload.h"

#include <inttypes.h>

/* Above 2^32, as real indices are, so that a truncated index fails the run. */
#define FIRST_INDEX UINT64_C(90000000000)

enum {
    WORD = sizeof(uint32_t),
    STAMP_STRIDE = 4096 / WORD,
    SPOILED_MESSAGE = 3,
};

/* `count` words of a message, from `position` on, of which each `step`th counts. */
struct words {
    uint64_t message;
    size_t position;
    size_t count;
    size_t step;
};

static uint32_t word_at(uint64_t message, size_t position)
{
    return ((uint32_t)message + 1) * 0x9e3779b1u + (uint32_t)position * 0x85ebca6bu;
}

static void fill(uint32_t *memory, struct words words)
{
    for (size_t i = 0; i < words.count; i += words.step)
        memory[i] = word_at(words.message, words.position + i);
}

static void check(const struct run *run, const uint32_t *memory, struct words words)
{
    for (size_t i = 0; i < words.count; i += words.step)
        if (memory[i] != word_at(words.message, words.position + i))
            fail(run, "wrong payload in message %" PRIu64 " at byte %zu", words.message,
                 (words.position + i) * WORD);
}

uint64_t payload_index(const struct run *run, uint64_t message)
{
    if (run->test->media == AUDIO)
        return FIRST_INDEX + (message + 1) * AUDIO_BLOCK;
    return FIRST_INDEX + message / run->test->parts;
}

uint16_t payload_first_slice(const struct run *run, uint64_t message, uint16_t total)
{
    return (uint16_t)(message % run->test->parts * total / run->test->parts);
}

uint16_t payload_end_slice(const struct run *run, uint64_t message, uint16_t total)
{
    return (uint16_t)((message % run->test->parts + 1) * total / run->test->parts);
}

static size_t offset_in_grain(const struct run *run, uint64_t message)
{
    return message % run->test->parts * run->test->bytes;
}

static struct words words_in_grain(const struct run *run, uint64_t message)
{
    const bool stamps = payload_uses_stamps(run) && message >= payload_warm_up(run);

    return (struct words){message, 0, run->test->bytes / WORD, stamps ? STAMP_STRIDE : 1};
}

static void produce_samples(const struct run *run, mxlFlowWriter writer, uint64_t message)
{
    mxlMutableWrappedMultiBufferSlice window;
    struct words words = {.message = message, .step = 1};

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

static uint16_t produce_slices(const struct run *run, mxlFlowWriter writer, uint64_t message)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    MUST(run, mxlFlowWriterOpenGrain, writer, payload_index(run, message), &grain, &payload);
    if (grain.grainSize < run->test->bytes * run->test->parts)
        fail(run, "a grain has only %" PRIu32 " bytes", grain.grainSize);
    payload += offset_in_grain(run, message);
    fill((uint32_t *)payload, words_in_grain(run, message));
    if (run->settings->spoil && message == SPOILED_MESSAGE)
        payload[run->test->bytes - 1] ^= 1;
    grain.flags = 0;
    grain.validSlices = payload_end_slice(run, message, grain.totalSlices);
    MUST(run, mxlFlowWriterCommitGrain, writer, &grain);
    return grain.totalSlices;
}

uint16_t payload_produce(const struct run *run, mxlFlowWriter writer, uint64_t message)
{
    if (run->test->media != AUDIO)
        return produce_slices(run, writer, message);
    produce_samples(run, writer, message);
    return 0;
}

void payload_check_grain(const struct run *run, const uint8_t *grain, uint64_t message)
{
    check(run, (const uint32_t *)(grain + offset_in_grain(run, message)),
          words_in_grain(run, message));
}

void payload_check_samples(const struct run *run, mxlFlowReader reader, uint64_t message)
{
    mxlWrappedMultiBufferSlice window;
    struct words words = {.message = message, .step = 1};

    MUST(run, mxlFlowReaderGetSamplesNonBlocking, reader, payload_index(run, message), AUDIO_BLOCK,
         &window);
    for (size_t channel = 0; channel < window.count; channel++)
        for (size_t i = 0; i < COUNT_OF(window.base.fragments); i++) {
            const mxlBufferSlice fragment = window.base.fragments[i];

            words.count = fragment.size / WORD;
            check(run, (const uint32_t *)fragment.pointer + channel * window.stride / WORD, words);
            words.position += words.count;
        }
    if (words.position * WORD != run->test->bytes)
        fail(run, "the reader saw %zu bytes, not %zu", words.position * WORD, run->test->bytes);
}

void payload_check_body(const struct run *run, const uint8_t *grain, uint64_t message)
{
    for (size_t stamp = 0; stamp < run->test->bytes / WORD; stamp += STAMP_STRIDE)
        check(run, (const uint32_t *)grain + stamp + 1,
              (struct words){message, stamp + 1, STAMP_STRIDE - 1, 1});
}
