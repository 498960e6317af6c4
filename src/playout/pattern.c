/* A source that generates a test pattern: colour bars, tones or ancillary data packets. */
#include <endian.h>
#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "client/ancillary.h"
#include "client/layout.h"
#include "playout/source.h"

struct pattern {
    struct media_source source;
    const struct flow_info *info;
    unit_generator *generate;
    uint64_t position; /* units made so far */
    alignas(double) uint8_t units[];
};

struct colour {
    uint16_t y, cb, cr;
};

/* v210 packs six pixels in four words. */
enum {
    GROUP_PIXELS = 6,
    GROUP_SIZE = 16,
    COUNTER_BITS = 16
};

static const struct colour black = {V210_BLACK, V210_NO_COLOUR, V210_NO_COLOUR};
static const struct colour white = {V210_WHITE, V210_NO_COLOUR, V210_NO_COLOUR};

/* BT.709 at 75%: grey, yellow, cyan, green, magenta, red, blue. */
static const struct colour bars[] = {{721, 512, 512}, {674, 176, 543}, {581, 589, 176},
                                     {534, 253, 207}, {251, 771, 817}, {204, 435, 848},
                                     {111, 848, 481}};

/* From the top: bars, a ramp with a box that crosses it, and the frame's number in binary. */
enum band {
    BAND_BARS,
    BAND_BOX,
    BAND_COUNTER
};

static struct colour colour_at(enum band band, uint32_t group, uint32_t groups, uint64_t frame)
{
    if (band == BAND_BARS)
        return bars[group * COUNT_OF(bars) / groups];
    if (band == BAND_COUNTER)
        return frame >> (COUNTER_BITS - 1 - group * COUNTER_BITS / groups) & 1 ? white : black;
    if ((group + groups - frame % groups) % groups <= groups / 12)
        return white;
    return (struct colour){(uint16_t)(V210_BLACK + 400 * group / groups), black.cb, black.cr};
}

static void draw_line(const struct flow_info *info, uint64_t position, enum band band,
                      uint8_t *line)
{
    const uint32_t groups = (info->format.frame_width + GROUP_PIXELS - 1) / GROUP_PIXELS;

    memset(line, 0, info->format.slice_sizes[0]);
    for (uint32_t group = 0; group < groups; group++) {
        const struct colour c = colour_at(band, group, groups, position);
        const uint32_t words[] = {v210_word(c.cb, c.y, c.cr), v210_word(c.y, c.cb, c.y),
                                  v210_word(c.cr, c.y, c.cb), v210_word(c.y, c.cr, c.y)};
        memcpy(line + (size_t)group * GROUP_SIZE, words, sizeof words);
    }
}

/* The key fades from opaque at the left to clear at the right. */
static void draw_key(const struct flow_info *info, uint8_t *plane, uint32_t height)
{
    const size_t size = info->format.slice_sizes[1], words = size / sizeof(uint32_t);

    for (size_t i = 0; i < words; i++) {
        const uint32_t level = (uint32_t)(V210_WHITE - (V210_WHITE - V210_BLACK) * i / words);
        const uint32_t word = v210_word(level, 3 * i + 1 < info->format.frame_width ? level : 0,
                                        3 * i + 2 < info->format.frame_width ? level : 0);
        memcpy(plane + i * sizeof word, &word, sizeof word);
    }
    for (uint32_t y = 1; y < height; y++)
        memcpy(plane + y * size, plane, size);
}

static enum band band_of(uint32_t y, uint32_t height)
{
    if (y * 3 < height * 2)
        return BAND_BARS;
    return y * 12 < height * 11 ? BAND_BOX : BAND_COUNTER;
}

static void draw_frame(const struct flow_info *info, uint64_t position, uint8_t *frame)
{
    const uint32_t height = format_frame_height(&info->format);
    const size_t size = info->format.slice_sizes[0];

    for (uint32_t y = 0; y < height; y++) {
        uint8_t *line = frame + y * size;
        if (y > 0 && band_of(y, height) == band_of(y - 1, height))
            memcpy(line, line - size, size);
        else
            draw_line(info, position, band_of(y, height), line);
    }
    if (flow_unit_size(info) > height * size)
        draw_key(info, frame + height * size, height);
}

/* Tones at -18 dBFS: 440 Hz in channel 0, and 110 Hz higher in each of the next 31, repeating. */
static void make_tones(const struct flow_info *info, uint64_t position, uint8_t *unit)
{
    const struct flow_format *format = &info->format;
    /* This many samples last a whole number of seconds, so every tone wraps without a click. */
    const uint64_t cycle = (uint64_t)format->rate.numerator;
    const double seconds =
        (double)(position % cycle) * (double)format->rate.denominator / (double)cycle;

    for (uint32_t channel = 0; channel < format->channel_count; channel++)
        layout_set_sample(info, unit, channel,
                          0.125 * sin(2 * M_PI * (440 + 110 * (channel % 32)) * seconds));
}

/*
 * A data grain is an RFC 8331 payload, starting at its Length field. This one holds one packet of a
 * user application (DID 0x50), whose two data words are the number of the grain.
 */
static void make_packet(const struct flow_info *info, uint64_t position, uint8_t *grain)
{
    /* 12 bytes and one packet follow; it belongs to no field, line or offset in particular. */
    static const uint8_t header[] = {0, 12, 1, 0, 0, 0, 0x7f, 0xff, 0xff, 0};
    const uint8_t bytes[] = {0x50, 0x01, 2, (uint8_t)(position >> 8), (uint8_t)position};
    uint64_t words = 0;
    unsigned sum = 0;

    for (size_t i = 0; i < sizeof bytes; i++) {
        const unsigned word = anc_word_of_byte(bytes[i]);
        words = words << 10 | word;
        sum += word;
    }
    words = htobe64((words << 10 | anc_word(sum)) << 4);
    layout_blank_unit(info, grain);
    memcpy(grain, header, sizeof header);
    memcpy(grain + sizeof header, &words, sizeof words);
}

static bool pattern_read(struct media_source *source, size_t wanted, const void **units,
                         size_t *got)
{
    struct pattern *pattern = CONTAINER_OF(source, struct pattern, source);
    const size_t size = flow_unit_size(pattern->info);

    for (*got = 0; *got < wanted; ++*got, pattern->position++)
        pattern->generate(pattern->info, pattern->position, pattern->units + *got * size);
    *units = pattern->units;
    return true;
}

struct media_source *generator_create(const struct flow_info *info, unit_generator *generate)
{
    struct pattern *pattern = calloc(1, sizeof *pattern + info->batch_units * flow_unit_size(info));

    if (!pattern)
        return FAIL(NULL, "no memory for a test pattern");
    *pattern = (struct pattern){.source = {pattern_read}, .info = info, .generate = generate};
    return &pattern->source;
}

struct media_source *pattern_create(const struct flow_info *info)
{
    static unit_generator *const generators[] = {
        [MXL_DATA_FORMAT_VIDEO] = draw_frame,
        [MXL_DATA_FORMAT_AUDIO] = make_tones,
        [MXL_DATA_FORMAT_DATA] = make_packet,
    };

    if (info->format.kind >= COUNT_OF(generators) || !generators[info->format.kind])
        return FAIL(NULL, "there is no test pattern for %s", flow_kind_name(info));
    return generator_create(info, generators[info->format.kind]);
}
