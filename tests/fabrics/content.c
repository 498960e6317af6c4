/* Makes flows, and the media that tests put in them. */
#include "fabrics/content.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"

mxlInstance content_instance(const char *domain, const struct format *format)
{
    char path[256], options[128];

    snprintf(path, sizeof path, "%s/options.json", domain);
    snprintf(options, sizeof options, "{\"urn:x-mxl:option:history_duration/v1.0\":%u000000}",
             format->history_ms ? format->history_ms : 200);
    return file_replace(path, options, strlen(options), 0644) ? mxlCreateInstance(domain, "")
                                                              : NULL;
}

mxlFlowWriter content_writer(mxlInstance instance, const struct format *format,
                             mxlFlowConfigInfo *config)
{
    static const char *const types[] = {"video/v210", "video/v210a", "video/smpte291",
                                        "audio/float32", ""};
    static const char *const formats[] = {"video", "video", "data", "audio", "event"};
    char definition[640];
    mxlFlowWriter writer;

    snprintf(definition, sizeof definition,
             "{\"id\":\"%s\",\"label\":\"test\","
             "\"tags\":{\"urn:x-nmos:tag:grouphint/v1.0\":[\"test:media\"]},"
             "\"format\":\"urn:x-nmos:format:%s\",\"media_type\":\"%s\",\"%s\":{\"numerator\":%u},"
             "\"frame_width\":%u,\"frame_height\":%u,\"interlace_mode\":\"progressive\","
             "\"channel_count\":%u,\"bit_depth\":32}",
             content_id(format), formats[format->kind], types[format->kind],
             format->kind == AUDIO ? "sample_rate" : "grain_rate",
             format->rate            ? format->rate
             : format->kind == AUDIO ? 48000
                                     : 50,
             format->width ? format->width : 96, format->height ? format->height : 20,
             format->channels ? format->channels : 2);
    return mxlCreateFlowWriter(instance, definition, "", &writer, config, NULL) == MXL_STATUS_OK
               ? writer
               : NULL;
}

__attribute__((always_inline)) static inline uint32_t word_at(uint64_t key, uint64_t place)
{
    return (uint32_t)(((key + 1) * 0x9e3779b97f4a7c15u + place * 0xc2b2ae3d27d4eb4fu) >> 32) | 1;
}

typedef uint32_t loose_word __attribute__((aligned(1), may_alias));

/*
 * Fills the bytes [from, to) if `out` is given, and otherwise compares them. TSan does not follow
 * the rings, and would only make this too slow for live media.
 */
__attribute__((no_sanitize("thread"))) static bool visit_bytes(uint8_t *out, const uint8_t *in,
                                                               uint64_t key, size_t from, size_t to)
{
    for (size_t at = from; at < to;) {
        const uint32_t word = word_at(key, at / 4);
        if (at % 4 == 0 && to - at >= 4) {
            if (out)
                *(loose_word *)(out + at) = word;
            else if (*(const loose_word *)(in + at) != word)
                return false;
            at += 4;
            continue;
        }
        const uint8_t byte = (uint8_t)(word >> 8 * (at % 4));
        if (out)
            out[at] = byte;
        else if (in[at] != byte)
            return false;
        at++;
    }
    return true;
}

static bool visit(const mxlFlowConfigInfo *config, uint16_t total, uint8_t *out, const uint8_t *in,
                  uint64_t key, uint16_t start, uint16_t end)
{
    size_t plane_offset = 0;

    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++) {
        const size_t slice = config->discrete.sliceSizes[plane];
        if (!visit_bytes(out, in, key, plane_offset + start * slice, plane_offset + end * slice))
            return false;
        plane_offset += total * slice;
    }
    return true;
}

void content_fill(const mxlFlowConfigInfo *config, uint16_t total, uint8_t *payload, uint64_t key,
                  uint16_t start, uint16_t end)
{
    visit(config, total, payload, payload, key, start, end);
}

bool content_matches(const mxlFlowConfigInfo *config, uint16_t total, const uint8_t *payload,
                     uint64_t key, uint16_t start, uint16_t end)
{
    return visit(config, total, NULL, payload, key, start, end);
}

mxlStatus content_write_samples(mxlFlowWriter writer, uint64_t end, size_t count)
{
    mxlMutableWrappedMultiBufferSlice window;
    const mxlStatus status = mxlFlowWriterOpenSamples(writer, end, count, &window);

    for (size_t channel = 0; status == MXL_STATUS_OK && channel < window.count; channel++) {
        uint64_t index = end - count;
        for (size_t i = 0; i < 2; i++) {
            uint32_t *samples = (uint32_t *)window.base.fragments[i].pointer;
            for (size_t at = 0; at < window.base.fragments[i].size / 4; at++)
                samples[channel * window.stride / 4 + at] = word_at(index++, channel);
        }
    }
    return status == MXL_STATUS_OK ? mxlFlowWriterCommitSamples(writer) : status;
}

struct tally content_tally(const mxlWrappedMultiBufferSlice *window, uint64_t end, size_t count)
{
    struct tally tally = {0};

    for (size_t channel = 0; channel < window->count; channel++) {
        uint64_t index = end - count;
        for (size_t i = 0; i < 2; i++) {
            const uint32_t *samples = window->base.fragments[i].pointer;
            for (size_t at = 0; at < window->base.fragments[i].size / 4; at++) {
                const uint32_t sample = samples[channel * window->stride / 4 + at];
                ++*(sample == word_at(index++, channel) ? &tally.right
                    : sample                            ? &tally.wrong
                                                        : &tally.silent);
            }
        }
    }
    return tally;
}
