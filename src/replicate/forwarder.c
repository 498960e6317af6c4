/* Hands what a follower yields to an initiator. */
#include "replicate/forwarder.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "client/domain.h"
#include "client/follower.h"

/*
 * A flow wakes its readers by a futex and a link by a descriptor, and a thread can sleep on only
 * one of them. These say how long the other may go unheard.
 */
enum {
    FLOW_UNHEARD_MS = 2,   /* while a transfer is under way */
    TROUBLE_CHECK_MS = 20, /* either, while a link is not up */
};

enum {
    PIECES_A_STEP = 64
};

/* How long a slow link may take over the last media of a flow. */
#define DRAIN_LIMIT_NS (5 * NS_PER_S)

enum forwarder_phase {
    SEEKING,
    FORWARDING,
    DRAINING
};

struct forwarder_target {
    mxlFabricsTargetInfo info;
    weft_link_status past; /* as earlier initiators left it, with what none was given as lost */
};

struct forwarder {
    mxlInstance domain;
    mxlFabricsInstance fabrics;
    const char *id;
    const struct transport *transport;
    struct forwarder_target *targets;
    size_t target_count;

    enum forwarder_phase phase;
    bool is_new;       /* the next source began after we did */
    uint64_t deadline; /* of the next look for a source, or of draining */
    struct read_flow flow;
    struct flow_info format; /* outlasts the flow */
    struct follower follower;
    mxlFabricsInitiator initiator;
    bool link_is_busy; /* progress was not ready */
    bool holds_piece;  /* that the initiator had no room for */
    bool has_more;
    struct flow_range piece;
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
    forwarder->holds_piece = false;
}

void forwarder_destroy(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    drop_source(forwarder);
    free(forwarder->targets);
    free(forwarder);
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
        mxlFabricsInitiatorSetup(forwarder->initiator, &config, options) == MXL_STATUS_OK;

    free(options);
    for (size_t i = 0; done && i < forwarder->target_count; i++)
        done = mxlFabricsInitiatorAddTarget(forwarder->initiator, forwarder->targets[i].info) ==
               MXL_STATUS_OK;
    return done;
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
    if (status != MXL_STATUS_OK || !set_up_initiator(forwarder))
        return FORWARD_FAILED;
    /* Only now, since setting up can take longer than the ring lasts. */
    follower_start(&forwarder->follower, &forwarder->flow, is_new);
    forwarder->format = forwarder->flow.info;
    forwarder->phase = FORWARDING;
    forwarder->link_is_busy = true;
    return FORWARD_GOING;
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

static mxlStatus transfer(const struct forwarder *forwarder)
{
    const struct flow_range *piece = &forwarder->piece;

    if (format_storage(&forwarder->flow.info.format) == STORAGE_CONTINUOUS)
        return mxlFabricsInitiatorTransferSamples(forwarder->initiator, piece->index + piece->count,
                                                  piece->count);
    return mxlFabricsInitiatorTransferGrain(forwarder->initiator, piece->index, piece->from_slice,
                                            piece->to_slice);
}

/* The initiator counts only what it is given. */
static void count_missed(struct forwarder *forwarder, uint64_t units)
{
    for (size_t i = 0; i < forwarder->target_count; i++)
        forwarder->targets[i].past.lost += units;
}

static bool forward_pieces(struct forwarder *forwarder, uint64_t wait_ns)
{
    struct flow_range *piece = &forwarder->piece;

    for (unsigned i = 0; i < PIECES_A_STEP; i++, wait_ns = 0) {
        switch (forwarder->holds_piece ? FOLLOW_MEDIA
                                       : follower_next(&forwarder->follower, wait_ns, piece)) {
        case FOLLOW_INVALID:
            piece->from_slice = piece->to_slice = 0;
            break;
        case FOLLOW_MEDIA:
            break;
        case FOLLOW_GAP:
            count_missed(forwarder, forwarder->follower.started ? piece->count : 0);
            continue;
        case FOLLOW_DISCONTINUITY: /* which the initiator sees for itself */
            continue;
        case FOLLOW_NOTHING:
            forwarder->has_more = forwarder->follower.next != piece->index;
            return true;
        case FOLLOW_ENDED:
            forwarder->phase = DRAINING;
            forwarder->deadline = clock_deadline(DRAIN_LIMIT_NS);
            forwarder->has_more = true;
            return true;
        case FOLLOW_FAILED:
            return false;
        }
        const mxlStatus status = transfer(forwarder);
        forwarder->holds_piece = status == MXL_ERR_NOT_READY;
        if (status != MXL_STATUS_OK)
            return forwarder->holds_piece;
    }
    forwarder->has_more = true;
    return true;
}

static enum forward_result make_progress(struct forwarder *forwarder, unsigned timeout_ms)
{
    mxlStatus status = mxlFabricsInitiatorMakeProgressNonBlocking(forwarder->initiator);

    if (status == MXL_ERR_NOT_READY && timeout_ms > 0) {
        const unsigned limit = count_connected(forwarder) > 0 ? FLOW_UNHEARD_MS : TROUBLE_CHECK_MS;
        status = mxlFabricsInitiatorMakeProgressBlocking(forwarder->initiator,
                                                         (uint16_t)MIN(timeout_ms, limit));
    }
    forwarder->link_is_busy = status == MXL_ERR_NOT_READY || status == MXL_ERR_INTERRUPTED;
    return status == MXL_STATUS_OK || forwarder->link_is_busy ? FORWARD_GOING : FORWARD_REFUSED;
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
        drop_source(forwarder);
        return FORWARD_ENDED;
    }
    /* Progress does not wait for a stalled target. */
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
        if (!forward_pieces(forwarder, time_to_wait_on_flow(forwarder, timeout_ms)))
            return FORWARD_FAILED;
        return make_progress(forwarder, timeout_ms);
    case DRAINING:
        return drain(forwarder, timeout_ms);
    }
    return FORWARD_FAILED;
}

bool forwarder_has_more(const struct forwarder *forwarder)
{
    /* A piece that is held can go once the queue has emptied. */
    return forwarder->has_more || (forwarder->holds_piece && !forwarder->link_is_busy);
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
    return forwarder->format.format.kind ? &forwarder->format : NULL;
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
    return status;
}
