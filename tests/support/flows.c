/* Makes flow definitions, and writes and checks media that follows from its index. */
#include "support/flows.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#define COMMON                                                                                     \
    "\"id\": \"" TEST_FLOW_ID "\", \"label\": \"Test\", "                                          \
    "\"tags\": {\"urn:x-nmos:tag:grouphint/v1.0\": [\"Test:Media\"]}"

static const char *keep(const char *text)
{
    static json_t *kept;

    if (!kept)
        kept = json_array();
    json_t *copy = json_string(text);
    assert_int_equal(json_array_append_new(kept, copy), 0);
    return json_string_value(copy);
}

const char *test_video_def(unsigned width, unsigned height)
{
    char text[512];

    snprintf(text, sizeof text,
             "{" COMMON ", \"format\": \"urn:x-nmos:format:video\", \"media_type\": "
             "\"video/v210\", \"grain_rate\": {\"numerator\": 50, \"denominator\": 1}, "
             "\"frame_width\": %u, \"frame_height\": %u}",
             width, height);
    return keep(text);
}

const char *test_audio_def(unsigned channels)
{
    char text[512];

    snprintf(text, sizeof text,
             "{" COMMON ", \"format\": \"urn:x-nmos:format:audio\", \"media_type\": "
             "\"audio/float32\", \"sample_rate\": {\"numerator\": 48000}, \"bit_depth\": 32, "
             "\"channel_count\": %u}",
             channels);
    return keep(text);
}

const char *test_data_def(void)
{
    return "{" COMMON ", \"format\": \"urn:x-nmos:format:data\", \"media_type\": "
           "\"video/smpte291\", \"grain_rate\": {\"numerator\": 50, \"denominator\": 1}}";
}

const char *test_def_with(const char *definition, const char *key, const char *value)
{
    json_t *root = json_loads(definition, 0, NULL);

    assert_int_equal(value
                         ? json_object_set_new(root, key, json_loads(value, JSON_DECODE_ANY, NULL))
                         : json_object_del(root, key),
                     0);
    char *text = json_dumps(root, 0);
    const char *copy = keep(text);
    free(text);
    json_decref(root);
    return copy;
}

const char *test_def_numbered(const char *definition, unsigned number)
{
    char id[40];

    snprintf(id, sizeof id, "\"%08x%s\"", number, strchr(TEST_FLOW_ID, '-'));
    return test_def_with(definition, "id", id);
}

struct test_flow test_flow_open(const char *domain, const char *definition)
{
    struct test_flow flow = {.domain = domain ? domain : test_folder()};

    flow.instance = mxlCreateInstance(flow.domain, NULL);
    assert_non_null(flow.instance);
    assert_ok(mxlCreateFlowWriter(flow.instance, definition, NULL, &flow.writer, &flow.config,
                                  &flow.created));
    for (size_t i = 0, used = 0; i < sizeof flow.config.common.id; i++)
        used += snprintf(flow.id + used, sizeof flow.id - used, "%s%02x",
                         i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", flow.config.common.id[i]);
    assert_ok(mxlCreateFlowReader(flow.instance, flow.id, NULL, &flow.reader));
    return flow;
}

void test_flow_close(struct test_flow *flow)
{
    assert_ok(mxlDestroyInstance(flow->instance));
    flow->instance = NULL;
}

uint64_t test_flow_head(const struct test_flow *flow)
{
    mxlFlowRuntimeInfo runtime;

    assert_ok(mxlFlowReaderGetRuntimeInfo(flow->reader, &runtime));
    return runtime.headIndex;
}

static uint32_t word_of(uint64_t index, size_t position)
{
    return (uint32_t)(index + 1) * 0x9e3779b1u + (uint32_t)position * 0x85ebca6bu;
}

void test_write_grain(mxlFlowWriter writer, uint64_t index, uint16_t slices)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_ok(mxlFlowWriterOpenGrain(writer, index, &grain, &payload));
    for (size_t i = 0; i < grain.grainSize / 4; i++)
        ((uint32_t *)payload)[i] = word_of(index, i);
    grain.validSlices = MIN(slices, grain.totalSlices);
    assert_ok(mxlFlowWriterCommitGrain(writer, &grain));
}

bool test_grain_is_right(const mxlGrainInfo *grain, const uint8_t *payload)
{
    for (size_t i = 0; i < grain->grainSize / 4; i++)
        if (((const uint32_t *)payload)[i] != word_of(grain->index, i))
            return false;
    return true;
}

uint32_t test_sample(uint64_t index, size_t channel)
{
    return word_of(index, channel) >> 2 | 1;
}

void test_fill_samples(const mxlMutableWrappedMultiBufferSlice *window, uint64_t index)
{
    const mxlMutableBufferSlice *parts = window->base.fragments;

    index -= (parts[0].size + parts[1].size) / 4;
    for (size_t part = 0; part < 2; part++)
        for (size_t i = 0; i < parts[part].size / 4; i++, index++)
            for (size_t channel = 0; channel < window->count; channel++)
                ((uint32_t *)parts[part].pointer)[channel * window->stride / 4 + i] =
                    test_sample(index, channel);
}

void test_write_samples(mxlFlowWriter writer, uint64_t index, size_t count)
{
    mxlMutableWrappedMultiBufferSlice window;

    assert_ok(mxlFlowWriterOpenSamples(writer, index, count, &window));
    test_fill_samples(&window, index);
    assert_ok(mxlFlowWriterCommitSamples(writer));
}

static void expect_window(mxlFlowReader reader, uint64_t index, size_t count, bool silent)
{
    mxlWrappedMultiBufferSlice window;
    const mxlBufferSlice *parts = window.base.fragments;

    assert_ok(mxlFlowReaderGetSamplesNonBlocking(reader, index, count, &window));
    assert_int_equal(parts[0].size + parts[1].size, count * 4);
    index -= count;
    for (size_t part = 0; part < 2; part++)
        for (size_t i = 0; i < parts[part].size / 4; i++, index++)
            for (size_t channel = 0; channel < window.count; channel++)
                if (((const uint32_t *)parts[part].pointer)[channel * window.stride / 4 + i] !=
                    (silent ? 0 : test_sample(index, channel)))
                    fail_msg("sample %" PRIu64 " of channel %zu is wrong", index, channel);
}

void test_expect_samples(mxlFlowReader reader, uint64_t index, size_t count)
{
    expect_window(reader, index, count, false);
}

void test_expect_silence(mxlFlowReader reader, uint64_t index, size_t count)
{
    expect_window(reader, index, count, true);
}

const char *test_event_def(unsigned slots)
{
    char text[512];

    snprintf(text, sizeof text,
             "{" COMMON ", \"format\": \"urn:x-nmos:format:event\", "
             "\"grain_rate\": {\"numerator\": %u}}",
             5 * slots);
    return keep(text);
}

void test_make_event(uint64_t number, mxlEventInfo *event, uint8_t *payload)
{
    const uint32_t part = number % 8 < 5 ? 0 : number % 8 - 5;

    *event =
        (mxlEventInfo){.version = 1,
                       .size = sizeof *event,
                       .timestamp = number,
                       .registryType = number / 8 % 2,
                       .eventSize = number % 256 == 3 ? MXL_DATA_FORMAT_GRAIN_SIZE : number % 41,
                       .offset = 100 * part,
                       .complete = number % 8 < 5 || part == 2};
    if (number % 256 == 4)
        memset(event->dataItemType, 'x', sizeof event->dataItemType);
    else
        memcpy(event->dataItemType, "x-test:count", number % 13);
    for (uint32_t i = 0; i < event->eventSize; i++)
        payload[i] = (uint8_t)(number * 31 + i);
}

bool test_event_is_right(const mxlEventInfo *event, const uint8_t *payload)
{
    uint8_t bytes[MXL_DATA_FORMAT_GRAIN_SIZE];
    mxlEventInfo wanted;

    test_make_event(event->timestamp, &wanted, bytes);
    wanted.index = event->index;
    return memcmp(event, &wanted, sizeof wanted) == 0 &&
           memcmp(payload, bytes, wanted.eventSize) == 0;
}

void test_write_events(mxlFlowWriter writer, uint64_t first, uint64_t end)
{
    mxlEventInfo event;
    uint8_t *payload;

    for (uint64_t number = first; number < end; number++) {
        assert_ok(mxlFlowWriterOpenEvent(writer, &event, &payload));
        test_make_event(number, &event, payload);
        assert_ok(mxlFlowWriterCommitEvent(writer, &event));
    }
}

void test_expect_events(mxlFlowReader reader, uint64_t first, uint64_t end)
{
    mxlEventInfo event;
    uint8_t *payload;

    for (uint64_t number = first; number < end; number++) {
        assert_ok(mxlFlowReaderGetEventNonBlocking(reader, &event, &payload));
        assert_int_equal(event.timestamp, number);
        assert_true(test_event_is_right(&event, payload));
    }
}
