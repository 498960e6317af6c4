/*
 * Sends a video or data flow to another host, until the flow is removed.
 *
 *   there$ weft receive -d /dev/shm/mirror --size 480x270 --rate 25 -n ADDRESS -t target.json
 *   here$  cc send-flow.c -o send-flow $(pkg-config --cflags --libs libmxl-fabrics)
 *   here$  ./send-flow /dev/shm/studio 5fbec3b1-1b0f-417d-9059-8b94a47197ed < target.json
 */
#include <err.h>
#include <stdio.h>

#include <mxl/fabrics.h>
#include <weft/diagnostics.h>

enum {
    TIMEOUT_MS = 20,
    TIMEOUT_NS = TIMEOUT_MS * 1000000
};

/* The library connects and reconnects by itself, so "not ready" is not a failure. */
static void check(mxlStatus status)
{
    if (status != MXL_STATUS_OK && status != MXL_ERR_NOT_READY)
        errx(1, "%s", weft_last_error());
}

/* Target info holds a secret, so it comes on stdin, where other users cannot see it. */
static void add_target(mxlFabricsInitiator initiator)
{
    static char text[1 << 20];
    mxlFabricsTargetInfo target;

    text[fread(text, 1, sizeof text - 1, stdin)] = '\0';
    check(mxlFabricsTargetInfoFromString(text, &target));
    check(mxlFabricsInitiatorAddTarget(initiator, target));
    check(mxlFabricsFreeTargetInfo(target));
}

static void forward(mxlFlowReader reader, mxlFabricsInitiator initiator)
{
    for (uint64_t index = 0;;) {
        mxlFlowRuntimeInfo runtime;
        mxlGrainInfo grain;
        uint8_t *payload;

        /* Only progress calls send, so wait for the next grain only when nothing is queued. */
        const mxlStatus progress = mxlFabricsInitiatorMakeProgressBlocking(initiator, TIMEOUT_MS);
        check(progress);
        const mxlStatus status = mxlFlowReaderGetGrain(
            reader, index, progress == MXL_STATUS_OK ? TIMEOUT_NS : 0, &grain, &payload);

        if (status == MXL_ERR_FLOW_INVALID)
            return;
        if (status == MXL_STATUS_OK) {
            const mxlStatus queued =
                mxlFabricsInitiatorTransferGrain(initiator, index, 0, MXL_GRAIN_VALID_SLICES_ALL);
            check(queued);
            index += queued == MXL_STATUS_OK;
        } else if (status == MXL_ERR_OUT_OF_RANGE_TOO_LATE) {
            check(mxlFlowReaderGetRuntimeInfo(reader, &runtime));
            index = runtime.headIndex;
        } else if (status != MXL_ERR_OUT_OF_RANGE_TOO_EARLY) {
            check(status);
        }
    }
}

int main(int argc, char **argv)
{
    /* With no provider and no address, the initiator takes what its target offers. */
    mxlFabricsInitiatorConfig config = {.interface.caps.flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE};
    mxlFabricsInstance fabrics;
    mxlFabricsInitiator initiator;

    if (argc != 3)
        errx(2, "usage: send-flow DOMAIN FLOW_ID < TARGET_INFO");

    mxlInstance domain = mxlCreateInstance(argv[1], NULL);
    if (!domain)
        errx(1, "%s", weft_last_error());
    check(mxlCreateFlowReader(domain, argv[2], NULL, &config.reader));
    check(mxlFabricsCreateInstance(domain, NULL, &fabrics));
    check(mxlFabricsCreateInitiator(fabrics, &initiator));
    check(mxlFabricsInitiatorSetup(initiator, &config, NULL));
    add_target(initiator);

    forward(config.reader, initiator);

    check(mxlFabricsDestroyInstance(fabrics));
    check(mxlDestroyInstance(domain));
    return 0;
}
