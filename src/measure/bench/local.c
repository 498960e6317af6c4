/* The child process of a local case, which opens, commits and reads in a loop, with no fabric. */
#include "measure/bench/payload.h"

/* Reading the clock in every iteration would be a large part of the time measured. */
enum {
    ITERATIONS_PER_CLOCK_READ = 1000
};

static void iterate(const struct bench_run *run, const struct flow_handles *flow, uint64_t message)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    payload_produce(run, flow->writer, message);
    if (run->test->media == BENCH_AUDIO) {
        payload_check_samples(run, flow->reader, message);
        return;
    }
    MUST(run, mxlFlowReaderGetGrainNonBlocking, flow->reader, payload_index(run, message), &grain,
         &payload);
    payload_check_grain(run, payload, message);
}

void run_local(const struct bench_run *run)
{
    struct bench_shared *shared = run->shared;
    struct mxl_handles handles;
    uint64_t message = 0;

    handles_open(&handles, run);
    while (message < payload_warm_up(run))
        iterate(run, handles.flows, message++);

    const uint64_t cpu_before = cpu_ns();
    shared->began = clock_now_ns();
    do {
        for (int i = 0; i < ITERATIONS_PER_CLOCK_READ; i++)
            iterate(run, handles.flows, message++);
        shared->ended = clock_now_ns();
    } while (shared->ended - shared->began < run->settings->duration_ns);
    shared->cpu_ns = cpu_ns() - cpu_before;
    shared->total = message;
    handles_close(&handles, run);
}
