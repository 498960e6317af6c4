/*
 * The format of a flow: what kind of media it carries, at what rate and in what size. This is the
 * one place where formats are compared and put into words. It does no I/O.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mxl/flow.h>

enum {
    FORMAT_TEXT_SIZE = 160
};

/* The values are sent in the handshake of Weft's protocol. */
enum field_order {
    FIELDS_PROGRESSIVE,
    FIELDS_TOP_FIRST,
    FIELDS_BOTTOM_FIRST,
};

struct flow_format {
    mxlDataFormat kind;
    mxlRational rate; /* of indices: frames, fields, data grains or samples */

    /*
     * Video and data. A grain's planes lie one after another, each `total_slices` slices long.
     * Events have only `grain_size`, which is the most that one entry holds.
     */
    uint32_t grain_size;
    uint16_t total_slices;
    uint32_t slice_sizes[MXL_MAX_PLANES_PER_GRAIN];

    /* Video. Only the flow definition has these, so the width is 0 if that cannot be read. */
    uint32_t frame_width;
    enum field_order field_order;

    /* Audio. */
    uint32_t channel_count;
    uint32_t sample_size; /* in bytes: 4 or 8 */
};

/*
 * How MXL stores a kind of flow. Each layer that moves media has one table of operations for each
 * storage, and picks it by this value.
 */
enum flow_storage {
    STORAGE_DISCRETE,   /* a ring of grains, a file for each */
    STORAGE_CONTINUOUS, /* a ring of samples for each channel */
    STORAGE_EVENTS,     /* a queue of entries, in one file */
    STORAGE_COUNT
};

enum format_wording {
    FORMAT_BRIEF,   /* for tables: "1920x1080i29.97 v210" */
    FORMAT_FULL,    /* all that is compared: "v210 video, 1920x1080p at 50/1" */
    FORMAT_DEFINED, /* the same in a flow definition's words: "1920x1080 progressive v210 at 50/1"
                     */
};

/* One kind of flow. Each has a file of its own, and an entry in the list in format.c. */
struct flow_kind {
    mxlDataFormat id;
    enum flow_storage storage;
    const char *name; /* "video"; a flow definition says "urn:x-nmos:format:video" */
    const char *urn;  /* that longer name */
    const char *role; /* "Video": the default label, and role in a group hint */
    const char *unit; /* what users count: "frame", "sample", "grain" or "event" */

    const char *other_urn; /* optional: a second name that a definition may use */

    /* Fills in the format from a flow definition. A failure names the key in the last error. */
    bool (*parse)(const json_t *definition, struct flow_format *format);
    void (*describe)(const struct flow_format *format, enum format_wording wording,
                     char text[FORMAT_TEXT_SIZE]);
};

extern const struct flow_kind kind_video, kind_audio, kind_data, kind_event;

/* Each returns NULL if there is no such kind. */
const struct flow_kind *kind_by_id(mxlDataFormat id);
const struct flow_kind *kind_by_urn(const char *urn);

/* Only for a format whose kind is known, as that of any open flow is. */
static inline enum flow_storage format_storage(const struct flow_format *format)
{
    return kind_by_id(format->kind)->storage;
}

/* The grains that make one frame: interlaced video has a grain for each field. */
static inline uint32_t format_fields(const struct flow_format *format)
{
    return format->field_order == FIELDS_PROGRESSIVE ? 1 : 2;
}

/* The lines of a whole frame of video. */
static inline uint32_t format_frame_height(const struct flow_format *format)
{
    return format->total_slices * format_fields(format);
}

/* v210 packs 48 pixels into 128 bytes, and its key plane 3 into 4. */
static inline uint32_t format_v210_line_size(uint32_t width)
{
    return (width + 47) / 48 * 128;
}

static inline uint32_t format_key_line_size(uint32_t width)
{
    return (width + 2) / 3 * 4;
}

/*
 * The size of a grain whose writer says that it has `size` bytes. A data grain may be shorter than
 * its slot, and readers take its length from there. A picture never is.
 */
static inline uint32_t format_grain_size(const struct flow_format *format, uint32_t size)
{
    return format->kind == MXL_DATA_FORMAT_DATA && size < format->grain_size ? size
                                                                             : format->grain_size;
}

/* The bytes of one sample of every channel. */
static inline size_t format_sample_frame_size(const struct flow_format *format)
{
    return (size_t)format->channel_count * format->sample_size;
}

/*
 * Whether media of one format fits a flow of the other. A width of 0 matches any width and field
 * order. Either format may have come from a peer, unchecked.
 */
bool format_equal(const struct flow_format *a, const struct flow_format *b);

/* Returns `text`. The rate of interlaced video is given in frames, as its definition gives it. */
char *format_describe(const struct flow_format *format, enum format_wording wording,
                      char text[FORMAT_TEXT_SIZE]);

/* Frames, data grains or samples a second. */
double format_unit_rate(const struct flow_format *format);
