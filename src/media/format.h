/*
 * What a flow carries, and how that lies in a file.
 *
 * Files hold "units": whole frames, data grains, or one float of each channel. A frame is as ffmpeg
 * has it, with its fields woven, and for v210a its key plane follows its fill.
 */
#ifndef WEFT_MEDIA_FORMAT_H
#define WEFT_MEDIA_FORMAT_H

#include <mxl/flow.h>

enum {
    FLOW_ID_SIZE = 37,
    FORMAT_TEXT_SIZE = 64
};

struct format {
    char id[FLOW_ID_SIZE];
    char label[256];
    char media_type[32];
    mxlDataFormat kind;
    mxlRational rate; /* of indices: frames, fields, data grains or samples */
    uint32_t batch;   /* slices or samples that the writer means to commit at once */

    /* Video and data. */
    uint32_t width;
    uint32_t fields;        /* grains a unit: 2 if interlaced, else 1 */
    bool bottom_first;      /* the field at the even index has the odd lines */
    uint32_t slices;        /* a grain */
    uint32_t slice_size[2]; /* in the fill and the key plane */
    bool file_lacks_key;    /* set by the caller: units of v210a hold just the fill */

    uint32_t channels;
};

/* Fills in `format` from a flow's configuration and its stored definition. */
bool format_of_flow(struct format *format, mxlInstance domain, const mxlFlowConfigInfo *config);

static inline bool format_is_audio(const struct format *format)
{
    return format->kind == MXL_DATA_FORMAT_AUDIO;
}

size_t format_unit_size(const struct format *format);

/* Whether a grain has the shape that the definition promised. Sets the last error if not. */
bool format_check_grain(const struct format *format, uint32_t grain_size, uint16_t total_slices);

/* "frame", "grain" or "sample"; and the same for an index, which may also be a "field". */
const char *format_unit_name(const struct format *format);
const char *format_index_name(const struct format *format);

/* Such as "1920x1080i29.97 v210" or "48000 Hz, 2 channels". Returns `out`. */
char *format_describe(const struct format *format, char out[FORMAT_TEXT_SIZE]);

/* Copy between a unit and the grain of its first (0) or second (1) field. */
void format_unit_to_grain(const struct format *format, const uint8_t *unit, uint32_t field,
                          uint8_t *grain);
void format_grain_to_unit(const struct format *format, const uint8_t *grain, uint32_t field,
                          uint8_t *unit);

/* Copy between interleaved samples and a window of the same length. */
void format_samples_to_window(const float *samples,
                              const mxlMutableWrappedMultiBufferSlice *window);
void format_window_to_samples(const mxlWrappedMultiBufferSlice *window, float *samples);

/* Makes one unit black with a clear key, silent, or empty of packets. */
void format_blank_unit(const struct format *format, uint8_t *unit);

/* One word of v210, or of its key plane: three values of 10 bits. */
static inline uint32_t v210_word(uint32_t first, uint32_t second, uint32_t third)
{
    return first | second << 10 | third << 20;
}

enum {
    V210_BLACK = 64,
    V210_WHITE = 940,
    V210_NO_COLOUR = 512
};

#endif
