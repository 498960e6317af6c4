/* What a flow carries. */
#ifndef WEFT_CLIENT_FORMAT_H
#define WEFT_CLIENT_FORMAT_H

#include <mxl/flow.h>

#include "client/id.h"

enum {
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

    /* Audio. */
    uint32_t channels;
    bool has_doubles; /* its samples have 64 bits, not 32 */
};

/* Fills in `format` from a flow's configuration and its stored definition. */
bool format_of_flow(struct format *format, mxlInstance domain, const mxlFlowConfigInfo *config);

static inline bool format_is_audio(const struct format *format)
{
    return format->kind == MXL_DATA_FORMAT_AUDIO;
}

static inline size_t format_sample_size(const struct format *format)
{
    return format->has_doubles ? sizeof(double) : sizeof(float);
}

/* Of a grain's fill (0) or key (1), in bytes. */
static inline size_t format_plane_size(const struct format *format, unsigned plane)
{
    return (size_t)format->slices * format->slice_size[plane];
}

/* A "unit" is a whole frame, a data grain, or one sample of each channel: see client/layout.h. */
size_t format_unit_size(const struct format *format);

/* Indices a second, and bytes a second. */
double format_index_rate(const struct format *format);
double format_byte_rate(const struct format *format);

/* How long two grains last, or two of the writer's commits of samples. */
uint64_t format_two_commits_ns(const struct format *format);

/* Whether a grain has the shape that the definition promised. Sets the last error if not. */
bool format_check_grain(const struct format *format, uint32_t grain_size, uint16_t total_slices);

/* "video", "audio" or "data" */
const char *format_kind_name(const struct format *format);

/* "frame", "grain" or "sample"; and the same for an index, which may also be a "field". */
const char *format_unit_name(const struct format *format);
const char *format_index_name(const struct format *format);

/* Such as "1920x1080i29.97 v210" or "48000 Hz, 2 channels". Returns `out`. */
char *format_describe(const struct format *format, char out[FORMAT_TEXT_SIZE]);

#endif
