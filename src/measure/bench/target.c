/* The child process that receives messages, commits them to its flow and checks them. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "measure/bench/payload.h"
#include "measure/bench/sync.h"

struct bench_arrival {
    uint64_t index;
    size_t samples;
};

static void listen_on(const struct bench_run *run, struct mxl_handles *handles, size_t number)
{
    struct flow_handles *flow = &handles->flows[number];
    const mxlFabricsTargetConfig config = {MXL_FABRICS_API_VERSION, flow->interface, flow->writer};
    mxlFabricsTargetInfo info;
    size_t size = INFO_SIZE;

    MUST(run, mxlFabricsCreateTarget, handles->fabrics, &flow->target);
    MUST(run, mxlFabricsTargetSetup, flow->target, &config, run->settings->options, &info);
    MUST(run, mxlFabricsTargetInfoToString, info, run_info(run, run->target, number), &size);
    MUST(run, mxlFabricsFreeTargetInfo, info);
    sync_publish_info(run, number);
}

static mxlStatus read_once(const struct bench_run *run, mxlFabricsTarget target, bool poll,
                           struct bench_arrival *got)
{
    if (run->test->media == BENCH_AUDIO)
        return poll ? mxlFabricsTargetReadSamplesNonBlocking(target, &got->index, &got->samples)
                    : mxlFabricsTargetReadSamples(target, WAIT_MS, &got->index, &got->samples);
    return poll ? mxlFabricsTargetReadGrainNonBlocking(target, &got->index)
                : mxlFabricsTargetReadGrain(target, WAIT_MS, &got->index);
}

static struct bench_arrival receive(const struct bench_run *run, mxlFabricsTarget target,
                                    uint64_t message)
{
    struct bench_arrival got = {0};
    mxlStatus status;

    do
        status = read_once(run, target, run->settings->poll, &got);
    while (try_again(status));
    if (run->test->metric == BENCH_LATENCY || message + 1 == run->shared->total)
        run->shared->targets[run->target].arrived_at = clock_now_ns();

    run_require(run, status, "the target's read");
    if (got.index != payload_index(run, message))
        run_fail(run, "got index %" PRIu64 ", not %" PRIu64, got.index,
                 payload_index(run, message));
    return got;
}

static void consume_samples(const struct bench_run *run, const struct flow_handles *flow,
                            uint64_t message, struct bench_arrival got)
{
    mxlMutableWrappedMultiBufferSlice window;

    if (got.samples != AUDIO_BLOCK)
        run_fail(run, "got %zu samples, not %d", got.samples, AUDIO_BLOCK);
    MUST(run, mxlFlowWriterOpenSamples, flow->writer, got.index, got.samples, &window);
    MUST(run, mxlFlowWriterCommitSamples, flow->writer);
    payload_check_samples(run, flow->reader, message);
}

/* Returns the grain's payload. */
static uint8_t *consume_slices(const struct bench_run *run, const struct flow_handles *flow,
                               uint64_t message, struct bench_arrival got)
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

/* Only the first target decides when the run ends, as sync.h explains. */
static void decide_total(const struct bench_run *run, uint64_t received, uint64_t began)
{
    const uint64_t total = received + sync_window(run);

    if (run->target != 0 || run->shared->total != 0)
        return;
    if (clock_now_ns() - began > run->settings->duration_ns ||
        (run->test->metric == BENCH_LATENCY && total == MAX_TIMINGS))
        run->shared->total = total;
}

/* On return, `slots` points to the payload of each grain in the ring of the last flow. */
static void receive_all(const struct bench_run *run, const struct mxl_handles *handles,
                        const uint8_t **slots)
{
    const uint64_t warm_up = payload_warm_up(run);
    struct bench_shared *shared = run->shared;
    uint64_t cpu_before = 0, began = 0;

    for (uint64_t message = 0; shared->total == 0 || message < shared->total; message++) {
        for (size_t i = 0; i < run->settings->flows; i++) {
            const struct flow_handles *flow = &handles->flows[i];
            const struct bench_arrival got = receive(run, flow->target, message);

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
            decide_total(run, message + 1, began);
        if (message + 1 == shared->total)
            shared->targets[run->target].cpu_ns = cpu_ns() - cpu_before;
        sync_ack(run, message + 1);
    }
}

void run_target(const struct bench_run *run)
{
    const uint8_t *slots[RING] = {0};
    struct mxl_handles handles;

    handles_open(&handles, run);
    for (size_t i = 0; i < run->settings->flows; i++)
        listen_on(run, &handles, i);
    receive_all(run, &handles, slots);

    /* The initiator's last completion may still depend on progress here. */
    mxlFabricsTarget last = handles.flows[run->settings->flows - 1].target;
    for (struct bench_arrival got; !sync_all_sent(run); usleep(100))
        if (read_once(run, last, true, &got) == MXL_STATUS_OK)
            run_fail(run, "a message came that was never sent");

    const uint64_t lap = payload_warm_up(run);
    for (uint64_t i = 0; payload_uses_stamps(run) && i < MIN(lap, run->shared->total - lap); i++)
        payload_check_body(run, slots[i / run->test->parts], i);
    sync_report_pass(run);
    handles_close(&handles, run);
}
