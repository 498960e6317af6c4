/* The child that receives, commits and checks. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "measure/bench/payload.h"
#include "measure/bench/receipts.h"

struct arrival {
    uint64_t index;
    size_t samples;
};

static void listen_on(const struct run *run, struct side *side, size_t number)
{
    struct side_flow *flow = &side->flows[number];
    const mxlFabricsTargetConfig config = {MXL_FABRICS_API_VERSION, flow->interface, flow->writer};
    mxlFabricsTargetInfo info;
    size_t size = INFO_SIZE;

    MUST(run, mxlFabricsCreateTarget, side->fabrics, &flow->target);
    MUST(run, mxlFabricsTargetSetup, flow->target, &config, run->settings->options, &info);
    MUST(run, mxlFabricsTargetInfoToString, info, run_info(run, run->target, number), &size);
    MUST(run, mxlFabricsFreeTargetInfo, info);
    receipts_offer(run, number);
}

static mxlStatus read_once(const struct run *run, mxlFabricsTarget target, bool poll,
                           struct arrival *got)
{
    if (run->test->media == BENCH_AUDIO)
        return poll ? mxlFabricsTargetReadSamplesNonBlocking(target, &got->index, &got->samples)
                    : mxlFabricsTargetReadSamples(target, WAIT_MS, &got->index, &got->samples);
    return poll ? mxlFabricsTargetReadGrainNonBlocking(target, &got->index)
                : mxlFabricsTargetReadGrain(target, WAIT_MS, &got->index);
}

static struct arrival receive(const struct run *run, mxlFabricsTarget target, uint64_t message)
{
    struct arrival got = {0};
    mxlStatus status;

    do
        status = read_once(run, target, run->settings->poll, &got);
    while (try_again(status));
    if (run->test->metric == BENCH_LATENCY || message + 1 == run->board->total)
        run->board->posts[run->target].arrived_at = clock_now_ns();

    run_require(run, status, "the target's read");
    if (got.index != payload_index(run, message))
        run_fail(run, "got index %" PRIu64 ", not %" PRIu64, got.index,
                 payload_index(run, message));
    return got;
}

static void consume_samples(const struct run *run, const struct side_flow *flow, uint64_t message,
                            struct arrival got)
{
    mxlMutableWrappedMultiBufferSlice window;

    if (got.samples != AUDIO_BLOCK)
        run_fail(run, "got %zu samples, not %d", got.samples, AUDIO_BLOCK);
    MUST(run, mxlFlowWriterOpenSamples, flow->writer, got.index, got.samples, &window);
    MUST(run, mxlFlowWriterCommitSamples, flow->writer);
    payload_check_samples(run, flow->reader, message);
}

/* Returns the grain's payload. */
static uint8_t *consume_slices(const struct run *run, const struct side_flow *flow,
                               uint64_t message, struct arrival got)
{
    mxlGrainInfo landed, opened;
    uint8_t *payload;

    MUST(run, mxlFlowWriterGetGrainInfo, flow->writer, got.index, &landed);
    if (landed.flags != 0 ||
        landed.validSlices != payload_end_slice(run, message, landed.totalSlices))
        run_fail(run, "message %" PRIu64 " left %u valid slices and flags %" PRIu32, message,
                 landed.validSlices, landed.flags);
    MUST(run, mxlFlowWriterOpenGrain, flow->writer, got.index, &opened, &payload);
    payload_check_grain(run, payload, message);
    if (payload_uses_stamps(run) && message < payload_warm_up(run))
        memset(payload + payload_offset(run, message), 0, payload_size(run, message));
    MUST(run, mxlFlowWriterCommitGrain, flow->writer, &landed);
    return payload;
}

/* Only the first target decides. See receipts.h. */
static void consider_ending(const struct run *run, uint64_t received, uint64_t began)
{
    const uint64_t total = received + receipts_window(run);

    if (run->target != 0 || run->board->total != 0)
        return;
    if (clock_now_ns() - began > run->settings->duration_ns ||
        (run->test->metric == BENCH_LATENCY && total == MAX_TIMINGS))
        run->board->total = total;
}

/* Leaves in `slots` the payload of each grain of the last flow. */
static void receive_all(const struct run *run, const struct side *side, const uint8_t **slots)
{
    const uint64_t warm_up = payload_warm_up(run);
    struct board *board = run->board;
    uint64_t cpu_before = 0, began = 0;

    for (uint64_t message = 0; board->total == 0 || message < board->total; message++) {
        for (size_t i = 0; i < run->settings->flows; i++) {
            const struct side_flow *flow = &side->flows[i];
            const struct arrival got = receive(run, flow->target, message);

            if (run->test->media == BENCH_AUDIO)
                consume_samples(run, flow, message, got);
            else
                slots[message / run->test->parts % RING] = consume_slices(run, flow, message, got);
        }
        if (message + 1 == warm_up) {
            cpu_before = cpu_ns();
            began = clock_now_ns();
        }
        if (message >= warm_up)
            consider_ending(run, message + 1, began);
        if (message + 1 == board->total)
            board->posts[run->target].cpu_ns = cpu_ns() - cpu_before;
        receipts_give(run, message + 1);
    }
}

void run_target(const struct run *run)
{
    const uint8_t *slots[RING] = {0};
    struct side side;

    side_open(&side, run);
    for (size_t i = 0; i < run->settings->flows; i++)
        listen_on(run, &side, i);
    receive_all(run, &side, slots);

    /* The initiator's last completion may still depend on progress here. */
    mxlFabricsTarget last = side.flows[run->settings->flows - 1].target;
    for (struct arrival got; !receipts_all_sent(run); usleep(100))
        if (read_once(run, last, true, &got) == MXL_STATUS_OK)
            run_fail(run, "a message came that was never sent");

    const uint64_t lap = payload_warm_up(run);
    for (uint64_t i = 0; payload_uses_stamps(run) && i < MIN(lap, run->board->total - lap); i++)
        payload_check_body(run, slots[i / run->test->parts], i);
    receipts_pass(run);
    side_close(&side, run);
}
