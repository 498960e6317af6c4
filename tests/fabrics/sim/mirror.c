/* The program at a target, which reads arrivals and commits them: at once, late, blindly or never.
 */
#include "support/test.h"

#include <string.h>
#include <weft/diagnostics.h>

#include "fabrics/sim/world.h"

static mxlStatus open_arrival(struct hop *hop, struct arrival arrival)
{
    mxlMutableWrappedMultiBufferSlice window;
    uint8_t *payload;

    return is_audio()
               ? mxlFlowWriterOpenSamples(hop->to.writer, arrival.index, arrival.count, &window)
               : mxlFlowWriterOpenGrain(hop->to.writer, arrival.index, &hop->grain, &payload);
}

static mxlStatus commit_open(struct hop *hop)
{
    if (hop->commits_blindly) {
        hop->grain.validSlices = world.total;
        hop->grain.flags = 0;
    }
    return is_audio() ? mxlFlowWriterCommitSamples(hop->to.writer)
                      : mxlFlowWriterCommitGrain(hop->to.writer, &hop->grain);
}

/* Opens the oldest arrival, or commits it. Later reads may have made it too late for either. */
static void work_off(struct hop *hop)
{
    const mxlStatus status = hop->has_open ? commit_open(hop) : open_arrival(hop, hop->put_off[0]);

    if (status != MXL_STATUS_OK && status != MXL_ERR_OUT_OF_RANGE_TOO_LATE)
        oracle_breach(weft_last_error());
    hop->has_open = !hop->has_open && status == MXL_STATUS_OK;
    if (!hop->has_open)
        memmove(hop->put_off, hop->put_off + 1, --hop->put_off_count * sizeof *hop->put_off);
    oracle_check_media(&hop->to);
}

static bool read_arrival(struct hop *hop, struct arrival *arrival)
{
    hop->pong_sent |= hop->ping_sent && hop->receiver.link;
    hop->ping_sent = false;

    const enum receiver_result result = receiver_next(&hop->receiver, arrival);
    if (result == RECEIVER_FAULT)
        oracle_breach(weft_last_error());
    if (result == RECEIVER_ARRIVAL)
        oracle_check_arrival(hop, arrival->index);
    return result == RECEIVER_ARRIVAL;
}

static void commit_now(struct hop *hop, struct arrival arrival)
{
    if (open_arrival(hop, arrival) != MXL_STATUS_OK || commit_open(hop) != MXL_STATUS_OK)
        oracle_breach(weft_last_error());
}

void mirror_act(struct hop *hop)
{
    const uint64_t taken = hop->link.messages.taken;
    struct arrival arrival;

    if (hop->put_off_count == COUNT_OF(hop->put_off) || (hop->put_off_count > 0 && one_in(3))) {
        work_off(hop);
        return;
    }
    const bool has_arrived = read_arrival(hop, &arrival);
    if (taken != hop->link.messages.taken)
        oracle_check_media(&hop->to);
    if (!has_arrived || one_in(40))
        return;
    if (hop->commits_late) {
        hop->put_off[hop->put_off_count++] = arrival;
    } else {
        commit_now(hop, arrival);
        oracle_check_media(&hop->to);
    }
}

void mirror_keep_up(struct hop *hop)
{
    struct arrival arrival;

    while (hop->put_off_count > 0)
        work_off(hop);
    if (read_arrival(hop, &arrival))
        commit_now(hop, arrival);
}
