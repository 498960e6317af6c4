/* The demo's receiving process: for each flow, a thread that mirrors it and one that checks it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "client/domain.h"
#include "client/follower.h"
#include "measure/demo/proof.h"
#include "measure/demo/stage.h"
#include "measure/percentile.h"
#include "playout/player.h"
#include "replicate/mirror.h"

struct lane {
    size_t number;
    struct demo_flow *result;
    struct written_flow written;
    struct mirror mirror;
    struct read_flow read;
    struct follower follower;
    uint64_t *latencies;
    size_t latency_count;
    struct worker mirroring, checking;
};

static void *mirror_lane(void *argument)
{
    struct lane *lane = argument;
    uint64_t cpu_at_start = 0;

    for (bool more = true; more && !stage_stopping();) {
        const bool sender_has_ended = stage->sent;
        if (!stage->start_ns)
            cpu_at_start = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        const int arrivals = mirror_step(&lane->mirror, STOP_CHECK_MS);
        if (arrivals < 0)
            stage_fail();
        more = arrivals > 0 || !sender_has_ended;
    }
    lane->result->receiver_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start;
    lane->result->receiver = mirror_status(&lane->mirror);
    return NULL;
}

static void note_latency(struct lane *lane, uint64_t end)
{
    const _Atomic uint64_t *commit = stage_commit_time(lane->number, &lane->read.format, end);
    const uint64_t time = commit ? *commit : 0;

    if (time && lane->latency_count < stage->flows[lane->number].commit_limit)
        lane->latencies[lane->latency_count++] = clock_now_ns() - time;
}

/* What the ring lost while it was being checked proves nothing either way, and counts as lost. */
static void check_piece(struct lane *lane, const struct piece *piece)
{
    const struct format *format = &lane->read.format;
    const uint64_t position = piece->index - play_first_index(format, stage->start_ns);
    struct demo_flow *result = lane->result;
    struct sample_counts counts = {0};
    size_t offset = 0;

    if (format_is_audio(format)) {
        counts = proof_check_samples(position, &piece->window);
    } else {
        offset = proof_check_grain(position, piece->payload, piece->grain_size);
        counts.good = offset == format_unit_size(format);
        counts.wrong = !counts.good;
    }
    if (!follower_still_holds(&lane->follower, piece))
        return;
    if (counts.wrong && !result->wrong && format_is_audio(format))
        snprintf(result->first_wrong, sizeof result->first_wrong, "in the block at index %" PRIu64,
                 piece->index);
    else if (counts.wrong && !result->wrong)
        snprintf(result->first_wrong, sizeof result->first_wrong, "at index %" PRIu64 ", byte %zu",
                 piece->index, offset);
    result->good += counts.good;
    result->wrong += counts.wrong;
    result->silent += counts.silent;
}

static void *check_lane(void *argument)
{
    struct lane *lane = argument;
    enum follow_event event = FOLLOW_NOTHING;
    struct piece piece;

    while (event != FOLLOW_ENDED && !stage_stopping()) {
        event = follower_next(&lane->follower, STOP_CHECK_MS * NS_PER_MS, &piece);
        if (event == FOLLOW_FAILED)
            stage_fail();
        if (event != FOLLOW_MEDIA || piece.to_slice < piece.total_slices)
            continue;
        note_latency(lane, piece.index + piece.count);
        check_piece(lane, &piece);
    }
    if (lane->latency_count == 0)
        return NULL;
    lane->result->median_latency_ns = percentile(lane->latencies, lane->latency_count, 50);
    lane->result->p99_latency_ns = percentile(lane->latencies, lane->latency_count, 99);
    lane->result->worst_latency_ns = percentile(lane->latencies, lane->latency_count, 100);
    return NULL;
}

static bool open_lane(struct lane *lane, mxlInstance domain, mxlFabricsInstance fabrics)
{
    struct stage_flow *shared = &stage->flows[lane->number];

    lane->latencies = calloc(shared->commit_limit, sizeof *lane->latencies);
    if (!lane->latencies)
        return FAIL(false, "no memory for the latencies");
    if (!flow_create(&lane->written, domain, shared->definition, NULL) ||
        !mirror_open(&lane->mirror, &lane->written, fabrics, &stage->options.transport) ||
        flow_open(&lane->read, domain, lane->written.format.id) != MXL_STATUS_OK)
        return false;
    follower_start(&lane->follower, &lane->read, true);
    lane->result->format = lane->read.format;
    return text_copy(shared->target_info, sizeof shared->target_info, lane->mirror.info) ||
           FAIL(false, "the target info is too long for the demo");
}

static void run_lanes(struct lane *lanes)
{
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        worker_start(&lanes[i].mirroring, mirror_lane, &lanes[i]);
        worker_start(&lanes[i].checking, check_lane, &lanes[i]);
    }
    stage->listening = true;
    for (size_t i = 0; i < DEMO_FLOWS; i++)
        worker_join(&lanes[i].mirroring);
}

void stage_receive(void)
{
    struct lane lanes[DEMO_FLOWS] = {0};
    struct domain domain;
    bool ready = domain_open(&domain, stage->mirror_domain, false) && domain_open_fabrics(&domain);

    for (size_t i = 0; ready && i < DEMO_FLOWS; i++) {
        lanes[i] = (struct lane){.number = i, .result = &stage->result.flows[i]};
        ready = open_lane(&lanes[i], domain.instance, domain.fabrics);
    }
    if (ready)
        run_lanes(lanes);
    else
        stage_fail();

    /* Removing a flow is what ends its checker. */
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        mirror_close(&lanes[i].mirror);
        flow_release(&lanes[i].written);
    }
    for (size_t i = 0; i < DEMO_FLOWS; i++) {
        worker_join(&lanes[i].checking);
        flow_close(&lanes[i].read);
        free(lanes[i].latencies);
    }
    domain_close(&domain, false);
}
