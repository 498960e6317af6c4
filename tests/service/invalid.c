/*
 * invalid-writer DOMAIN ID N: writes small video in real time, and flags one frame in N invalid, as
 * a writer does that has lost its input. It runs until it is killed.
 */
#include <mxl/mxl.h>
#include <mxl/time.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "client/definition.h"
#include "client/flow.h"

static bool write_frame(mxlFlowWriter writer, uint64_t index, bool is_invalid)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    if (mxlFlowWriterOpenGrain(writer, index, &grain, &payload) != MXL_STATUS_OK)
        return false;
    grain.flags = is_invalid ? MXL_GRAIN_FLAG_INVALID : 0;
    grain.validSlices = is_invalid ? 0 : grain.totalSlices;
    return mxlFlowWriterCommitGrain(writer, &grain) == MXL_STATUS_OK;
}

int main(int argc, char **argv)
{
    const struct flow_params params = {MXL_DATA_FORMAT_VIDEO, {50, 1}, .width = 96, .height = 8};
    const uint64_t every = argc == 4 ? strtoull(argv[3], NULL, 10) : 0;
    struct written_flow flow;

    if (every == 0)
        return 2;
    json_t *definition = definition_from_params(&params);
    json_object_set_new(definition, "id", json_string(argv[2]));
    definition_supply_group_hint(definition, "Invalid");
    if (flow_create(&flow, mxlCreateInstance(argv[1], NULL), definition, NULL))
        for (uint64_t index = mxlGetCurrentIndex(&params.rate);
             write_frame(flow.writer, index, index % every == 0); index++)
            mxlSleepForNs(mxlGetNsUntilIndex(index + 1, &params.rate));
    fprintf(stderr, "invalid-writer: %s\n", weft_last_error());
    return 1;
}
