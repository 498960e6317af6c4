/* Makes the small flows, and plays the program that reads a target. */
#include "fuzz/harness/flows.h"

#include <stdio.h>
#include <sys/stat.h>

static void make(struct fuzz_flow *flow, enum kind kind)
{
    const struct format format = {kind, 6, 4, .history_ms = kind == AUDIO ? 10 : 200};

    snprintf(flow->domain, sizeof flow->domain, "%s/domain-%d", fuzz_folder(), kind);
    REQUIRE(mkdir(flow->domain, 0755) == 0);
    flow->instance = content_instance(flow->domain, &format);
    flow->writer = content_writer(flow->instance, &format, &flow->config);
    REQUIRE(mxlCreateFlowReader(flow->instance, CONTENT_ID, "", &flow->reader) == MXL_STATUS_OK);
    REQUIRE(weft_ring_of_writer(flow->writer, &flow->ring) == MXL_STATUS_OK);
    flow->shape = weft_ring_shape(flow->ring);
}

const struct fuzz_flow *fuzz_flow(enum kind kind)
{
    static struct fuzz_flow flows[AUDIO + 1];
    struct fuzz_flow *flow = &flows[kind];

    if (!flow->ring)
        make(flow, kind);
    weft_ring_rewind(flow->ring, (struct weft_slot_key){weft_ring_new_epoch(), 0});
    for (uint32_t slot = 0; slot < flow->shape->grain_count; slot++)
        memset(weft_ring_slot(flow->ring, slot) + WEFT_GRAIN_PAYLOAD_OFFSET, 0,
               flow->shape->format.grain_size);
    return flow;
}

void fuzz_flow_commit(const struct fuzz_flow *flow, struct arrival arrival)
{
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (is_audio(flow->shape)) {
        REQUIRE(mxlFlowWriterOpenSamples(flow->writer, arrival.index, arrival.count, &window) ==
                MXL_STATUS_OK);
        REQUIRE(mxlFlowWriterCommitSamples(flow->writer) == MXL_STATUS_OK);
        return;
    }
    REQUIRE(mxlFlowWriterOpenGrain(flow->writer, arrival.index, &grain, &payload) == MXL_STATUS_OK);
    REQUIRE(grain.index == arrival.index &&
            grain.grainSize == format_grain_size(&flow->shape->format, grain.grainSize));
    REQUIRE(mxlFlowWriterCommitGrain(flow->writer, &grain) == MXL_STATUS_OK);
}
