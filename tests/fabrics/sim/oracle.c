/* Checks the guarantees of the Fabrics API against the state of the simulation. */
#include "support/test.h"

#include <inttypes.h>
#include <string.h>

#include "fabrics/sim/world.h"

void oracle_breach(const char *what)
{
    fail_msg("%s, at step %" PRIu64 "; repeat it with WEFT_SEED=%" PRIu64, what, world.step,
             world.seed);
    abort();
}

/* ---- Media ---- */

void oracle_check_take(int take, uint64_t epoch)
{
    const size_t place = epoch % COUNT_OF(world.epochs);

    if (take == MEDIA_WRONG)
        oracle_breach("a reader gets wrong media, or unmarked silence, as good");
    if (take == MEDIA_MIXED && !(world.excuses & EXCUSE_UNSEEN_STEP))
        oracle_breach("a reader gets a mix of two epochs as good");
    if (epoch == 0 || world.excuses != 0)
        return;
    if (world.epochs[place].epoch == epoch && world.epochs[place].take != take)
        oracle_breach("a reader gets one epoch's media as another's");
    world.epochs[place].epoch = epoch;
    world.epochs[place].take = (uint16_t)take;
}

void oracle_end_excuses(void)
{
    if (world.excuses == 0)
        return;
    totals.excused++;
    world.excuses = 0;
    memset(world.epochs, 0, sizeof world.epochs);
}

/* A reader on the SDK trusts the head and the slot's count. One on Weft must see no more. */
static void check_grains(const struct host *mirror, uint64_t head)
{
    for (uint64_t index = head - mirror->shape->span + 1; index <= head; index++) {
        const uint8_t *slot = weft_ring_slot(mirror->ring, index % mirror->shape->span);
        const mxlGrainInfo *header = (const mxlGrainInfo *)slot;
        weft_flow_view view;

        if (header->validSlices == 0 || (header->flags & MXL_GRAIN_FLAG_INVALID))
            continue;
        if (weft_flow_read_begin(mirror->reader, index, 0, &view) != MXL_STATUS_OK ||
            view.validSlices != header->validSlices)
            oracle_breach("a reader on the SDK sees slices that one on Weft does not");
        oracle_check_take(
            media_take_of_slices(slot + WEFT_GRAIN_PAYLOAD_OFFSET, index, view.validSlices),
            view.epoch);
    }
}

static void check_samples(const struct host *mirror, uint64_t head)
{
    mxlWrappedMultiBufferSlice window;
    uint32_t block[WORLD_WORDS_MAX];
    weft_flow_view view;

    if (mxlFlowReaderGetSamplesNonBlocking(mirror->reader, head, mirror->shape->span, &window) !=
        MXL_STATUS_OK)
        oracle_breach("the samples behind the head cannot be read");
    for (uint64_t first = head - mirror->shape->span; first < head; first = view.index) {
        if (weft_flow_read_begin(mirror->reader, head, head - first, &view) != MXL_STATUS_OK)
            oracle_breach("a read of the samples behind the head cannot begin");
        samples_gather(mirror->ring, view.index, view.count, (uint8_t *)block);
        if (!view.lost)
            oracle_check_take(media_take_of_samples(block, first, view.count), view.epoch);
        else if (!media_is_right_or_silent(block, first, view.count))
            oracle_breach("a reader on the SDK hears old samples in a gap");
    }
}

void oracle_check_media(const struct host *mirror)
{
    const uint64_t head = weft_ring_head(mirror->ring);

    if (head != 0)
        (is_audio() ? check_samples : check_grains)(mirror, head);
}

/* The source's newest grain or sample is good at the mirror. */
void oracle_check_live(const struct host *mirror, const struct source *source)
{
    const uint64_t index = source->index;
    uint32_t block[WORLD_WORDS_MAX];
    weft_flow_view view;

    if (weft_flow_read_begin(mirror->reader, index, is_audio(), &view) != MXL_STATUS_OK ||
        view.lost || view.flags != 0 || view.validSlices != world.total)
        oracle_breach("the mirror does not come back to live");
    if (is_audio())
        samples_gather(mirror->ring, index, 1, (uint8_t *)block);

    const int take =
        is_audio()
            ? media_take_of_samples(block, index - 1, 1)
            : media_take_of_slices(weft_ring_slot(mirror->ring, index % mirror->shape->span) +
                                       WEFT_GRAIN_PAYLOAD_OFFSET,
                                   index, world.total);
    if (take != source->take)
        oracle_breach("the mirror does not show its source's newest media");
}

/* ---- Links ---- */

void oracle_check_arrival(struct hop *hop, uint64_t index)
{
    while (hop->transfers_matched < hop->transfer_count)
        if (hop->transfers[hop->transfers_matched++] == index)
            return;
    oracle_breach("an arrival is out of order, replayed, or was never sent");
}

void oracle_check_health(struct hop *hop)
{
    const struct health *health = &hop->route->health;
    const bool is_pending = route_is_pending(hop->route), is_ready = hop->route->sender.ready;

    if (!is_pending || health->progress != hop->progress || !is_ready)
        hop->progress_at = world.now;
    hop->progress = health->progress;

    if (is_ready && world.now - hop->progress_at < health->stall_timeout && !health_is_good(health))
        oracle_breach("a target that makes progress counts as unhealthy");
    /* Its time begins at the first step that finds work pending, which may be one step late. */
    if (is_ready && health->state == HEALTH_UP && is_pending &&
        (health->deadline == 0 || world.now >= health->deadline))
        oracle_breach("a stalled target is waited for");
}

/* The link has just been given up. No timeout in docs/protocol.md is shorter than these. */
void oracle_check_timeout(const struct hop *hop, enum liveness_state end)
{
    const uint64_t least_ms = end == LIVENESS_PEER_STOPPED      ? 5000
                              : hop->channel == LIVENESS_STREAM ? 100
                                                                : 1400;

    if (world.now - hop->dialer.moved_at < least_ms * NS_PER_MS)
        oracle_breach("a link is given up too soon");
}
