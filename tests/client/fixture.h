/* A small flow that a test writes index by index, with a follower that reads it. */
#pragma once

#include "client/definition.h"
#include "client/domain.h"
#include "client/follower.h"
#include "support/test.h"

enum {
    LINES = 4,
    LINE_SIZE = 128,
    FRAME_SIZE = LINES * LINE_SIZE
};

/* Video has a ring of 10 grains. */
#define VIDEO ((struct flow_params){.width = 48, .height = LINES})
#define MONO ((struct flow_params){.kind = MXL_DATA_FORMAT_AUDIO, .channels = 1})

struct fixture {
    json_t *definition;
    struct domain domain, reader_domain;
    struct written_flow written;
    struct read_flow read;
    struct follower follower;
};

void fixture_open(struct fixture *fixture, struct flow_params params);
void fixture_close(struct fixture *fixture);

/* These fill a grain with the lowest byte of its index. */
void put_slices(const struct fixture *fixture, uint64_t index, uint16_t slices, uint32_t flags);
void put_grain(const struct fixture *fixture, uint64_t index);
void put_samples(const struct fixture *fixture, uint64_t first, size_t count, float value);

/* Lets another writer take the flow over, as after a crash, so that it may go back in index. */
void fixture_change_writer(struct fixture *fixture);

bool never_stopping(void);
