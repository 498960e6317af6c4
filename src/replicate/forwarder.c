#include "replicate/forwarder.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "client/domain.h"
#include "client/follower.h"
#include "fabrics/link_status.h"
#include "flow/prompt.h"

/*
 * A flow wakes its readers with a futex, and a link wakes its user with a descriptor. A thread can
 * sleep on only one of the two, so these limit how long the other goes unchecked.
 */
enum {
    FLOW_CHECK_MS = 2,     /* the flow, while a transfer is under way */
    TROUBLE_CHECK_MS = 20, /* either, while a link is not up */
};

enum {
    RANGES_A_STEP = 64
};

/* After a flow has ended, a slow link has this long to deliver its last media. */
#define DRAIN_LIMIT_NS (5 * NS_PER_S)

enum forwarder_phase {
    SEEKING,
    FORWARDING,
    DRAINING
};

struct forwarder_target {
    mxlFabricsTargetInfo info;
    weft_link_status past; /* the totals of earlier initiators, plus media that none was given */
};

struct forwarder {
    mxlInstance domain;
    mxlFabricsInstance fabrics;
    const char *id;
    const struct transport *transport;
    struct forwarder_target *targets;
    size_t target_count;
    struct weft_lane_out *lane; /* or NULL */
    struct weft_lane_waker waker;

    enum forwarder_phase phase;
    bool is_new;       /* the next flow that it opens was created after the forwarder */
    uint64_t deadline; /* when to look for the flow again, or to give up draining */
    struct read_flow flow;
    struct flow_info info; /* of the latest flow, even after that has gone */
    struct follower follower;
    mxlFabricsInitiator initiator;
    bool link_is_busy; /* the latest MakeProgress call returned MXL_ERR_NOT_READY */
    bool holds_range;  /* the initiator had no room for `range`, so it is offered again */
    bool has_more;
    struct flow_range range;
};

struct forwarder *forwarder_create(mxlInstance domain, mxlFabricsInstance fabrics, const char *id,
                                   const struct transport *transport, bool is_new)
{
    struct forwarder *forwarder = malloc(sizeof *forwarder);

    if (!forwarder)
        return FAIL(NULL, "no memory to send flow %s", id);
    *forwarder = (struct forwarder){
        .domain = domain, .fabrics = fabrics, .id = id, .transport = transport, .is_new = is_new};
    return forwarder;
}

static void note_lack_of_source(weft_link_status *status)
{
    status->state = WEFT_LINK_CONNECTING;
    text_copy(status->reason, sizeof status->reason, "the flow is not in the domain");
}

static void drop_source(struct forwarder *forwarder)
{
    for (size_t i = 0; i < forwarder->target_count; i++) {
        forwarder->targets[i].past = forwarder_status(forwarder, i);
        note_lack_of_source(&forwarder->targets[i].past);
    }
    if (forwarder->initiator)
        mxlFabricsDestroyInitiator(forwarder->fabrics, forwarder->initiator);
    flow_close(&forwarder->flow);
    forwarder->initiator = NULL;
    forwarder->phase = SEEKING;
    forwarder->deadline = 0;
    forwarder->holds_range = false;
}

void forwarder_destroy(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    drop_source(forwarder);
    free(forwarder->targets);
    free(forwarder);
}

void forwarder_use_lane(struct forwarder *forwarder, struct weft_lane_out *lane,
                        struct weft_lane_waker waker)
{
    forwarder->lane = lane;
    forwarder->waker = waker;
}

bool forwarder_add_target(struct forwarder *forwarder, mxlFabricsTargetInfo info)
{
    struct forwarder_target *targets =
        reallocarray(forwarder->targets, forwarder->target_count + 1, sizeof *targets);

    if (!targets)
        return FAIL(false, "no memory for another target");
    forwarder->targets = targets;
    if (forwarder->initiator &&
        mxlFabricsInitiatorAddTarget(forwarder->initiator, info) != MXL_STATUS_OK)
        return false;
    targets[forwarder->target_count] = (struct forwarder_target){.info = info};
    note_lack_of_source(&targets[forwarder->target_count++].past);
    return true;
}

static bool set_up_initiator(struct forwarder *forwarder)
{
    const mxlFabricsInitiatorConfig config = {
        .version = MXL_FABRICS_API_VERSION,
        .interface = transport_interface(forwarder->transport),
        .reader = forwarder->flow.reader,
    };
    char *options = transport_options(forwarder->transport);
    bool done =
        options &&
        mxlFabricsCreateInitiator(forwarder->fabrics, &forwarder->initiator) == MXL_STATUS_OK &&
        (forwarder->lane
             ? weft_lane_out_add(forwarder->lane, forwarder->initiator, config.reader,
                                 forwarder->waker)
             : mxlFabricsInitiatorSetup(forwarder->initiator, &config, options)) == MXL_STATUS_OK;

    free(options);
    for (size_t i = 0; done && i < forwarder->target_count; i++)
        done = mxlFabricsInitiatorAddTarget(forwarder->initiator, forwarder->targets[i].info) ==
               MXL_STATUS_OK;
    return done;
}

static bool begin(struct forwarder *forwarder, bool is_new)
{
    if (!set_up_initiator(forwarder))
        return false;
    weft_flow_coarsen(forwarder->flow.reader);
    /* The follower starts last, because setting up can take longer than the ring lasts. */
    follower_start(&forwarder->follower, &forwarder->flow, is_new);
    forwarder->info = forwarder->flow.info;
    forwarder->phase = FORWARDING;
    forwarder->link_is_busy = true;
    return true;
}

bool forwarder_start(struct forwarder *forwarder, const struct read_flow *flow)
{
    const bool is_new = forwarder->is_new;

    forwarder->is_new = true;
    return flow_share(&forwarder->flow, flow) && begin(forwarder, is_new);
}

static enum forward_result seek(struct forwarder *forwarder, unsigned timeout_ms)
{
    if (clock_now_ns() < forwarder->deadline) {
        if (timeout_ms == 0)
            return FORWARD_NO_SOURCE;
        poll(NULL, 0, (int)MIN(timeout_ms, APPEARANCE_CHECK_MS));
    }
    forwarder->deadline = clock_deadline(APPEARANCE_CHECK_MS * NS_PER_MS);
    const mxlStatus status = flow_open(&forwarder->flow, forwarder->domain, forwarder->id);
    const bool is_new = forwarder->is_new;
    forwarder->is_new = true;
    if (status == MXL_ERR_FLOW_NOT_FOUND)
        return FORWARD_NO_SOURCE;
    return status == MXL_STATUS_OK && begin(forwarder, is_new) ? FORWARD_GOING : FORWARD_FAILED;
}

static size_t count_connected(const struct forwarder *forwarder)
{
    size_t count = 0;

    for (size_t i = 0; i < forwarder->target_count; i++)
        count += forwarder_status(forwarder, i).state == WEFT_LINK_CONNECTED;
    return count;
}

static uint64_t time_to_wait_on_flow(const struct forwarder *forwarder, unsigned timeout_ms)
{
    int fd, link_ms = -1;

    if (timeout_ms == 0 || forwarder->link_is_busy)
        return 0;
    if (count_connected(forwarder) < forwarder->target_count)
        timeout_ms = MIN(timeout_ms, TROUBLE_CHECK_MS);
    mxlStatus status = weft_initiator_prepare_wait(forwarder->initiator, &fd, &link_ms);
    if (status == MXL_STATUS_OK && link_ms >= 0)
        timeout_ms = MIN(timeout_ms, (unsigned)link_ms);
    return timeout_ms * NS_PER_MS;
}

static mxlStatus transfer_grain(mxlFabricsInitiator initiator, const struct flow_range *range)
{
    return mxlFabricsInitiatorTransferGrain(initiator, range->index, range->from_slice,
                                            range->to_slice);
}

static mxlStatus transfer_samples(mxlFabricsInitiator initiator, const struct flow_range *range)
{
    return mxlFabricsInitiatorTransferSamples(initiator, range->index + range->count, range->count);
}

static mxlStatus transfer_events(mxlFabricsInitiator initiator, const struct flow_range *range)
{
    (void)range;
    return weft_initiator_transfer_events(initiator);
}

static mxlStatus (*const transfer[STORAGE_COUNT])(mxlFabricsInitiator,
                                                  const struct flow_range *) = {
    [STORAGE_DISCRETE] = transfer_grain,
    [STORAGE_CONTINUOUS] = transfer_samples,
    [STORAGE_EVENTS] = transfer_events,
};

static bool forward_ranges(struct forwarder *forwarder, uint64_t wait_ns)
{
    const enum flow_storage storage = format_storage(&forwarder->flow.info.format);
    struct flow_range *range = &forwarder->range;

    for (unsigned i = 0; i < RANGES_A_STEP; i++, wait_ns = 0) {
        switch (forwarder->holds_range ? FOLLOW_MEDIA
                                       : follower_next(&forwarder->follower, wait_ns, range)) {
        case FOLLOW_INVALID:
            range->from_slice = range->to_slice = 0;
            break;
        case FOLLOW_MEDIA:
            break;
        case FOLLOW_GAP:
            /* The initiator knows nothing of media that left the ring before it could be sent. */
            for (size_t j = 0; forwarder->follower.started && j < forwarder->target_count; j++)
                forwarder->targets[j].past.lost += range->count;
            continue;
        case FOLLOW_DISCONTINUITY: /* the initiator detects this from the indices */
            continue;
        case FOLLOW_NOTHING:
            forwarder->has_more = forwarder->follower.next != range->index;
            return true;
        case FOLLOW_ENDED:
            forwarder->phase = DRAINING;
            forwarder->deadline = clock_deadline(DRAIN_LIMIT_NS);
            forwarder->has_more = true;
            return true;
        case FOLLOW_FAILED:
            return false;
        }
        const mxlStatus status = transfer[storage](forwarder->initiator, range);
        forwarder->holds_range = status == MXL_ERR_NOT_READY;
        if (status != MXL_STATUS_OK)
            return forwarder->holds_range;
        /* A read that finds nothing costs a system call, to see if the flow is still there. */
        if (follower_has_read_all(&forwarder->follower) &&
            flow_head(&forwarder->flow) == forwarder->follower.head)
            return true;
    }
    forwarder->has_more = true;
    return true;
}

static enum forward_result make_progress(struct forwarder *forwarder, unsigned timeout_ms)
{
    mxlStatus status = mxlFabricsInitiatorMakeProgressNonBlocking(forwarder->initiator);

    if (status == MXL_ERR_NOT_READY && timeout_ms > 0) {
        const unsigned limit = count_connected(forwarder) > 0 ? FLOW_CHECK_MS : TROUBLE_CHECK_MS;
        status = mxlFabricsInitiatorMakeProgressBlocking(forwarder->initiator,
                                                         (uint16_t)MIN(timeout_ms, limit));
    }
    forwarder->link_is_busy = status == MXL_ERR_NOT_READY || status == MXL_ERR_INTERRUPTED;
    return status == MXL_STATUS_OK || forwarder->link_is_busy ? FORWARD_GOING : FORWARD_REFUSED;
}

/* Events wait in the ring for a link that is down, so they are lost only when the flow goes. */
static void lose_kept_events(struct forwarder *forwarder)
{
    for (size_t i = 0; flow_has_events(&forwarder->info) && i < forwarder->target_count; i++) {
        const weft_link_status status = forwarder_status(forwarder, i);
        if (!link_state_is_up(status.state) && !status.standby)
            forwarder->targets[i].past.lost += status.lag;
    }
}

static enum forward_result drain(struct forwarder *forwarder, unsigned timeout_ms)
{
    const bool gives_up = clock_now_ns() >= forwarder->deadline;
    bool pending = false;

    make_progress(forwarder, timeout_ms);
    for (size_t i = 0; i < forwarder->target_count; i++) {
        const weft_link_status status = forwarder_status(forwarder, i);
        if (status.state != WEFT_LINK_STALLED &&
            (status.state != WEFT_LINK_CONNECTED || !forwarder->link_is_busy))
            continue;
        pending = true;
        if (gives_up)
            forwarder->targets[i].past.lost += status.lag;
    }
    if (gives_up || !pending) {
        lose_kept_events(forwarder);
        drop_source(forwarder);
        return FORWARD_ENDED;
    }
    /* MakeProgress does not wait for a stalled target, so this avoids spinning. */
    if (!forwarder->link_is_busy && timeout_ms > 0)
        poll(NULL, 0, 1);
    return FORWARD_GOING;
}

enum forward_result forwarder_step(struct forwarder *forwarder, unsigned timeout_ms)
{
    forwarder->has_more = false;
    switch (forwarder->phase) {
    case SEEKING:
        return seek(forwarder, timeout_ms);
    case FORWARDING:
        if (!forward_ranges(forwarder, time_to_wait_on_flow(forwarder, timeout_ms)))
            return FORWARD_FAILED;
        return make_progress(forwarder, timeout_ms);
    case DRAINING:
        return drain(forwarder, timeout_ms);
    }
    return FORWARD_FAILED;
}

bool forwarder_has_more(const struct forwarder *forwarder)
{
    /* A range that is held can go once the queue has emptied. */
    return forwarder->has_more || (forwarder->holds_range && !forwarder->link_is_busy);
}

const struct read_flow *forwarder_flow(const struct forwarder *forwarder)
{
    return forwarder->flow.reader ? &forwarder->flow : NULL;
}

mxlFabricsInitiator forwarder_initiator(const struct forwarder *forwarder)
{
    return forwarder->initiator;
}

const struct flow_info *forwarder_format(const struct forwarder *forwarder)
{
    return forwarder->info.format.kind ? &forwarder->info : NULL;
}

bool forwarder_lost_start(const struct forwarder *forwarder)
{
    return forwarder->follower.lost_start;
}

weft_link_status forwarder_status(const struct forwarder *forwarder, size_t target)
{
    const weft_link_status *past = &forwarder->targets[target].past;
    weft_link_status status;

    if (!forwarder->initiator ||
        weft_initiator_status(forwarder->initiator, forwarder->targets[target].info, &status,
                              sizeof status) != MXL_STATUS_OK)
        return *past;
    if (status.transfers == 0)
        status.last_index = past->last_index;
    status.transfers += past->transfers;
    status.bytes += past->bytes;
    status.units += past->units;
    status.lost += past->lost;
    status.flagged += past->flagged;
    status.reconnects += past->reconnects;
    status.new_runs += past->new_runs;
    status.heartbeats += past->heartbeats;
    return status;
}
