/*
 * Follows a v210 flow until it is removed, and prints the luma of each frame's first pixel.
 *
 *   cc read-flow.c -o read-flow $(pkg-config --cflags --libs libmxl)
 *   ./read-flow /dev/shm/studio 5fbec3b1-1b0f-417d-9059-8b94a47197ed
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include <mxl/flow.h>
#include <weft/diagnostics.h>
#include <weft/flow.h>

enum {
    TIMEOUT_NS = 100000000
};

static void check(mxlStatus status)
{
    if (status != MXL_STATUS_OK)
        errx(1, "%s", weft_last_error());
}

static uint64_t head_of(mxlFlowReader reader)
{
    mxlFlowRuntimeInfo runtime;

    check(mxlFlowReaderGetRuntimeInfo(reader, &runtime));
    return runtime.headIndex;
}

static void show(mxlFlowReader reader, uint64_t index, const uint8_t *payload)
{
    weft_flow_view view;

    /* The writer waits for nobody. What we read is good only if it stayed there meanwhile. */
    const bool is_there = weft_flow_read_begin(reader, index, 0, &view) == MXL_STATUS_OK &&
                          view.validSlices > 0 && !(view.flags & MXL_GRAIN_FLAG_INVALID);
    const uint32_t luma = *(const uint32_t *)payload >> 10 & 0x3ff;

    if (is_there && weft_flow_read_validate(reader, &view) == MXL_STATUS_OK)
        printf("grain %" PRIu64 " has luma %" PRIu32 "\n", index, luma);
    else
        printf("grain %" PRIu64 " is lost\n", index);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    mxlFlowReader reader;

    if (argc != 3)
        errx(2, "usage: read-flow DOMAIN FLOW_ID");

    mxlInstance domain = mxlCreateInstance(argv[1], NULL);
    if (!domain)
        errx(1, "%s", weft_last_error());
    check(mxlCreateFlowReader(domain, argv[2], NULL, &reader));

    for (uint64_t index = head_of(reader);;) {
        mxlGrainInfo grain;
        uint8_t *payload;

        const mxlStatus status = mxlFlowReaderGetGrain(reader, index, TIMEOUT_NS, &grain, &payload);
        if (status == MXL_ERR_FLOW_INVALID)
            break;
        if (status == MXL_STATUS_OK)
            show(reader, index++, payload);
        else if (status == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
            index = head_of(reader);
        else if (status != MXL_ERR_OUT_OF_RANGE_TOO_EARLY)
            check(status);
    }

    check(mxlDestroyInstance(domain));
    return 0;
}
