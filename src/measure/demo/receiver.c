/* The demo's receiving process. Each flow has one thread that mirrors it and one that checks it. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "client/domain.h"
#include "client/follower.h"
#include "measure/demo/payload.h"
#include "measure/demo/shared.h"
#include "measure/percentile.h"
#include "playout/player.h"
#include "replicate/mirror.h"

struct demo_receiver {
    size_t number;
    struct demo_flow *result;
    struct written_flow written;
    struct mirror mirror;
    struct read_flow read;
    struct follower follower;
    uint64_t *latencies;
    size_t latency_count;
    struct demo_thread mirroring, checking;
};

static void *mirror_flow(void *argument)
{
    struct demo_receiver *receiver = argument;
    uint64_t cpu_at_start = 0;

    for (bool more = true; more && !demo_stopping();) {
        const bool sender_has_ended = demo->sent;
        if (!demo->start_ns)
            cpu_at_start = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        const int arrivals = mirror_step(&receiver->mirror, STOP_CHECK_MS);
        if (arrivals < 0)
            demo_fail();
        more = arrivals > 0 || !sender_has_ended;
    }
    receiver->result->receiver_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start;
    receiver->result->receiver = mirror_status(&receiver->mirror);
    return NULL;
}

static void store_latency(struct demo_receiver *receiver, uint64_t end)
{
    const _Atomic uint64_t *commit = demo_commit_time(receiver->number, &receiver->read.info, end);
    const uint64_t time = commit ? *commit : 0;

    if (time && receiver->latency_count < demo->flows[receiver->number].commit_limit)
        receiver->latencies[receiver->latency_count++] = clock_now_ns() - time;
}

/* Media that is overwritten during its check counts as lost, neither good nor wrong. */
static void check_range(struct demo_receiver *receiver, const struct flow_range *range)
{
    const struct flow_info *info = &receiver->read.info;
    const uint64_t position = range->index - play_first_index(info, demo->start_ns);
    struct demo_flow *result = receiver->result;
    const struct demo_check counts = demo_payload_check(info, position, range);

    if (!follower_still_holds(&receiver->follower, range))
        return;
    if (counts.wrong && !result->wrong)
        text_copy(result->first_wrong, sizeof result->first_wrong, counts.where);
    result->good += counts.good;
    result->wrong += counts.wrong;
    result->silent += counts.silent;
}

static void *check_flow(void *argument)
{
    struct demo_receiver *receiver = argument;
    enum follow_event event = FOLLOW_NOTHING;
    struct flow_range range;

    while (event != FOLLOW_ENDED && !demo_stopping()) {
        event = follower_next(&receiver->follower, STOP_CHECK_MS * NS_PER_MS, &range);
        if (event == FOLLOW_FAILED)
            demo_fail();
        if (event != FOLLOW_MEDIA || range.to_slice < range.total_slices)
            continue;
        store_latency(receiver, range.index + range.count);
        check_range(receiver, &range);
    }
    if (receiver->latency_count == 0)
        return NULL;
    struct demo_flow *result = receiver->result;
    result->median_latency_ns = percentile(receiver->latencies, receiver->latency_count, 50);
    result->p99_latency_ns = percentile(receiver->latencies, receiver->latency_count, 99);
    result->worst_latency_ns = percentile(receiver->latencies, receiver->latency_count, 100);
    return NULL;
}

static bool open_receiver(struct demo_receiver *receiver, mxlInstance domain,
                          mxlFabricsInstance fabrics)
{
    struct demo_shared_flow *shared = &demo->flows[receiver->number];

    receiver->latencies = calloc(shared->commit_limit, sizeof *receiver->latencies);
    if (!receiver->latencies)
        return FAIL(false, "no memory for the latencies");
    if (!flow_create(&receiver->written, domain, shared->definition, NULL) ||
        !mirror_open(&receiver->mirror, &receiver->written, fabrics, &demo->options.transport) ||
        flow_open(&receiver->read, domain, receiver->written.info.id) != MXL_STATUS_OK)
        return false;
    follower_start(&receiver->follower, &receiver->read, true);
    receiver->result->info = receiver->read.info;
    return text_copy(shared->target_info, sizeof shared->target_info, receiver->mirror.info) ||
           FAIL(false, "the target info is too long for the demo");
}

static void run_receivers(struct demo_receiver *receivers)
{
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        demo_thread_start(&receivers[i].mirroring, mirror_flow, &receivers[i]);
        demo_thread_start(&receivers[i].checking, check_flow, &receivers[i]);
    }
    demo->listening = true;
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        demo_thread_join(&receivers[i].mirroring);
}

/* verbs has no loopback, so the demo runs on a device's address, and on IPv4 if it can. */
static bool find_node(mxlFabricsInstance fabrics)
{
    const mxlFabricsInterfaceConfig query = {.provider = MXL_FABRICS_PROVIDER_VERBS};
    struct transport *transport = &demo->options.transport;
    mxlFabricsInterfaceList *all;

    if (transport->node || !demo_is_on_verbs(transport))
        return true;
    if (mxlFabricsGetInterfaces(fabrics, &query, &all) != MXL_STATUS_OK)
        return false;
    for (const mxlFabricsInterfaceList *each = all; each; each = each->next)
        if (!*demo->node || (strchr(demo->node, ':') && !strchr(each->interface.address.node, ':')))
            text_copy(demo->node, sizeof demo->node, each->interface.address.node);
    mxlFabricsFreeInterfaceList(all);
    transport->node = demo->node;
    return *demo->node ||
           FAIL(false, "this host has no provider 'verbs': no RDMA device has an IP address");
}

void demo_receiver_main(void)
{
    struct demo_receiver receivers[DEMO_FLOWS] = {0};
    struct domain domain;
    bool ready = domain_open(&domain, demo->mirror_domain, false) && domain_open_fabrics(&domain) &&
                 find_node(domain.fabrics);

    for (size_t i = 0; ready && i < DEMO_FLOWS; i++) {
        receivers[i] = (struct demo_receiver){.number = i, .result = &demo->result.flows[i]};
        ready = open_receiver(&receivers[i], domain.instance, domain.fabrics);
    }
    if (ready)
        run_receivers(receivers);
    else
        demo_fail();

    /* Each checking thread ends when its flow is removed. */
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        mirror_close(&receivers[i].mirror);
        flow_release(&receivers[i].written);
    }
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        demo_thread_join(&receivers[i].checking);
        flow_close(&receivers[i].read);
        free(receivers[i].latencies);
    }
    domain_close(&domain, false);
}
