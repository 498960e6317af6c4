/* The demo's sending process: for each flow, a thread that plays it and one that forwards it. */
#include <mxl/time.h>

#include "base/error.h"
#include "client/domain.h"
#include "client/pacer.h"
#include "measure/demo/proof.h"
#include "measure/demo/stage.h"
#include "playout/player.h"
#include "replicate/forwarder.h"

/* Generous, for emulated machines. */
enum {
    CONNECT_LIMIT_S = 60
};

/* A machine too slow to make the media in time plays less of it, rather than for much longer. */
#define OVERRUN_LIMIT_NS NS_PER_S

struct lane {
    size_t number;
    struct written_flow flow;
    mxlFabricsTargetInfo info;
    struct forwarder *forwarder;
    struct worker playing, forwarding;
};

static void note_commit(void *context, uint64_t end)
{
    const struct lane *lane = context;
    _Atomic uint64_t *time = stage_commit_time(lane->number, &lane->flow.format, end);

    if (time)
        *time = clock_now_ns();
}

static bool time_is_up(void)
{
    return stage_stopping() ||
           mxlGetTime() > stage->start_ns + stage->options.duration_ns + OVERRUN_LIMIT_NS;
}

static void *play_lane(void *argument)
{
    struct lane *lane = argument;
    const struct format *format = &lane->flow.format;
    struct demo_flow *result = &stage->result.flows[lane->number];
    struct proof proof = proof_source(format);
    const struct play_options options = {
        .count = MAX(mxlTimestampToIndex(&format->rate, stage->options.duration_ns), 1),
        .start_ns = stage->start_ns,
        .never_jump = true,
        .stopping = time_is_up,
        .before_commit = note_commit,
        .context = lane,
    };
    struct play_totals totals;

    if (!play(&lane->flow, &proof.source, &options, &totals))
        stage_fail();
    result->played = totals.units;
    result->duration_ns = MAX(mxlIndexToTimestamp(&format->rate, totals.units),
                              totals.last_commit_ns - MIN(stage->start_ns, totals.last_commit_ns));
    return NULL;
}

static bool check_connection(const struct lane *lane, uint64_t deadline)
{
    const weft_link_status status = forwarder_status(lane->forwarder, 0);

    if (status.state == WEFT_LINK_CONNECTED)
        stage->flows[lane->number].connected = true;
    else if (clock_now_ns() >= deadline)
        return FAIL(false, "not connected after %d s: %s", CONNECT_LIMIT_S, status.reason);
    return true;
}

static void *forward_lane(void *argument)
{
    const struct lane *lane = argument;
    struct demo_flow *result = &stage->result.flows[lane->number];
    const uint64_t deadline = clock_deadline(CONNECT_LIMIT_S * NS_PER_S);
    enum forward_result step = FORWARD_GOING;
    uint64_t cpu_at_start = 0;

    while (step == FORWARD_GOING && !stage_stopping()) {
        step = forwarder_step(lane->forwarder, STOP_CHECK_MS);
        if (step != FORWARD_GOING || stage->flows[lane->number].connected)
            continue;
        cpu_at_start = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!check_connection(lane, deadline))
            step = FORWARD_FAILED;
    }
    if (step != FORWARD_ENDED)
        stage_fail();
    result->sender_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start;
    result->sender = forwarder_status(lane->forwarder, 0);
    return NULL;
}

static bool open_lane(struct lane *lane, mxlInstance domain, mxlFabricsInstance fabrics)
{
    const struct stage_flow *shared = &stage->flows[lane->number];

    if (!flow_create(&lane->flow, domain, shared->definition, NULL) ||
        !stage_await(&stage->listening) ||
        mxlFabricsTargetInfoFromString(shared->target_info, &lane->info) != MXL_STATUS_OK)
        return false;
    lane->forwarder =
        forwarder_create(domain, fabrics, lane->flow.format.id, &stage->options.transport, true);
    return lane->forwarder && forwarder_add_target(lane->forwarder, lane->info);
}

static void run_lanes(struct lane *lanes)
{
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        worker_start(&lanes[i].forwarding, forward_lane, &lanes[i]);
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        if (!stage_await(&stage->flows[i].connected))
            return;

    stage->start_ns = pacer_grid_at_or_after(mxlGetTime() + 50 * NS_PER_MS);
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        worker_start(&lanes[i].playing, play_lane, &lanes[i]);
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        worker_join(&lanes[i].playing);
}

static void close_lane(struct lane *lane)
{
    worker_join(&lane->forwarding);
    forwarder_destroy(lane->forwarder);
    if (lane->info)
        mxlFabricsFreeTargetInfo(lane->info);
}

void stage_send(void)
{
    struct lane lanes[DEMO_FLOWS] = {0};
    struct domain domain;

    transport_prepare_to_send();
    bool ready = domain_open(&domain, stage->source_domain, false) && domain_open_fabrics(&domain);

    for (size_t i = 0; ready && i < DEMO_FLOWS; i++) {
        lanes[i].number = i;
        ready = open_lane(&lanes[i], domain.instance, domain.fabrics);
    }
    if (ready)
        run_lanes(lanes);
    else
        stage_fail();

    /* Removing a flow is what ends its forwarder. */
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        flow_release(&lanes[i].flow);
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        close_lane(&lanes[i]);
    domain_close(&domain, false);
    stage->sent = true;
}
