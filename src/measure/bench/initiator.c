/* The child that produces and sends. The parent's deadline bounds each of its waits. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure/bench/payload.h"
#include "measure/bench/receipts.h"

/* Before each message whose latency is taken, so that the link is idle. */
enum {
    PAUSE_US = 500
};

static void drain(const struct run *run, mxlFabricsInitiator initiator)
{
    mxlStatus status;

    do
        status = run->settings->poll ? mxlFabricsInitiatorMakeProgressNonBlocking(initiator)
                                     : mxlFabricsInitiatorMakeProgressBlocking(initiator, WAIT_MS);
    while (try_again(status));
    run_require(run, status, "making progress");
}

/* Only Weft can say which path a link took. */
static void note_link(const struct run *run, mxlFabricsInitiator initiator,
                      mxlFabricsTargetInfo info)
{
    __typeof__(weft_initiator_status) *status = dlsym(RTLD_DEFAULT, "weft_initiator_status");

    if (status)
        status(initiator, info, &run->board->link, sizeof run->board->link);
}

static int note_libfabric(struct dl_phdr_info *library, size_t size, void *board)
{
    (void)size;
    return strstr(library->dlpi_name, "/libfabric.so") &&
           realpath(library->dlpi_name, ((struct board *)board)->libfabric);
}

/* One target at a time, lest a slow host's first give up on the last. */
static void connect_flow(const struct run *run, struct side *side, size_t number)
{
    struct side_flow *flow = &side->flows[number];
    const mxlFabricsInitiatorConfig config = {MXL_FABRICS_API_VERSION, flow->interface,
                                              flow->reader};

    MUST(run, mxlFabricsCreateInitiator, side->fabrics, &flow->initiator);
    MUST(run, mxlFabricsInitiatorSetup, flow->initiator, &config, run->settings->options);
    for (size_t target = 0; target < run->settings->targets; target++) {
        mxlFabricsTargetInfo info;

        MUST(run, mxlFabricsTargetInfoFromString, receipts_await_info(run, target, number), &info);
        MUST(run, mxlFabricsInitiatorAddTarget, flow->initiator, info);
        drain(run, flow->initiator);
        if (number == 0 && target == 0)
            note_link(run, flow->initiator, info);
        MUST(run, mxlFabricsFreeTargetInfo, info);
    }
}

static mxlStatus try_transfer(const struct run *run, mxlFabricsInitiator initiator,
                              uint64_t message, uint16_t slices)
{
    const uint64_t index = payload_index(run, message);

    if (run->test->media == BENCH_AUDIO)
        return mxlFabricsInitiatorTransferSamples(initiator, index, AUDIO_BLOCK);
    return mxlFabricsInitiatorTransferGrain(initiator, index,
                                            payload_first_slice(run, message, slices),
                                            payload_end_slice(run, message, slices));
}

/* Returns the time just before the transfer call, if latency is being taken. */
static uint64_t send_one(const struct run *run, const struct side_flow *flow, uint64_t message,
                         bool wait)
{
    const uint16_t slices = payload_produce(run, flow->writer, message);
    uint64_t sent_at = 0;
    mxlStatus status;

    if (run->test->metric == BENCH_LATENCY) {
        usleep(PAUSE_US);
        sent_at = clock_now_ns();
    }
    while (try_again(status = try_transfer(run, flow->initiator, message, slices)))
        mxlFabricsInitiatorMakeProgressNonBlocking(flow->initiator);
    run_require(run, status, "a transfer");
    if (wait)
        drain(run, flow->initiator);
    return sent_at;
}

/* The targets read their flows in turn, so each flow is connected when its first turn comes. */
static void send_on_each_flow(const struct run *run, struct side *side, uint64_t message)
{
    const bool lock_step = run->test->metric == BENCH_LATENCY || message < payload_warm_up(run);
    const bool wait =
        lock_step || run->board->total != 0 || (message + 1) % run->settings->depth == 0;
    uint64_t sent_at = 0;

    for (size_t i = 0; i < run->settings->flows; i++) {
        if (message == 0)
            connect_flow(run, side, i);
        sent_at = send_one(run, &side->flows[i], message, wait);
    }
    if (!lock_step)
        return;
    const uint64_t arrived_at = receipts_await(run, side, message + 1);
    if (message < MAX_TIMINGS)
        run->board->latency_ns[message] = arrived_at - sent_at;
}

static void send_all(const struct run *run, struct side *side)
{
    const uint64_t window = receipts_window(run);
    struct board *board = run->board;
    uint64_t message = 0;

    while (message < payload_warm_up(run))
        send_on_each_flow(run, side, message++);

    const uint64_t cpu_before = cpu_ns();
    board->began = clock_now_ns();
    for (; board->total == 0 || message < board->total; message++) {
        receipts_await(run, side, message + 1 - MIN(window, message + 1));
        send_on_each_flow(run, side, message);
    }
    board->cpu_ns = cpu_ns() - cpu_before;
    board->ended = receipts_await(run, side, message);
}

void run_initiator(const struct run *run)
{
    struct side side;

    side_open(&side, run);
    send_all(run, &side);
    dl_iterate_phdr(note_libfabric, run->board);
    receipts_await_pass(run);
    side_close(&side, run);
}
