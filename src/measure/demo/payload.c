#include "measure/demo/payload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

/* An odd constant with bits set in every byte, so that adding it changes every byte of a word. */
#define STRIDE UINT64_C(0x9e3779b97f4a7c15)

static uint64_t first_word(uint64_t position)
{
    const uint64_t spread = (position + 1) * STRIDE;
    return (spread ^ spread >> 29) * STRIDE;
}

/* The bits of a float between 0.125 and 0.25, so that no sample is mistaken for silence. */
static uint32_t sample_bits(uint64_t position, size_t channel)
{
    return UINT32_C(0x3e000000) | (uint32_t)((first_word(position) + channel * STRIDE) >> 41);
}

void demo_payload_make(const struct flow_info *info, uint64_t position, uint8_t *unit)
{
    const uint8_t *end = unit + flow_unit_size(info);

    for (size_t channel = 0; channel < info->format.channel_count; channel++, unit += sizeof(float))
        memcpy(unit, &(uint32_t){sample_bits(position, channel)}, sizeof(float));
    for (uint64_t word = first_word(position); unit < end; word += STRIDE, unit += sizeof word)
        memcpy(unit, &word, sizeof word);
}

static struct demo_check check_grain(const struct flow_info *info, uint64_t position,
                                     const struct flow_range *range)
{
    struct demo_check counts = {0};
    uint64_t expected = first_word(position), found;
    size_t at = 0;

    for (; at < range->grain_size; at += sizeof found, expected += STRIDE) {
        memcpy(&found, range->payload + at, sizeof found);
        if (found != expected) {
            at += (size_t)__builtin_ctzll(found ^ expected) / 8;
            break;
        }
    }
    counts.good = at == flow_unit_size(info);
    counts.wrong = !counts.good;
    if (counts.wrong)
        snprintf(counts.where, sizeof counts.where, "at index %" PRIu64 ", byte %zu", range->index,
                 at);
    return counts;
}

static struct demo_check check_samples(const struct flow_info *info, uint64_t position,
                                       const struct flow_range *range)
{
    const mxlWrappedMultiBufferSlice *window = &range->window;
    struct demo_check counts = {0};

    for (size_t part = 0; part < 2; part++) {
        const mxlBufferSlice fragment = window->base.fragments[part];
        for (size_t at = 0; at < fragment.size; at += sizeof(float), position++) {
            bool good = true, silent = true;
            for (size_t channel = 0; channel < info->format.channel_count; channel++) {
                uint32_t found;
                memcpy(&found, (const uint8_t *)fragment.pointer + channel * window->stride + at,
                       sizeof found);
                good &= found == sample_bits(position, channel);
                silent &= found == 0;
            }
            counts.good += good;
            counts.silent += silent;
            counts.wrong += !good && !silent;
        }
    }
    if (counts.wrong)
        snprintf(counts.where, sizeof counts.where, "in the block at index %" PRIu64, range->index);
    return counts;
}

struct demo_check demo_payload_check(const struct flow_info *info, uint64_t position,
                                     const struct flow_range *range)
{
    static __typeof__(demo_payload_check) *const checks[] = {
        [STORAGE_DISCRETE] = check_grain,
        [STORAGE_CONTINUOUS] = check_samples,
    };

    return checks[format_storage(&info->format)](info, position, range);
}
