/* What a command knows about an open flow: its id, its label, its format and its batch size. */
#pragma once

#include <string.h>

#include "client/id.h"
#include "format/format.h"

struct flow_info {
    char id[FLOW_ID_SIZE];
    char label[256];
    char group_hint[256]; /* "GROUP:ROLE", or empty */
    char media_type[32];
    char colorspace[16], transfer[16]; /* of video, as NMOS names them, or empty */
    struct flow_format format;
    uint32_t batch;       /* the slices or samples that the writer intends to commit at once */
    uint32_t batch_units; /* the units that one batch spans: 1 grain, or `batch` samples */
    uint32_t span;        /* the grains or samples that its ring keeps; 0 if it has neither */
    bool file_lacks_key;  /* set by the caller: a file of v210a holds only the fill */
};

/* Fills in `info` from a flow's configuration and its stored definition. */
bool flow_info_read(struct flow_info *info, mxlInstance domain, const mxlFlowConfigInfo *config);

/*
 * A unit, or edit unit, is what a file holds and what users count: a whole frame, a data grain, or
 * one sample of every channel. This is its size in a file, in bytes.
 */
size_t flow_unit_size(const struct flow_info *info);

/* The size of a grain's fill (plane 0) or key (plane 1), in bytes. */
static inline size_t flow_plane_size(const struct flow_info *info, unsigned plane)
{
    return (size_t)info->format.total_slices * info->format.slice_sizes[plane];
}

/* Indices per second, and bytes per second. */
double flow_index_rate(const struct flow_info *info);
double flow_byte_rate(const struct flow_info *info);

/* The duration of two grains, or of two batches of samples. */
uint64_t flow_two_commits_ns(const struct flow_info *info);

/* How far back its ring reaches. */
uint64_t flow_history_ns(const struct flow_info *info);

/* Whether a grain has a size that the flow's definition allows. Sets the last error if not. */
bool flow_check_grain(const struct flow_info *info, uint32_t grain_size, uint16_t total_slices);

/* The length of the group's name, with which the group hint starts. */
static inline size_t flow_group_length(const struct flow_info *info)
{
    return strcspn(info->group_hint, ":");
}

/* An event flow's indices count commits. They are not times, and it may be quiet for any while. */
static inline bool flow_has_events(const struct flow_info *info)
{
    return info->format.kind == MXL_DATA_FORMAT_EVENT;
}

/* "video", "audio", "data" or "event" */
static inline const char *flow_kind_name(const struct flow_info *info)
{
    return kind_by_id(info->format.kind)->name;
}

/* "frame", "grain", "sample" or "event" */
static inline const char *flow_unit_name(const struct flow_info *info)
{
    return kind_by_id(info->format.kind)->unit;
}

/* What one index counts: the unit, or a "field" in interlaced video. */
static inline const char *flow_index_name(const struct flow_info *info)
{
    return format_fields(&info->format) == 2 ? "field" : flow_unit_name(info);
}

/* Such as "1920x1080i29.97 v210" or "48000 Hz, 2 channels". Returns `out`. */
static inline char *flow_describe(const struct flow_info *info, char out[FORMAT_TEXT_SIZE])
{
    return format_describe(&info->format, FORMAT_BRIEF, out);
}
