/* The child process that writes and sends messages. The parent's deadline ends any long wait. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure/bench/payload.h"
#include "measure/bench/sync.h"

/* A pause before each message of a latency case, so that the link is idle. */
enum {
    PAUSE_US = 500
};

static void drain(const struct bench_run *run, mxlFabricsInitiator initiator)
{
    mxlStatus status;

    do
        status = run->settings->poll ? mxlFabricsInitiatorMakeProgressNonBlocking(initiator)
                                     : mxlFabricsInitiatorMakeProgressBlocking(initiator, WAIT_MS);
    while (try_again(status));
    run_require(run, status, "making progress");
}

/* Only Weft can say which path a link took. */
static void store_link_status(const struct bench_run *run, mxlFabricsInitiator initiator,
                              mxlFabricsTargetInfo info)
{
    __typeof__(weft_initiator_status) *status = dlsym(RTLD_DEFAULT, "weft_initiator_status");

    if (status)
        status(initiator, info, &run->shared->link, sizeof run->shared->link);
}

static int store_libfabric_path(struct dl_phdr_info *library, size_t size, void *shared)
{
    (void)size;
    return strstr(library->dlpi_name, "/libfabric.so") &&
           realpath(library->dlpi_name, ((struct bench_shared *)shared)->libfabric);
}

/* Targets are connected one at a time. On a slow host, the first could otherwise time out. */
static void connect_flow(const struct bench_run *run, struct mxl_handles *handles, size_t number)
{
    struct flow_handles *flow = &handles->flows[number];
    const mxlFabricsInitiatorConfig config = {MXL_FABRICS_API_VERSION, flow->interface,
                                              flow->reader};

    MUST(run, mxlFabricsCreateInitiator, handles->fabrics, &flow->initiator);
    MUST(run, mxlFabricsInitiatorSetup, flow->initiator, &config, run->settings->options);
    for (size_t target = 0; target < run->settings->targets; target++) {
        mxlFabricsTargetInfo info;

        MUST(run, mxlFabricsTargetInfoFromString, sync_await_info(run, target, number), &info);
        MUST(run, mxlFabricsInitiatorAddTarget, flow->initiator, info);
        drain(run, flow->initiator);
        if (number == 0 && target == 0)
            store_link_status(run, flow->initiator, info);
        MUST(run, mxlFabricsFreeTargetInfo, info);
    }
}

static mxlStatus try_transfer(const struct bench_run *run, mxlFabricsInitiator initiator,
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
static uint64_t send_one(const struct bench_run *run, const struct flow_handles *flow,
                         uint64_t message, bool wait)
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

/* A target reads its flows in order, so each flow is connected just before its first message. */
static void send_on_each_flow(const struct bench_run *run, struct mxl_handles *handles,
                              uint64_t message)
{
    const bool lock_step = run->test->metric == BENCH_LATENCY || message < payload_warm_up(run);
    const bool wait =
        lock_step || run->shared->total != 0 || (message + 1) % run->settings->depth == 0;
    uint64_t sent_at = 0;

    for (size_t i = 0; i < run->settings->flows; i++) {
        if (message == 0)
            connect_flow(run, handles, i);
        sent_at = send_one(run, &handles->flows[i], message, wait);
    }
    if (!lock_step)
        return;
    const uint64_t arrived_at = sync_await_acks(run, handles, message + 1);
    if (message < MAX_TIMINGS)
        run->shared->latency_ns[message] = arrived_at - sent_at;
}

static void send_all(const struct bench_run *run, struct mxl_handles *handles)
{
    const uint64_t window = sync_window(run);
    struct bench_shared *shared = run->shared;
    uint64_t message = 0;

    while (message < payload_warm_up(run))
        send_on_each_flow(run, handles, message++);

    const uint64_t cpu_before = cpu_ns();
    shared->began = clock_now_ns();
    for (; shared->total == 0 || message < shared->total; message++) {
        sync_await_acks(run, handles, message + 1 - MIN(window, message + 1));
        send_on_each_flow(run, handles, message);
    }
    shared->cpu_ns = cpu_ns() - cpu_before;
    shared->ended = sync_await_acks(run, handles, message);
}

void run_initiator(const struct bench_run *run)
{
    struct mxl_handles handles;

    handles_open(&handles, run);
    send_all(run, &handles);
    dl_iterate_phdr(store_libfabric_path, run->shared);
    sync_await_pass(run);
    handles_close(&handles, run);
}
