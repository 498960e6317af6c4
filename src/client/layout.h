/*
 * Copies media between a flow's ring and the layout that it has in a file.
 *
 * A file is a sequence of units: frames, data grains, or one sample of every channel. A frame is
 * laid out as ffmpeg does it, with its two fields woven together. In v210a, the key plane follows
 * the fill. Audio is interleaved, in floats of the flow's own size.
 */
#pragma once

#include "client/flow_info.h"

/* Copy between a unit and the grain of its first (0) or second (1) field. */
void layout_unit_to_grain(const struct flow_info *info, const uint8_t *unit, uint32_t field,
                          uint8_t *grain);
void layout_grain_to_unit(const struct flow_info *info, const uint8_t *grain, uint32_t field,
                          uint8_t *unit);

/* Copy between units of audio and a window of the same length. */
void layout_units_to_window(const struct flow_info *info, const void *units,
                            const mxlMutableWrappedMultiBufferSlice *window);
void layout_window_to_units(const struct flow_info *info, const mxlWrappedMultiBufferSlice *window,
                            void *units);

/* Get and set element `place` of an array of samples, which are floats or doubles. */
static inline double layout_sample(const struct flow_info *info, const void *samples, size_t place)
{
    return info->format.sample_size == sizeof(double) ? ((const double *)samples)[place]
                                                      : ((const float *)samples)[place];
}

static inline void layout_set_sample(const struct flow_info *info, void *samples, size_t place,
                                     double value)
{
    if (info->format.sample_size == sizeof(double))
        ((double *)samples)[place] = value;
    else
        ((float *)samples)[place] = (float)value;
}

/* Fills one unit with black and a transparent key, with silence, or with no data packets. */
void layout_blank_unit(const struct flow_info *info, uint8_t *unit);

/* One word of v210, or of its key plane: three values of 10 bits. */
static inline uint32_t v210_word(uint32_t first, uint32_t second, uint32_t third)
{
    return first | second << 10 | third << 20;
}

/* Fills `size` bytes with two words that alternate. */
void v210_fill(uint8_t *out, size_t size, uint32_t even, uint32_t odd);

enum {
    V210_BLACK = 64,
    V210_WHITE = 940,
    V210_NO_COLOUR = 512
};
