/* Runs a forwarder as a task, for as long as the flow is the one that the puller expects. */
#include "service/feed.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/members.h"

/* A flow this young is sent from its first media, as far as its ring still has that. */
#define YOUNG_NS (2 * NS_PER_S)

static bool step(struct task *task, struct turn *turn)
{
    struct forwarder *forwarder = CONTAINER_OF(task, struct feed, task)->forwarder;
    const enum forward_result result = forwarder_step(forwarder, 0);

    turn->status = forwarder_status(forwarder, 0);
    if (result == FORWARD_FAILED)
        return false;
    if (!forwarder_initiator(forwarder))
        return FAIL(false, "the flow has left the server's domain");
    if (weft_initiator_prepare_wait(forwarder_initiator(forwarder), &turn->fd, &turn->timeout_ms) !=
        MXL_STATUS_OK)
        return false;
    if (forwarder_has_more(forwarder))
        turn->timeout_ms = 0;
    return true;
}

static void stop(struct feed *feed)
{
    task_stop(&feed->task);
    forwarder_destroy(feed->forwarder);
    if (feed->info)
        mxlFabricsFreeTargetInfo(feed->info);
    feed->forwarder = NULL;
    feed->info = NULL;
}

/* The first step sets the initiator up, which is too slow for a worker. */
static bool start(struct feed *feed, struct catalog *catalog, const struct offer *offer,
                  const struct loop *loop)
{
    const bool is_young = offer->appeared_at != 0 && clock_now_ns() - offer->appeared_at < YOUNG_NS;

    if (!workers_have_room(loop->workers) ||
        !queues_start(&catalog->queues, catalog->domain.fabrics, loop->workers) ||
        mxlFabricsTargetInfoFromString(feed->target, &feed->info) != MXL_STATUS_OK)
        return false;
    feed->forwarder = forwarder_create(catalog->domain.instance, catalog->domain.fabrics, feed->id,
                                       &catalog->transport, is_young);
    if (!feed->forwarder || !forwarder_add_target(feed->forwarder, feed->info) ||
        forwarder_step(feed->forwarder, 0) != FORWARD_GOING)
        return false;

    const struct read_flow *flow = forwarder_flow(feed->forwarder);
    return task_start(&feed->task, loop->workers, step, flow->reader, flow_byte_rate(&flow->info));
}

bool feed_aim(struct feed *feed, const char *target, uint64_t generation)
{
    if (generation != feed->generation)
        feed->retry_at = 0;
    feed->generation = generation;
    feed->rests_until = 0;
    if (feed->target && strcmp(feed->target, target) == 0)
        return true;
    feed_close(feed);
    feed->retry_at = 0;
    feed->target = strdup(target);
    return feed->target || FAIL(false, "no memory for a link");
}

static void tend_stopped(struct feed *feed, struct catalog *catalog, const struct offer *offer,
                         struct loop *loop)
{
    if (!offer || !offer->flow.reader || offer->generation != feed->generation) {
        feed->is_hindered = false;
        condition_set(&feed->condition, STATE_CONNECTING, "the flow has gone or changed");
        return;
    }
    if (loop->now < feed->retry_at)
        return;
    feed->is_hindered = false;
    condition_set(&feed->condition, STATE_CONNECTING, "the link is not up yet");
    if (!loop_has_time(loop) || start(feed, catalog, offer, loop))
        return;
    condition_set(&feed->condition, STATE_FAILED, "the server cannot send it: %s",
                  weft_last_error());
    stop(feed);
    feed->is_hindered = true;
    feed->retry_at = loop->now + RETRY_NS;
}

static void tend_running(struct feed *feed, struct offer *offer, const struct loop *loop)
{
    const uint64_t revision = offer ? offer->revision : 0;
    struct link_sample sample;

    task_sample(&feed->task, &sample);
    if (sample.ended) {
        stop(feed);
        condition_set(&feed->condition, STATE_CONNECTING, "%s", sample.status.reason);
        return;
    }
    /* Not every writer wakes readers for its last samples, or when it removes its flow. */
    if (revision != feed->revision)
        task_kick(&feed->task);
    feed->revision = revision;
    if (!offer || !offer->flow.reader)
        return;
    offer->lost += sample.status.lost - MIN(feed->lost, sample.status.lost);
    feed->lost = sample.status.lost;
    condition_of_link(&feed->condition, &sample, &offer->flow.info, &offer->condition, NULL,
                      loop->now);
    feed->is_hindered = sample.status.state != WEFT_LINK_CONNECTED && *sample.status.reason;
}

void feed_tend(struct feed *feed, struct catalog *catalog, struct loop *loop, const char *whither)
{
    if (loop->now < feed->rests_until && feed->rests_from == catalog->revision)
        return;

    struct offer *offer = roster_find(&catalog->offers, feed->id);
    if (task_is_running(&feed->task))
        tend_running(feed, offer, loop);
    if (!task_is_running(&feed->task))
        tend_stopped(feed, catalog, offer, loop);
    if (offer)
        journal_note(&feed->journal, loop, feed->id, offer->flow.info.label, whither,
                     &feed->condition);
    feed->rests_until = offer && journal_is_idle(&feed->journal) ? loop->now + REST_NS : 0;
    feed->rests_from = catalog->revision;
}

void feed_close(struct feed *feed)
{
    stop(feed);
    free(feed->target);
    feed->target = NULL;
}

json_t *feed_report(const struct feed *feed, const struct offer *offer, const char *peer)
{
    struct link_sample sample;

    task_sample(&feed->task, &sample);
    return report_link("initiator", peer, &sample, &feed->condition, &offer->flow.info);
}
