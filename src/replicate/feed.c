/* Runs a forwarder as a task, for as long as the flow is the one that the puller expects. */
#include "replicate/feed.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* A flow this young is sent from its first media, as far as its ring still has that. */
#define YOUNG_NS (2 * NS_PER_S)

static bool forward(struct forwarder *forwarder, struct step_result *outcome)
{
    const enum forward_result result = forwarder_step(forwarder, 0);

    outcome->status = forwarder_status(forwarder, 0);
    if (result == FORWARD_FAILED)
        return false;
    if (!forwarder_initiator(forwarder))
        return FAIL(false, "the flow has left the server's domain");
    if (weft_initiator_prepare_wait(forwarder_initiator(forwarder), &outcome->fd,
                                    &outcome->timeout_ms) != MXL_STATUS_OK)
        return false;
    if (forwarder_has_more(forwarder))
        outcome->timeout_ms = 0;
    return true;
}

static bool step(struct task *task, struct step_result *outcome)
{
    const struct feed *feed = CONTAINER_OF(task, struct feed, task);

    lane_lock(feed->lane);
    const bool goes_on = forward(feed->forwarder, outcome);
    lane_unlock(feed->lane);
    return goes_on;
}

static void wake(void *context)
{
    struct feed *feed = context;

    if (feed->may_wake)
        task_kick(&feed->task);
}

static void stop(struct feed *feed)
{
    lane_lock(feed->lane);
    feed->may_wake = false;
    lane_unlock(feed->lane);
    task_stop(&feed->task);

    lane_lock(feed->lane);
    forwarder_destroy(feed->forwarder);
    lane_unlock(feed->lane);
    lane_leave(feed->lane, feed->load);
    if (feed->info)
        mxlFabricsFreeTargetInfo(feed->info);
    feed->lost = 0;
    feed->forwarder = NULL;
    feed->lane = NULL;
    feed->info = NULL;
}

static bool start_alone(struct feed *feed, struct catalog *catalog, const struct read_flow *flow,
                        struct workers *workers)
{
    return workers_have_room(workers, DESCRIPTORS_A_LINK) &&
           queues_start(&catalog->queues, catalog->domain.fabrics, workers) &&
           forwarder_start(feed->forwarder, flow) &&
           task_start(&feed->task, workers, step, forwarder_flow(feed->forwarder)->reader,
                      feed->load);
}

static bool start_on_lane(struct feed *feed, const struct catalog *catalog,
                          const struct read_flow *flow, struct workers *workers)
{
    if (workers_have_room(workers, DESCRIPTORS_A_FLOW))
        feed->lane = lanes_join_to_send(feed->lanes, &flow->info, &catalog->transport, workers,
                                        feed->target);
    if (!feed->lane)
        return false;
    forwarder_use_lane(feed->forwarder, feed->lane->out,
                       (struct weft_lane_waker){wake, feed, NULL});

    lane_lock(feed->lane);
    const bool has_started = forwarder_start(feed->forwarder, flow) &&
                             task_start_beside(&feed->task, &feed->lane->task, step,
                                               forwarder_flow(feed->forwarder)->reader, feed->load);
    feed->may_wake = has_started;
    lane_unlock(feed->lane);
    return has_started;
}

/* Setting the initiator up is slow, so it runs on this thread. */
static bool start(struct feed *feed, struct catalog *catalog, const struct served_flow *served,
                  const struct control_loop *loop)
{
    const bool is_young =
        served->appeared_at != 0 && clock_now_ns() - served->appeared_at < YOUNG_NS;

    if (mxlFabricsTargetInfoFromString(feed->target, &feed->info) != MXL_STATUS_OK)
        return false;
    feed->forwarder = forwarder_create(catalog->domain.instance, catalog->domain.fabrics, feed->id,
                                       &catalog->transport, is_young);
    if (!feed->forwarder || !forwarder_add_target(feed->forwarder, feed->info))
        return false;
    feed->load = flow_byte_rate(&served->flow.info);
    return feed->lanes ? start_on_lane(feed, catalog, &served->flow, loop->workers)
                       : start_alone(feed, catalog, &served->flow, loop->workers);
}

bool feed_set_target(struct feed *feed, const struct link_request *link, struct lanes *lanes)
{
    if (link->generation != feed->generation)
        feed->retry_at = 0;
    feed->generation = link->generation;
    feed->skip_until = 0;
    if (feed->target && strcmp(feed->target, link->target) == 0)
        return true;
    feed_close(feed);
    feed->retry_at = 0;
    feed->lanes = link->is_on_lane ? lanes : NULL;
    feed->target = strdup(link->target);
    return feed->target || FAIL(false, "no memory for a link");
}

static void update_stopped(struct feed *feed, struct catalog *catalog,
                           const struct served_flow *served, struct control_loop *loop)
{
    if (!served || !served->flow.reader || served->generation != feed->generation) {
        feed->error = NULL;
        oper_status_set(&feed->status, STATE_CONNECTING, "the flow has gone or changed");
        return;
    }
    if (loop->now < feed->retry_at)
        return;
    feed->error = NULL;
    oper_status_set(&feed->status, STATE_CONNECTING, "the link is not up yet");
    if (!loop_has_time(loop) || start(feed, catalog, served, loop))
        return;
    oper_status_set(&feed->status, STATE_FAILED, "the server cannot send it: %s",
                    weft_last_error());
    stop(feed);
    feed->error = &feed->status;
    feed->retry_at = loop->now + RETRY_NS;
}

static void update_running(struct feed *feed, struct served_flow *served,
                           const struct control_loop *loop, const struct oper_status *silence)
{
    const uint64_t revision = served ? served->revision : 0;
    struct link_sample sample;

    task_sample(&feed->task, &sample);
    if (sample.ended) {
        stop(feed);
        oper_status_set(&feed->status, STATE_CONNECTING, "%s", sample.status.reason);
        return;
    }
    /* Not every writer wakes readers for its last samples, or when it removes its flow. */
    if (revision != feed->revision)
        task_kick(&feed->task);
    feed->revision = revision;
    if (!served || !served->flow.reader)
        return;
    served->lost += sample.status.lost - MIN(feed->lost, sample.status.lost);
    feed->lost = sample.status.lost;

    const struct oper_status *complaint =
        feed->complaint.state == STATE_DEGRADED ? &feed->complaint : NULL;
    feed->monitor.is_sender = true;
    link_monitor_assess(&feed->monitor, &feed->status, &sample, &served->flow.info, &served->status,
                        silence ? silence : complaint, loop->now);
    feed->error = !link_is_up(&sample) && *sample.status.reason
                      ? &feed->monitor.finding
                      : link_monitor_complaint(&feed->monitor, loop->now);
}

void feed_update(struct feed *feed, struct catalog *catalog, struct control_loop *loop,
                 const char *peer, const struct oper_status *silence)
{
    if (loop->now < feed->skip_until && feed->skip_revision == catalog->revision)
        return;

    struct served_flow *served = sorted_map_find(&catalog->flows, feed->id);
    if (task_is_running(&feed->task))
        update_running(feed, served, loop, silence);
    if (!task_is_running(&feed->task))
        update_stopped(feed, catalog, served, loop);
    if (served)
        state_log_flow(&feed->state_log, loop, feed->id, served->label, "to", peer, &feed->status);
    feed->skip_until =
        served && state_log_is_idle(&feed->state_log) ? loop->now + IDLE_CHECK_NS : 0;
    feed->skip_revision = catalog->revision;
}

void feed_close(struct feed *feed)
{
    stop(feed);
    free(feed->target);
    feed->target = NULL;
}
