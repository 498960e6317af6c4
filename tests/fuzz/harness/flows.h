/* Small flows that last for all inputs, since making one takes longer than most inputs do. */
#pragma once

#include "fabrics/content.h"
#include "fabrics/inbox.h"
#include "fuzz/harness/fuzz.h"

struct fuzz_flow {
    char domain[64];
    mxlInstance instance;
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFlowConfigInfo config;
    struct weft_ring *ring;
    const struct weft_ring_shape *shape;
};

/* Grains of 6x4 in a ring of 10, or two channels in a ring of 1024. Each call empties it. */
const struct fuzz_flow *fuzz_flow(enum kind kind);

/* Does what a program must with an arrival, and requires that it can. */
void fuzz_flow_commit(const struct fuzz_flow *flow, struct arrival arrival);

static inline bool is_audio(const struct weft_ring_shape *shape)
{
    return shape->format.kind == MXL_DATA_FORMAT_AUDIO;
}
