/* The simulation's media. The oracle can tell from any word who wrote it, and none is silence. */
#include "fabrics/sim/world.h"

#define TAKE_BITS 0xfffu

static uint32_t word_at(uint64_t index, size_t place)
{
    return (((uint32_t)index * 0x9e3779b1u + (uint32_t)place * 0x85ebca6bu) | 1u << 31) &
           ~TAKE_BITS;
}

static const uint32_t *slice_sizes(void)
{
    return world.sources[0].host.shape->format.slice_sizes;
}

/* `differences` has each bit in which some word differs from what `take` would have there. */
static int judge(uint32_t take, uint32_t differences)
{
    return differences > TAKE_BITS ? MEDIA_WRONG : differences ? MEDIA_MIXED : (int)take;
}

void media_fill_slices(uint8_t *payload, uint64_t index, uint16_t take, uint16_t start,
                       uint16_t end)
{
    for (size_t plane = 0, base = 0; plane < 2;
         base += (size_t)world.total * slice_sizes()[plane++]) {
        const size_t size = slice_sizes()[plane];
        for (size_t at = (base + start * size) / 4; at < (base + end * size) / 4; at++)
            ((uint32_t *)payload)[at] = word_at(index, at) | (take & TAKE_BITS);
    }
}

int media_take_of_slices(const void *payload, uint64_t index, uint16_t end)
{
    const uint32_t *words = payload, take = words[0] & TAKE_BITS;
    uint32_t differences = 0;

    for (size_t plane = 0, base = 0; plane < 2;
         base += (size_t)world.total * slice_sizes()[plane++]) {
        const uint32_t last = (base + (size_t)end * slice_sizes()[plane]) / 4;
        for (uint32_t at = base / 4; at < last; at++)
            differences |= words[at] ^ (word_at(index, at) | take);
    }
    return judge(take, differences);
}

void media_fill_samples(const struct host *host, uint64_t first, uint64_t end, uint16_t take)
{
    const size_t length = host->shape->buffer_length;
    uint32_t *ring = (uint32_t *)weft_ring_channels(host->ring);

    for (size_t channel = 0; channel < world.format.channels; channel++, ring += length)
        for (uint64_t index = first, at = first % length; index < end; index++) {
            ring[at] = word_at(index, channel) | (take & TAKE_BITS);
            at = at + 1 < length ? at + 1 : 0;
        }
}

int media_take_of_samples(const uint32_t *block, uint64_t first, size_t count)
{
    const uint32_t take = block[0] & TAKE_BITS;
    uint32_t differences = 0;

    for (size_t channel = 0; channel < world.format.channels; channel++, block += count)
        for (uint32_t i = 0; i < count; i++)
            differences |= block[i] ^ (word_at((uint32_t)first + i, channel) | take);
    return judge(take, differences);
}

bool media_is_right_or_silent(const uint32_t *block, uint64_t first, size_t count)
{
    uint32_t differences = 0;

    for (size_t channel = 0; channel < world.format.channels; channel++, block += count)
        for (uint32_t i = 0; i < count; i++)
            differences |= block[i] ? block[i] ^ word_at((uint32_t)first + i, channel) : 0;
    return differences <= TAKE_BITS;
}
