/* Flow definitions, and flows made from them. Link weft_test_flows. Any failure fails the case. */
#pragma once

#include <mxl/flow.h>

#include "support/status.h"

/* The id of every definition here, until test_def_with() changes it. */
#define TEST_FLOW_ID "00112233-4455-4677-8899-aabbccddeeff"

/*
 * Each returns text that lasts until the program ends. Video and data run at 50 Hz, which makes a
 * ring of 10; audio is float32 at 48 kHz, which makes one of 19,456.
 */
const char *test_video_def(unsigned width, unsigned height);
const char *test_audio_def(unsigned channels);
const char *test_data_def(void);
const char *test_event_def(unsigned slots);

/* A copy of `definition` with `key` set to the JSON text `value`, or without it if that is NULL. */
const char *test_def_with(const char *definition, const char *key, const char *value);

/* A copy with another id for each `number`. */
const char *test_def_numbered(const char *definition, unsigned number);

/* A writer and a reader of one flow, in an instance of their own. */
struct test_flow {
    const char *domain;
    char id[37];
    mxlInstance instance;
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFlowConfigInfo config;
    bool created;
};

/* In `domain`, or in a new one if that is NULL. */
struct test_flow test_flow_open(const char *domain, const char *definition);
void test_flow_close(struct test_flow *flow);

uint64_t test_flow_head(const struct test_flow *flow);

/* Commits the first `slices` of a grain (at most all), with bytes that follow from its index. */
void test_write_grain(mxlFlowWriter writer, uint64_t index, uint16_t slices);

/* Whether the whole payload is what test_write_grain() puts in that grain. */
bool test_grain_is_right(const mxlGrainInfo *grain, const uint8_t *payload);

/* The bits of a float32 sample in what test_write_samples() writes. Never 0. */
uint32_t test_sample(uint64_t index, size_t channel);

/* Fills the window that ends at `index`. The second also opens and commits it. */
void test_fill_samples(const mxlMutableWrappedMultiBufferSlice *window, uint64_t index);
void test_write_samples(mxlFlowWriter writer, uint64_t index, size_t count);

/* Reads [index - count, index), and fails unless it is all written samples, or all silence. */
void test_expect_samples(mxlFlowReader reader, uint64_t index, size_t count);
void test_expect_silence(mxlFlowReader reader, uint64_t index, size_t count);

/*
 * Event `number` has that timestamp, and a type, size and payload that follow from it. Of every
 * eight, the last three are the fragments of one event.
 */
void test_make_event(uint64_t number, mxlEventInfo *event, uint8_t *payload);
bool test_event_is_right(const mxlEventInfo *event, const uint8_t *payload);

/* These write the events [first, end), and read them as the reader's next. */
void test_write_events(mxlFlowWriter writer, uint64_t first, uint64_t end);
void test_expect_events(mxlFlowReader reader, uint64_t first, uint64_t end);
