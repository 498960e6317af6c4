/* The child that produces and sends. The parent's deadline bounds each of its waits. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "payload.h"

/* Before each message whose latency is taken, so that the link is idle. */
enum {
    PAUSE_US = 500
};

static mxlFabricsTargetInfo read_target_info(const struct run *run)
{
    FILE *in = fdopen(run->info_pipe[0], "r");
    mxlFabricsTargetInfo info;
    char *text = NULL;
    size_t capacity = 0;

    if (!in || getdelim(&text, &capacity, '\0', in) <= 0)
        fail(run, "no target info came");
    MUST(run, mxlFabricsTargetInfoFromString, text, &info);
    free(text);
    fclose(in);
    return info;
}

static void drain(const struct run *run, mxlFabricsInitiator initiator)
{
    mxlStatus status;

    do
        status = run->settings->poll ? mxlFabricsInitiatorMakeProgressNonBlocking(initiator)
                                     : mxlFabricsInitiatorMakeProgressBlocking(initiator, WAIT_MS);
    while (try_again(status));
    require(run, status, "making progress");
}

static mxlStatus try_transfer(const struct run *run, mxlFabricsInitiator initiator,
                              uint64_t message, uint16_t slices)
{
    const uint64_t index = payload_index(run, message);

    if (run->test->media == AUDIO)
        return mxlFabricsInitiatorTransferSamples(initiator, index, AUDIO_BLOCK);
    return mxlFabricsInitiatorTransferGrain(initiator, index,
                                            payload_first_slice(run, message, slices),
                                            payload_end_slice(run, message, slices));
}

static void transfer(const struct run *run, mxlFabricsInitiator initiator, uint64_t message,
                     uint16_t slices)
{
    mxlStatus status;

    if (run->test->metric == LATENCY)
        usleep(PAUSE_US);
    run->board->sent_at = clock_now_ns();
    while (try_again(status = try_transfer(run, initiator, message, slices)))
        mxlFabricsInitiatorMakeProgressNonBlocking(initiator);
    require(run, status, "a transfer");
}

static bool is_last(const struct run *run, uint64_t message)
{
    const uint64_t warm_up = payload_warm_up(run);

    if (message < warm_up)
        return false;
    return clock_now_ns() - run->board->began > run->settings->duration_ns ||
           (run->test->metric == LATENCY && message + 1 - warm_up == MAX_TIMINGS);
}

static void send_all(const struct run *run, const struct side *side, mxlFabricsInitiator initiator)
{
    const uint64_t warm_up = payload_warm_up(run);
    struct board *board = run->board;
    uint64_t cpu_before = 0;

    for (uint64_t message = 0; board->total == 0; message++) {
        const bool lock_step = run->test->metric == LATENCY || message <= warm_up;

        /* Never reuse a slot that the target has yet to check. */
        while (board->received < (lock_step ? message : message - RING + 1))
            usleep(50);
        if (message == warm_up) {
            cpu_before = cpu_ns();
            board->began = clock_now_ns();
        }

        const uint16_t slices = payload_produce(run, side->writer, message);
        if (is_last(run, message))
            board->total = message + 1;
        transfer(run, initiator, message, slices);
        if (lock_step || board->total != 0 || message % run->settings->depth == 0)
            drain(run, initiator);
    }
    board->cpu_ns[INITIATOR] = cpu_ns() - cpu_before;
}

void run_initiator(const struct run *run)
{
    mxlFabricsInitiator initiator;
    struct side side;

    close(run->info_pipe[1]);
    side_open(&side, run, INITIATOR);
    const mxlFabricsInitiatorConfig config = {MXL_FABRICS_API_VERSION, side.interface, side.reader};
    MUST(run, mxlFabricsCreateInitiator, side.fabrics, &initiator);
    MUST(run, mxlFabricsInitiatorSetup, initiator, &config, NULL);
    mxlFabricsTargetInfo info = read_target_info(run);
    MUST(run, mxlFabricsInitiatorAddTarget, initiator, info);
    drain(run, initiator);

    send_all(run, &side, initiator);

    run->board->finished[INITIATOR] = true;
    while (!run->board->finished[TARGET])
        usleep(1000);
    MUST(run, mxlFabricsDestroyInitiator, side.fabrics, initiator);
    MUST(run, mxlFabricsFreeTargetInfo, info);
    side_close(&side, run);
}
