/* The demo's sending process. Each flow has one thread that plays it and one that forwards it. */
#include <mxl/time.h>
#include <stdlib.h>

#include "base/error.h"
#include "client/domain.h"
#include "client/pacer.h"
#include "measure/demo/payload.h"
#include "measure/demo/shared.h"
#include "playout/player.h"
#include "replicate/forwarder.h"

/* This is long enough for an emulated machine. */
enum {
    CONNECT_LIMIT_S = 60
};

/*
 * If the machine cannot generate the media in real time, playing stops this long after its planned
 * end.
 */
#define OVERRUN_LIMIT_NS NS_PER_S

struct demo_sender {
    size_t number;
    struct written_flow flow;
    mxlFabricsTargetInfo info;
    struct forwarder *forwarder;
    struct demo_thread playing, forwarding;
};

static void store_commit_time(void *context, uint64_t end)
{
    const struct demo_sender *sender = context;
    _Atomic uint64_t *time = demo_commit_time(sender->number, &sender->flow.info, end);

    if (time)
        *time = clock_now_ns();
}

static bool time_is_up(void)
{
    return demo_stopping() ||
           mxlGetTime() > demo->start_ns + demo->options.duration_ns + OVERRUN_LIMIT_NS;
}

static void *play_flow(void *argument)
{
    struct demo_sender *sender = argument;
    const struct flow_info *info = &sender->flow.info;
    struct demo_flow *result = &demo->result.flows[sender->number];
    struct media_source *source = generator_create(info, demo_payload_make);
    const struct play_options options = {
        .count = MAX(mxlTimestampToIndex(&info->format.rate, demo->options.duration_ns), 1),
        .start_ns = demo->start_ns,
        .never_jump = true,
        .stopping = time_is_up,
        .before_commit = store_commit_time,
        .context = sender,
    };
    struct play_totals totals = {0};

    if (!source || !play(&sender->flow, source, &options, &totals))
        demo_fail();
    free(source);
    result->played = totals.units;
    result->duration_ns = MAX(mxlIndexToTimestamp(&info->format.rate, totals.units),
                              totals.last_commit_ns - MIN(demo->start_ns, totals.last_commit_ns));
    return NULL;
}

static bool check_connection(const struct demo_sender *sender, uint64_t deadline)
{
    const weft_link_status status = forwarder_status(sender->forwarder, 0);

    if (status.state == WEFT_LINK_CONNECTED)
        demo->flows[sender->number].connected = true;
    else if (clock_now_ns() >= deadline)
        return FAIL(false, "not connected after %d s: %s", CONNECT_LIMIT_S, status.reason);
    return true;
}

static void *forward_flow(void *argument)
{
    const struct demo_sender *sender = argument;
    struct demo_flow *result = &demo->result.flows[sender->number];
    const uint64_t deadline = clock_deadline(CONNECT_LIMIT_S * NS_PER_S);
    enum forward_result step = FORWARD_GOING;
    uint64_t cpu_at_start = 0;

    while (step == FORWARD_GOING && !demo_stopping()) {
        step = forwarder_step(sender->forwarder, STOP_CHECK_MS);
        if (step != FORWARD_GOING || demo->flows[sender->number].connected)
            continue;
        cpu_at_start = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!check_connection(sender, deadline))
            step = FORWARD_FAILED;
    }
    if (step != FORWARD_ENDED)
        demo_fail();
    result->sender_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start;
    result->sender = forwarder_status(sender->forwarder, 0);
    return NULL;
}

static bool open_sender(struct demo_sender *sender, mxlInstance domain, mxlFabricsInstance fabrics)
{
    const struct demo_shared_flow *shared = &demo->flows[sender->number];

    if (!flow_create(&sender->flow, domain, shared->definition, NULL) ||
        !demo_await(&demo->listening) ||
        mxlFabricsTargetInfoFromString(shared->target_info, &sender->info) != MXL_STATUS_OK)
        return false;
    sender->forwarder =
        forwarder_create(domain, fabrics, sender->flow.info.id, &demo->options.transport, true);
    return sender->forwarder && forwarder_add_target(sender->forwarder, sender->info);
}

static void run_senders(struct demo_sender *senders)
{
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        demo_thread_start(&senders[i].forwarding, forward_flow, &senders[i]);
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        if (!demo_await(&demo->flows[i].connected))
            return;

    demo->start_ns = pacer_grid_at_or_after(mxlGetTime() + 50 * NS_PER_MS);
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        demo_thread_start(&senders[i].playing, play_flow, &senders[i]);
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        demo_thread_join(&senders[i].playing);
}

void demo_sender_main(void)
{
    struct demo_sender senders[DEMO_FLOWS] = {0};
    struct domain domain;

    transport_prepare_to_send();
    bool ready = domain_open(&domain, demo->source_domain, false) && domain_open_fabrics(&domain);

    for (size_t i = 0; ready && i < DEMO_FLOWS; i++) {
        senders[i].number = i;
        ready = open_sender(&senders[i], domain.instance, domain.fabrics);
    }
    if (ready)
        run_senders(senders);
    else
        demo_fail();

    /* Each forwarding thread ends when its flow is removed. */
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        flow_release(&senders[i].flow);
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        demo_thread_join(&senders[i].forwarding);
        forwarder_destroy(senders[i].forwarder);
        if (senders[i].info)
            mxlFabricsFreeTargetInfo(senders[i].info);
    }
    domain_close(&domain, false);
    demo->sent = true;
}
