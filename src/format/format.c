/* Lists the kinds of flow, and compares and describes formats. */
#include "format/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

static const struct flow_kind *const kinds[] = {
    [MXL_DATA_FORMAT_VIDEO] = &kind_video,
    [MXL_DATA_FORMAT_AUDIO] = &kind_audio,
    [MXL_DATA_FORMAT_DATA] = &kind_data,
    [MXL_DATA_FORMAT_EVENT] = &kind_event,
};

const struct flow_kind *kind_by_id(mxlDataFormat id)
{
    return (size_t)id < COUNT_OF(kinds) ? kinds[id] : NULL;
}

const struct flow_kind *kind_by_urn(const char *urn)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i] && (strcmp(kinds[i]->urn, urn) == 0 ||
                         (kinds[i]->other_urn && strcmp(kinds[i]->other_urn, urn) == 0)))
            return kinds[i];
    return NULL;
}

static bool same_rate(mxlRational a, mxlRational b)
{
    return a.denominator > 0 && b.denominator > 0 &&
           (__int128)a.numerator * b.denominator == (__int128)b.numerator * a.denominator;
}

bool format_equal(const struct flow_format *a, const struct flow_format *b)
{
    if (a->frame_width != 0 && b->frame_width != 0 &&
        (a->frame_width != b->frame_width || a->field_order != b->field_order))
        return false;
    return a->kind == b->kind && same_rate(a->rate, b->rate) && a->grain_size == b->grain_size &&
           a->total_slices == b->total_slices &&
           memcmp(a->slice_sizes, b->slice_sizes, sizeof a->slice_sizes) == 0 &&
           a->channel_count == b->channel_count && a->sample_size == b->sample_size;
}

double format_unit_rate(const struct flow_format *format)
{
    return (double)format->rate.numerator / (double)format->rate.denominator /
           format_fields(format);
}

char *format_describe(const struct flow_format *format, enum format_wording wording,
                      char text[FORMAT_TEXT_SIZE])
{
    const struct flow_kind *kind = kind_by_id(format->kind);

    if (kind)
        kind->describe(format, wording, text);
    else
        snprintf(text, FORMAT_TEXT_SIZE, "media of unknown kind %u", format->kind);

    const size_t used = strlen(text);
    if (wording != FORMAT_BRIEF)
        snprintf(text + used, FORMAT_TEXT_SIZE - used, " at %" PRId64 "/%" PRId64,
                 format->rate.numerator / format_fields(format), format->rate.denominator);
    return text;
}
